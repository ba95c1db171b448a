"""Staging: a region of an operator's definition, specialised to one use and put into the program.

`arguments` tells the partial evaluator what is known of the use. `specializer` runs the region on
that, which leaves a template, and `writing` copies the template into the program. `expanding` does
all three in one call.
"""

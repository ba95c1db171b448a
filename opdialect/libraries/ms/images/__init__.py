"""Operators that slide a window over images, or resample them."""

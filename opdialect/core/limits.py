"""The sizes past which input is refused. Each is far above what real operators need."""

RULE_OPERATIONS = 50_000
"""Operations in one compiled rule, after its helpers are inlined."""

RULE_NESTING = 40
"""Depth of expressions, blocks and helper calls in one rule."""

RULE_STEPS = 1_000_000
"""Loop iterations in one run of a rule."""

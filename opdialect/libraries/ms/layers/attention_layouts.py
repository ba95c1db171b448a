"""What the shape rules and the kernels of attention both know."""

STATISTIC_COPIES = 8
"""Ascend repeats each row's softmax maximum and sum, to fill a block of 32 bytes."""

FUSED_HEADS = ("BSH", "SBH", "TH")
"""The layouts in which all heads of a token share the last dimension."""

PACKED = ("TND", "TH")
"""The layouts that have no batch, but one sequence after another."""

# The values of `sparse_mode`.
MASK_IN_BAND = 0
MASK_ONLY = 1
CAUSAL_FROM_START = 2
CAUSAL_FROM_END = 3
BAND_FROM_END = 4

"""The axis that an operator takes by default, for rules and kernels alike."""


def softmax_dim(dim: int | None, rank: int) -> int:
    """Without `dim`, the rank decides which dimension holds the classes."""
    if dim is not None:
        return dim
    return 0 if rank in (0, 1, 3) else 1

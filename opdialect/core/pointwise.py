"""What the rules and the kernels of the pointwise and random families must agree on."""

from opdialect.core.dtypes import INT64_MAX, SIGNED, UNSIGNED

_SIGNIFICANDS = {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}

HIGHEST_WHOLE = {
    "bool": 1,
    **{dtype: 2 ** (8 * 2**at - 1) - 1 for at, dtype in enumerate(SIGNED)},
    **{dtype: min(2 ** (8 * 2**at) - 1, INT64_MAX) for at, dtype in enumerate(UNSIGNED)},
    **{dtype: 2**bits for dtype, bits in _SIGNIFICANDS.items()},
}
"""The end of the run of whole numbers that a dtype holds without a gap."""

LOWEST_WHOLE = {
    **dict.fromkeys(("bool", *UNSIGNED), 0),
    **{dtype: -HIGHEST_WHOLE[dtype] - 1 for dtype in SIGNED},
    **{dtype: -HIGHEST_WHOLE[dtype] for dtype in _SIGNIFICANDS},
}


def mask_bytes(elements: int) -> int:
    """A dropout mask has one bit for each element, in whole blocks of 128."""
    return (elements + 127) // 128 * 16


def softmax_dim(dim: int | None, rank: int) -> int:
    """Without `dim`, the rank decides which dimension holds the classes."""
    if dim is not None:
        return dim
    return 0 if rank in (0, 1, 3) else 1

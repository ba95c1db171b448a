"""What the rules and the kernels of the pointwise and random families must agree on."""

from opdialect.model.dtypes import FLOATS, INT64_MAX
from opdialect.model.scalars import FLOAT_FORMATS, INTEGER_RANGES

HIGHEST_WHOLE = {
    **{dtype: min(highest, INT64_MAX) for dtype, (_, highest) in INTEGER_RANGES.items()},
    **{dtype: 2 ** FLOAT_FORMATS[dtype].digits for dtype in FLOATS},
}
"""The end of the run of whole numbers that a dtype holds without a gap."""

LOWEST_WHOLE = {
    **{dtype: lowest for dtype, (lowest, _) in INTEGER_RANGES.items()},
    **{dtype: -HIGHEST_WHOLE[dtype] for dtype in FLOATS},
}


def mask_bytes(elements: int) -> int:
    """A dropout mask has one bit for each element, in whole blocks of 128."""
    return (elements + 127) // 128 * 16


def softmax_dim(dim: int | None, rank: int) -> int:
    """Without `dim`, the rank decides which dimension holds the classes."""
    if dim is not None:
        return dim
    return 0 if rank in (0, 1, 3) else 1

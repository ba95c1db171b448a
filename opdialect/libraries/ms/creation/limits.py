"""The whole numbers that a dtype holds, and the size of a bit mask, for rules and kernels alike."""

from opdialect.model.dtypes import FLOATS, INT64_MAX
from opdialect.model.scalars import FLOAT_FORMATS, INTEGER_RANGES
from opdialect.model.vocabulary import require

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


def require_in_range(whole: int, name: str, dtype: str) -> None:
    """`dtype` is that of integers."""
    require(
        LOWEST_WHOLE[dtype] <= whole <= HIGHEST_WHOLE[dtype],
        f"'{name}' leads to {whole}, which {dtype} cannot hold; use a wider dtype",
    )

"""What the passes that compute operators on constants share."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from opdialect.model.nests import flatten
from opdialect.model.spec import Shape


def element_count(shapes: Iterable[Shape]) -> float:
    """Infinite if only a run tells a size."""
    total = 0
    for shape in shapes:
        sizes = [size for size in shape or () if isinstance(size, int)]
        if shape is None or len(sizes) < len(shape):
            return math.inf
        total += math.prod(sizes)
    return total


def computed_arrays(function: Callable[..., Any], arguments: Iterable[Any]) -> list[Any]:
    """The results of a stub or a kernel, in one flat list. An overflow is no cause for warning."""
    import numpy

    with numpy.errstate(all="ignore"):
        return [*map(numpy.asarray, flatten(function(*arguments)))]

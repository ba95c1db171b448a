"""Specs and the types of a program's values, to and from the values of `rules.partial`."""

from typing import Any

from xdsl.ir import Attribute, SSAValue

from opdialect.dialects.shapecalc.types import BOOL, FLOAT, INT
from opdialect.model import unknown_sizes
from opdialect.model.size_bounds import tightest
from opdialect.model.sizes import Size
from opdialect.model.spec import TensorSpec
from opdialect.model.vocabulary import Tensor
from opdialect.operators.memo import by_identity
from opdialect.operators.tensor_types import scalar_class, spec_of
from opdialect.rules import partial
from opdialect.rules.partial import Opaque, Unsized, partial_tensor

_ONLY_INTS = frozenset((int,))


def tensor_of(spec: TensorSpec) -> Tensor:
    """Each unknown size becomes an unknown of its own."""
    shape, dtype = spec.key
    if shape is None:
        shape = partial.unknown_shape()
    elif not _ONLY_INTS.issuperset(map(type, shape)):
        shape = unknown_sizes.sizes_of(shape, spec.named_bounds)
    return partial_tensor(shape, dtype or Opaque())


def spec_of_tensor(tensor: Tensor) -> TensorSpec:
    shape: Any = tensor.shape
    bounds = ()
    if isinstance(shape, Unsized):
        shape = None
    elif Size in map(type, shape):
        named = [size for size in shape if isinstance(size, Size) and size.name]
        bounds = tightest(bound for size in named for bound in size.named_bounds)
        shape = tuple([size.name if isinstance(size, Size) else size for size in shape])
    dtype = tensor.dtype if isinstance(tensor.dtype, str) else None
    return TensorSpec.trusted(shape, dtype, bounds)


@by_identity
def _static_tensor(type: Attribute) -> Tensor | None:
    """A tensor without unknowns is the same for every value of its type."""
    spec = spec_of(type)
    return tensor if spec and partial.is_known(tensor := tensor_of(spec)) else None


def value_of_type(value: SSAValue) -> Any:
    """What the type of a program's value tells of it. A scalar tells only what kind it is."""
    type = value.type
    if tensor := _static_tensor(type):
        return tensor
    if spec := spec_of(type):
        return tensor_of(spec)
    if cls := scalar_class(type):
        return partial.unknown({bool: BOOL, int: INT}.get(cls, FLOAT))
    return partial.unknown(type)

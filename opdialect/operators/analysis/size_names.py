"""The names of sizes in a program's types.

Note "scope of names". A name means one size within one run of one function. But a call's operands
and results must have the very types of the callee's signature, names included. So a cast that only
feeds calls, and a call's result that is only cast or passed on, bear the callee's names and say
nothing about the caller's.
"""

from collections.abc import Iterable, Iterator

from xdsl.dialects import func
from xdsl.ir import Attribute, Operation, OpResult, SSAValue

from opdialect.dialects.shapecalc.regions import CheckOp
from opdialect.model.size_bounds import bounds_for, names_of
from opdialect.model.spec import Shape, TensorSpec
from opdialect.operators.memo import by_identity
from opdialect.operators.operations import is_tensor_cast, program_operations
from opdialect.operators.tensor_types import spec_of


@by_identity
def has_names(type: Attribute) -> bool:
    spec = spec_of(type)
    return spec is not None and any(isinstance(size, str) for size in spec.shape or ())


@by_identity
def has_unnamed_size(type: Attribute) -> bool:
    spec = spec_of(type)
    return spec is not None and (spec.shape is None or None in spec.shape)


def shape_of(type: Attribute) -> Shape:
    """None for an unranked tensor, and for what is no tensor."""
    return spec.shape if (spec := spec_of(type)) else None


def names_in(types: Iterable[Attribute]) -> set[str]:
    return {name for type in filter(has_names, types) for name in names_of(shape_of(type))}


def values_inside(root: Operation) -> Iterator[SSAValue]:
    """The block arguments and results of the program inside `root`."""
    for op in (root, *program_operations(root)):
        yield from op.results
        for region in op.regions:
            yield from (argument for block in region.blocks for argument in block.args)


def names_inside(root: Operation) -> set[str]:
    checks = (op for op in program_operations(root) if isinstance(op, CheckOp))
    checked = {name for check in checks for name in names_of(check.shape)}
    return checked | names_in(value.type for value in values_inside(root))


def bears_callees_names(value: SSAValue) -> bool:
    """See the note "scope of names"."""
    if not isinstance(value, OpResult) or not has_names(value.type):
        return False
    users = [use.operation for use in value.uses if not isinstance(use.operation, CheckOp)]
    if isinstance(value.op, func.CallOp):
        return all(isinstance(user, func.CallOp) or is_tensor_cast(user) for user in users)
    feeds_only_calls = bool(users) and all(isinstance(user, func.CallOp) for user in users)
    return feeds_only_calls and is_tensor_cast(value.op)


def shared_names(parameters: Iterable[Shape], arguments: Iterable[Shape]) -> set[str]:
    """The names of a callee's parameters that mean the same in the caller, at one call."""
    matched: set[str] = set()
    unmatched: set[str] = set()
    for declared, given in zip(parameters, arguments, strict=True):
        for axis, size in enumerate(declared or ()):
            is_same = given is not None and given[axis : axis + 1] == (size,)
            (matched if is_same else unmatched).update(names_of((size,)))
    return matched - unmatched


def spec_without(spec: TensorSpec, names: set[str]) -> TensorSpec:
    """`spec` without the sizes that mention one of `names`."""
    shape = without_names(spec.shape, names)
    return TensorSpec.trusted(shape, spec.dtype, bounds_for(shape, spec.named_bounds))


def without_names(shape: Shape, names: set[str]) -> Shape:
    """`shape` with None for each size that mentions one of `names`."""
    if shape is None:
        return None
    return tuple([size if names.isdisjoint(names_of((size,))) else None for size in shape])

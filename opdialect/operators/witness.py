"""The fast way to verify a use that differs from a verified one only in its sizes.

All but the shape rule's verdict is the same for both. And the rule can contradict a use only if no
run fits its types, so one run that does, with every unknown size set to 1, is proof enough. When
that run does not fit, nothing follows, and the full verifier decides.
"""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from xdsl.ir import Attribute, Operation, SSAValue

from opdialect.model.errors import OperatorError
from opdialect.model.vocabulary import Tensor
from opdialect.operators.memo import by_identity, remember
from opdialect.operators.outline import Outline
from opdialect.operators.partial_values import value_of_type
from opdialect.operators.tensor_types import spec_of
from opdialect.operators.uses import DYNAMIC_ARGS
from opdialect.rules import sizes

if TYPE_CHECKING:
    from opdialect.operators.operator import Schema


class _Sample(NamedTuple):
    outline: Hashable
    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    """With every unknown set to 1; None for what is no ranked tensor."""
    declared: tuple[int | None, ...] | None = None
    """As `shape`, but None for a size that has no name, and so may be anything."""


@by_identity
def _sample(type: Attribute) -> _Sample:
    if (spec := spec_of(type)) is None:
        return _Sample(type)
    shape, dtype = spec.key
    if shape is None:
        return _Sample(dtype, dtype)
    declared = tuple([_at_one(size) if isinstance(size, str) else size for size in shape])
    witness = tuple([1 if size is None else size for size in declared])
    return _Sample((dtype, len(shape)), dtype, witness, declared)


def _at_one(text: str) -> int:
    size = sizes.parse_size(text)
    if isinstance(size, sizes.Size):
        size = sizes.substitute(size, dict.fromkeys(size.names(), 1))
    if not isinstance(size, int) or size < 0:
        raise OperatorError(f"'{text}' is no size when its names are 1")
    return size


def _sampled(value: SSAValue) -> Any:
    sample = _sample(value.type)
    if sample.shape is None or sample.dtype is None:
        return value_of_type(value)
    return Tensor(sample.shape, sample.dtype)


class Witnesses:
    def __init__(self, schema: "Schema") -> None:
        self._schema = schema
        self._applies = not schema.form.results.needs_sizes and (
            schema.signature is None or (schema.signature.ignores_types and not schema.is_plain)
        )
        self._verified: dict[Hashable, list[Any]] = {}
        """For each outline of a verified use, its attributes and then its `Outline` or None."""

    def problems(self, op: Operation) -> list[str]:
        key, operands, results = None, [], []
        try:
            if self._applies and DYNAMIC_ARGS not in op.attributes:
                operands = [_sample(operand._type) for operand in op._operands]
                results = [_sample(result._type) for result in op.results]
                outlines = [sample[0] for sample in operands + results]
                key = (len(operands), *op.attributes, *map(id, op.attributes.values()), *outlines)
                if (entry := self._verified.get(key)) and self._fits(entry, op, operands, results):
                    return []
        except OperatorError:
            pass
        found = self._schema.calls.problems(op)
        if key is not None and not found and key not in self._verified:
            remember(self._verified, key, [tuple(op.attributes.values())])
        return found

    def _fits(
        self, entry: list[Any], op: Operation, operands: list[_Sample], results: list[_Sample]
    ) -> bool:
        schema = self._schema
        if schema.rule is None:
            return True
        if len(entry) == 1:
            given = schema.calls.argument_values(schema.arguments_of(op), _sampled)
            entry.append(schema.calls.inference.outline(given))
        outline: Outline | None = entry[1]
        if outline is None:
            return False
        found = outline.results([sample[2] for sample in operands if sample[2] is not None])
        tensors = [t for value in found for t in (value if type(value) is tuple else (value,))]
        return len(tensors) == len(results) and all(map(_agrees, tensors, results))


def _agrees(tensor: Tensor | None, sample: _Sample) -> bool:
    if tensor is None or tensor.dtype != sample.dtype:
        return False
    declared: Sequence[int | None] | None = sample.declared
    if declared is None or declared == tensor.shape:
        return True
    return len(declared) == tensor.ndim and all(
        size is None or size == found for size, found in zip(declared, tensor.shape, strict=True)
    )

"""Partial evaluation of regions that apply operators, and the last steps of every gradient."""

from collections.abc import Sequence
from typing import Any

from xdsl.context import Context
from xdsl.ir import Attribute, Block, Operation

from opdialect.dialects.opdef.gradient import ApplyOp
from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import FLOAT, NUMBER, SHAPE, OptionalType, port_type
from opdialect.model.definition import Argument
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.vocabulary import Tensor
from opdialect.operators.calls import result_type
from opdialect.operators.functor_calls import FunctorRegistry
from opdialect.rules import partial, sizes
from opdialect.rules.analysis import Origins
from opdialect.rules.facts import compare
from opdialect.rules.residual import CannotSpecialize, Staged, is_literal
from opdialect.rules.specializer import Specializer
from opdialect.transforms.differentiate.building import ACCUMULATOR, HALVES, needed_schema

_KEEPS_ZERO = {
    "ms.mul": (0, 1),
    **dict.fromkeys(("ms.neg", "ms.div", "ms.muls", "ms.divs", "ms.cast", "ms.sum_ext"), (0,)),
    **dict.fromkeys(("ms.reshape", "ms.expand_dims", "ms.broadcast_to"), (0,)),
}
"""The arguments in which an operator is linear."""
_IGNORES_ZERO = {"ms.add": (0, 1), "ms.sub": (1,)}


class ApplyingSpecializer(Specializer):
    def __init__(self, context: Context, origins: Origins) -> None:
        super().__init__(origins)
        self.result_types: dict[Operation, list[Any]] = {}
        self.zeros: set[Any] = set()
        """The cotangents of unused results and their multiples, which sums can leave out."""
        self._context = context

    def interpret(self, op: Operation) -> bool:
        if isinstance(op, ApplyOp):
            raise CannotSpecialize(
                "its rule applies operators in a loop whose length only a run tells"
            )
        return super().interpret(op)

    def stage(self, op: Operation, operands: list[Staged]) -> Sequence[Staged]:
        if isinstance(op, ApplyOp):
            return self._apply(op.operator, operands, op.operand_types)
        return super().stage(op, operands)

    def call(self, name: str, *arguments: Any) -> Staged:
        """Applies an operator with one result. An argument that is not staged is a literal."""
        schema = needed_schema(self._context, name)
        operands = [
            each if isinstance(each, Staged) else Staged(each)
            for each in schema.bind(arguments, {})
        ]
        return self._apply(name, operands, [*map(port_type, schema.definition.arguments)])[0]

    def _apply(
        self, name: str, operands: list[Staged], types: Sequence[Attribute]
    ) -> Sequence[Staged]:
        residual, schema = self.residual, needed_schema(self._context, name)
        definition = schema.definition
        given = [*map(self._operand, definition.arguments, operands, types)]
        known = [self._known(*pair) for pair in zip(definition.arguments, given, strict=True)]
        try:
            found = [*map(_with_unknowns, schema.calls.inference.results(known))]
            if any(isinstance(value, partial.Unsized) for value in found):
                raise CannotSpecialize(f"only a run tells how many tensors '{name}' gives its rule")
            spelled = [*map(result_type, definition.results, found)]
        except OperatorError as error:
            raise error.within(definition.name) from None
        for at in _IGNORES_ZERO.get(name, ()):
            if operands[at].value in self.zeros and self._are_alike(
                operands[1 - at].value, found[0]
            ):
                return [operands[1 - at]]
        if any(operands[at].value in self.zeros for at in _KEEPS_ZERO.get(name, ())):
            self.zeros.add(found[0])
        writes = definition.writes_arguments
        inputs = [residual.materialize(*each) for each in given]
        op = ApplyOp.of(inputs, [*map(port_type, definition.results)], operator=name, writes=writes)
        self.result_types[residual.add(op, keep=writes)] = spelled
        pairs = zip(definition.results, found, op.results, strict=True)
        return [
            residual.result(value if result.kind is Kind.TENSOR else partial.unknown(ssa.type), ssa)
            for result, value, ssa in pairs
        ]

    def _operand(
        self, argument: Argument, operand: Staged, type: Attribute
    ) -> tuple[Staged, Attribute]:
        """A program's scalar operand is a bool, an int or a float, never any of them."""
        if isinstance(operand.value, partial.Maybe) and argument.is_operand:
            raise CannotSpecialize(f"only a run tells whether its rule passes '{argument.name}'")
        if (
            argument.is_operand
            and type in (NUMBER, OptionalType(NUMBER))
            and not is_literal(operand.value)
        ):
            residual = self.residual
            cast = residual.emit(values.CastOp, residual.materialize(operand, NUMBER), type=FLOAT)
            return residual.result(partial.Real(), cast), FLOAT
        return operand, type

    def _known(self, argument: Argument, given: tuple[Staged, Attribute]) -> Any:
        value = partial.resolve_all(given[0].value, self.facts)
        if not argument.is_operand:
            return value
        return 1.0 if given[1] == FLOAT else partial.sample_of(value)

    def _are_alike(self, first: Any, second: Tensor) -> bool:
        is_tensor = isinstance(first, Tensor) and first.dtype == second.dtype
        return is_tensor and self._is_same(first.shape, second.shape) is True

    def _is_same(self, first: Any, second: Any) -> Any:
        return self.facts.decide(partial.equal(*partial.resolve_all((first, second), self.facts)))

    def fitted(self, name: str, gradient: Staged, argument: Staged, dtype: str | None) -> Staged:
        """`gradient` summed back to the shape of the argument `name`, and cast to `dtype`.

        Where that is half precision, a float32 gradient stays as it is, as more may be added to it.
        """
        found, wanted = (
            partial.resolve_all(each.value.shape, self.facts) for each in (gradient, argument)
        )
        if self._is_same(found, wanted) is not True:
            is_ranked = isinstance(found, tuple) and isinstance(wanted, tuple)
            stretched = self._stretched_axes(name, found, wanted) if is_ranked else None
            is_summed = stretched != () or len(found) > len(wanted)
            if is_summed and gradient.value.dtype in HALVES:
                gradient = self.call("ms.cast", gradient, ACCUMULATOR)
            if stretched is None:
                gradient = self._summed_at_run_time(gradient, argument)
            else:
                if extra := len(found) - len(wanted):
                    gradient = self.call("ms.sum_ext", gradient, tuple(range(extra)))
                if stretched:
                    gradient = self.call("ms.sum_ext", gradient, stretched, True)
        if gradient.value.dtype == dtype or (
            gradient.value.dtype == ACCUMULATOR and dtype in HALVES
        ):
            return gradient
        return self.call("ms.cast", gradient, dtype)

    def _stretched_axes(
        self, name: str, found: tuple[Any, ...], wanted: tuple[Any, ...]
    ) -> tuple[int, ...] | None:
        """The axes of `wanted` along which it was broadcast, or None if only a run tells."""
        pairs = zip(found[max(len(found) - len(wanted), 0) :], wanted, strict=False)
        verdicts = [
            (self._is_same(given, size), self.facts.decide(compare(size, "==", 1)), given == 1)
            for given, size in pairs
        ]
        if len(found) < len(wanted) or any(verdict[:2] == (False, False) for verdict in verdicts):
            raise OperatorError(f"its rule gives the shape {found} for '{name}' of shape {wanted}")
        axes = []
        for axis, (is_same, is_one, was_one) in enumerate(verdicts):
            if is_same is not True and is_one is True:
                axes.append(axis)
            elif is_same is not True and is_one is not False and not was_one:
                return None
        return tuple(axes)

    def _summed_at_run_time(self, gradient: Staged, argument: Staged) -> Staged:
        """No axes would mean all of them, so one more goes in front and is always summed."""
        assert gradient.parts and argument.parts
        shape, block = argument.parts[0], Block(arg_types=[SHAPE, SHAPE])
        block.add_op(joined := values.ConcatOp.on(*block.args))
        block.add_op(regions.YieldOp.of(joined.results))
        (longer,) = self.specialize(block, [Staged((2,)), gradient.parts[0]])
        functor = FunctorRegistry()["broadcast_gradient_axes"]
        axes, _ = self.specialize(functor.region.block, [shape, longer, Staged(0)])
        summed = self.call("ms.sum_ext", self.call("ms.expand_dims", gradient, 0), axes, True)
        return self.call("ms.reshape", summed, shape)


def _with_unknowns(value: Any) -> Any:
    """A rule that ran on known shapes gives None for a size that depends on the data."""
    if isinstance(value, tuple):
        return tuple(map(_with_unknowns, value))
    if not isinstance(value, Tensor):
        return value
    shape = value.shape
    if isinstance(shape, tuple):
        shape = tuple([sizes.fresh() if size is None else size for size in shape])
    return partial.partial_tensor(shape, value.dtype)

"""What specialising a gradient rule adds to staging: zeros left out, and broadcasting undone."""

from collections.abc import Sequence
from typing import Any

from xdsl.context import Context
from xdsl.ir import Attribute, Block

from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import SHAPE
from opdialect.model.broadcasting import UndecidedAxes, broadcast_axes
from opdialect.model.vocabulary import Tensor
from opdialect.operators.functor_calls import FunctorRegistry
from opdialect.rules import partial
from opdialect.rules.analysis import Origins
from opdialect.rules.residual import Staged
from opdialect.transforms.staging.specializer import TensorSpecializer

HALVES = ("float16", "bfloat16")
ACCUMULATOR = "float32"
"""The dtype in which gradients of half precision are added up."""

_KEEPS_ZERO = {
    "ms.mul": (0, 1),
    **dict.fromkeys(("ms.neg", "ms.div", "ms.muls", "ms.divs", "ms.cast", "ms.sum_ext"), (0,)),
    **dict.fromkeys(("ms.reshape", "ms.expand_dims", "ms.broadcast_to"), (0,)),
}
"""The arguments in which an operator is linear."""
_IGNORES_ZERO = {"ms.add": (0, 1), "ms.sub": (1,)}
"""The arguments that, as zeros, leave the other one as it is."""


class GradientSpecializer(TensorSpecializer):
    def __init__(self, context: Context, origins: Origins) -> None:
        super().__init__(context, origins)
        self.zeros: set[Tensor] = set()
        """The cotangents of unused results and their multiples, which sums can leave out."""

    def apply(
        self, name: str, operands: Sequence[Staged], types: Sequence[Attribute]
    ) -> Sequence[Staged]:
        results = super().apply(name, operands, types)
        for at in _IGNORES_ZERO.get(name, ()):
            other = operands[1 - at]
            if operands[at].value in self.zeros and self._are_alike(other.value, results[0].value):
                return [other]
        if any(operands[at].value in self.zeros for at in _KEEPS_ZERO.get(name, ())):
            self.zeros.add(results[0].value)
        return results

    def _are_alike(self, first: object, second: Tensor) -> bool:
        if not isinstance(first, Tensor) or first.dtype != second.dtype:
            return False
        return self._are_equal(first.shape, second.shape) is True

    def _are_equal(self, first: Any, second: Any) -> bool | None:
        equality = partial.equal(*partial.resolve_all((first, second), self.facts))
        verdict = self.facts.decide(equality)
        return verdict if isinstance(verdict, bool) else None

    def fitted(self, name: str, gradient: Staged, argument: Staged, dtype: str | None) -> Staged:
        """`gradient` summed back to the shape of the argument `name`, and cast to `dtype`.

        Where that is half precision, a float32 gradient stays as it is, as more may be added to it.
        """
        if not self._are_equal(gradient.value.shape, argument.value.shape):
            try:
                gradient = self._summed(name, gradient, argument)
            except UndecidedAxes:
                gradient = self._summed_at_run_time(gradient, argument)
        found = gradient.value.dtype
        if found == dtype or (found == ACCUMULATOR and dtype in HALVES):
            return gradient
        return self.call("ms.cast", gradient, dtype)

    def _summed(self, name: str, gradient: Staged, argument: Staged) -> Staged:
        given, shape = partial.resolve_all((gradient.value.shape, argument.value.shape), self.facts)
        if not (isinstance(given, tuple) and isinstance(shape, tuple)):
            raise UndecidedAxes
        axes = broadcast_axes(given, shape, f"'{name}'", self._are_equal)
        if axes:
            gradient = self._widened(gradient)
        if added := len(given) - len(shape):
            gradient = self.call("ms.sum_ext", gradient, axes[:added])
        if stretched := tuple(axis - added for axis in axes[added:]):
            gradient = self.call("ms.sum_ext", gradient, stretched, True)
        return gradient

    def _summed_at_run_time(self, gradient: Staged, argument: Staged) -> Staged:
        """No axes would mean all of them, so one more goes in front and is always summed."""
        gradient = self._widened(gradient)
        assert gradient.parts and argument.parts
        shape, block = argument.parts[0], Block(arg_types=[SHAPE, SHAPE])
        block.add_op(joined := values.ConcatOp.on(*block.args))
        block.add_op(regions.YieldOp.of(joined.results))
        (longer,) = self.specialize(block, [Staged((2,)), gradient.parts[0]])
        functor = FunctorRegistry()["broadcast_gradient_axes"]
        axes, _ = self.specialize(functor.region.block, [shape, longer, Staged(0)])
        summed = self.call("ms.sum_ext", self.call("ms.expand_dims", gradient, 0), axes, True)
        return self.call("ms.reshape", summed, shape)

    def _widened(self, gradient: Staged) -> Staged:
        is_half = gradient.value.dtype in HALVES
        return self.call("ms.cast", gradient, ACCUMULATOR) if is_half else gradient

"""The tensors and numbers inside a rule's lists and optionals."""

from collections.abc import Callable

from xdsl.ir import Attribute, SSAValue

from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.types import NUMBER, TENSOR, Form, ListType
from opdialect.model.dtypes import SCALAR_DTYPES
from opdialect.model.vocabulary import Tensor
from opdialect.rules.compiler.builder import NUMERIC, RuleValue, is_constant, is_optional
from opdialect.rules.compiler.intrinsics import INTRINSICS
from opdialect.rules.compiler.semantics import Semantics


class Members:
    """A number has the shape and the dtype of the tensor that it would be alone."""

    def __init__(self, build: Semantics) -> None:
        self.build = build

    def is_list(self, value: RuleValue) -> bool:
        return isinstance(value, tuple) or isinstance(self.build.type_of(value), ListType)

    def element(self, value: RuleValue) -> Attribute:
        return Form.of(self.build.type_of(value)).element

    def unless_none(
        self,
        value: SSAValue,
        function: Callable[[RuleValue], RuleValue],
        otherwise: RuleValue = None,
    ) -> RuleValue:
        """`function` of what an optional holds."""
        build = self.build
        is_none = build.is_none(value)
        return build.branch(is_none, lambda: otherwise, lambda: function(build.present(value)))

    def map(self, value: RuleValue, function: Callable[[RuleValue], RuleValue]) -> RuleValue:
        """`value` with `function` applied to each tensor or number in it."""
        if value is None:
            return value
        if is_optional(value):
            return self.unless_none(value, lambda present: self.map(present, function))
        if self.is_list(value):
            return self.build.map_list(value, lambda each: self.map(each, function))
        return function(value)

    def visit(self, value: RuleValue, check: Callable[[RuleValue], None]) -> None:
        """Runs `check` on each tensor or number in `value`."""
        build = self.build
        if isinstance(value, tuple):
            for member in value:
                self.visit(member, check)
        elif is_optional(value):
            self.unless_none(value, lambda present: self.visit(present, check))
        elif value is not None and self.is_list(value):
            series = build.series(value)
            build.loop(series.length, [], lambda at, _: self.visit(series.item(at), check) or [])
        elif value is not None:
            check(value)

    def tensor(self, shape: RuleValue, dtype: RuleValue) -> RuleValue:
        return INTRINSICS[Tensor](self.build, shape, dtype)

    def as_tensors(self, value: RuleValue) -> RuleValue:
        """Its numbers as the tensors that they are when no other decides their dtype."""
        if isinstance(value, tuple):
            return tuple(map(self.as_tensors, value))
        if self.element(value) not in NUMERIC:
            return value
        return self.map(value, lambda number: self.tensor((), self.dtype(number)))

    def shape(self, value: RuleValue) -> RuleValue:
        is_tensor = self.build.type_of(value) == TENSOR
        return self.build.emit(values.ShapeOp, value) if is_tensor else ()

    def rank(self, tensor: RuleValue) -> RuleValue:
        return self.build.length(self.shape(tensor))

    def dtype(self, value: RuleValue) -> RuleValue:
        if is_constant(value):
            return SCALAR_DTYPES[type(value)]
        is_tensor = self.build.type_of(value) == TENSOR
        operand = value if is_tensor else self.build.value(value, NUMBER)
        return self.build.emit(values.DTypeOp, operand)

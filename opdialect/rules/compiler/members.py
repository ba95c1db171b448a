"""The tensors and numbers inside a rule's lists and optionals."""

from collections.abc import Callable
from typing import Any

from xdsl.ir import Attribute, SSAValue

from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.types import NUMBER, TENSOR, Form, ListType, OptionalType
from opdialect.model.dtypes import SCALAR_DTYPES
from opdialect.model.vocabulary import Tensor
from opdialect.rules.compiler.builder import is_constant
from opdialect.rules.compiler.intrinsics import INTRINSICS
from opdialect.rules.compiler.operators import Operators


class Members:
    """A number has the shape and the dtype of the tensor that it would be alone."""

    def __init__(self, build: Operators) -> None:
        self.build = build

    def is_optional(self, value: Any) -> bool:
        return isinstance(value, SSAValue) and isinstance(value.type, OptionalType)

    def is_list(self, value: Any) -> bool:
        return isinstance(value, tuple) or isinstance(self.build.type_of(value), ListType)

    def element(self, value: Any) -> Attribute:
        return Form.of(self.build.type_of(value)).element

    def map(self, value: Any, function: Callable[[Any], Any]) -> Any:
        """`value` with `function` applied to each tensor or number in it."""
        build = self.build
        if value is None:
            return value
        if self.is_optional(value):
            is_none = build.is_none(value)
            return build.branch(
                is_none, lambda: None, lambda: self.map(build.present(value), function)
            )
        if self.is_list(value):
            return self.map_list(value, lambda each: self.map(each, function))
        return function(value)

    def map_list(self, items: Any, function: Callable[[Any], Any]) -> Any:
        if isinstance(items, tuple):
            return tuple(map(function, items))
        series = self.build.series(items)
        return self.build.collect(series.length, lambda at: function(series.item(at)))

    def visit(self, value: Any, check: Callable[[Any], None]) -> None:
        """Runs `check` on each tensor or number in `value`."""
        build = self.build
        if isinstance(value, tuple):
            for member in value:
                self.visit(member, check)
        elif self.is_optional(value):
            is_none = build.is_none(value)
            build.branch(is_none, lambda: None, lambda: self.visit(build.present(value), check))
        elif value is not None and self.is_list(value):
            series = build.series(value)
            build.loop(series.length, [], lambda at, _: self.visit(series.item(at), check) or [])
        elif value is not None:
            check(value)

    def tensor(self, shape: Any, dtype: Any) -> Any:
        return INTRINSICS[Tensor](self.build, shape, dtype)

    def shape(self, value: Any) -> Any:
        is_tensor = self.build.type_of(value) == TENSOR
        return self.build.emit(values.ShapeOp, value) if is_tensor else ()

    def rank(self, tensor: Any) -> Any:
        return self.build.length(self.shape(tensor))

    def dtype(self, value: Any) -> Any:
        if is_constant(value):
            return SCALAR_DTYPES[type(value)]
        is_tensor = value.type == TENSOR
        return self.build.emit(
            values.DTypeOp, value if is_tensor else self.build.value(value, NUMBER)
        )

"""Python's operators, subscripts and methods on the tensors of a region that computes.

`model.tensor_operators` says what each means. Dtypes meet as the `ms` operators have them meet.
"""

import ast
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from xdsl.ir import SSAValue

from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.types import TENSOR, ListType, required
from opdialect.model import vocabulary
from opdialect.model.built_in import built_in_library
from opdialect.model.errors import OperatorError
from opdialect.model.inlining import Inlinable
from opdialect.model.subscripts import subscript
from opdialect.model.tensor_operators import BINARY, METHODS, UNARY, Operation
from opdialect.rules.compiler.builder import RuleError
from opdialect.rules.compiler.frames import bind
from opdialect.rules.compiler.intrinsics import INTRINSICS
from opdialect.rules.compiler.statements import RuleCompiler


def is_tensor(value: Any) -> bool:
    return isinstance(value, SSAValue) and required(value.type) == TENSOR


class _Method(Inlinable):
    """A method of a tensor, waiting for its arguments."""

    def __init__(self, name: str, tensor: SSAValue) -> None:
        self._name = name
        self._tensor = tensor

    def inline(self, compiler: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        method = partial(METHODS[self._name], compiler, self._tensor)
        bind(self._name, method, arguments, keywords)
        return method(*arguments, **keywords)


class TensorCompiler(RuleCompiler):
    """Also the `Caller` that the table needs."""

    @abstractmethod
    def call_operator(
        self, operator: Any, arguments: Sequence[Any], keywords: dict[str, Any]
    ) -> Any: ...

    def binary(self, left: Any, symbol: str, right: Any) -> Any:
        if symbol in BINARY and (is_tensor(left) or is_tensor(right)):
            return self._apply(BINARY[symbol], left, right)
        return super().binary(left, symbol, right)

    def compare(self, left: Any, symbol: str, right: Any) -> Any:
        is_about_none = left is None or right is None
        if symbol in BINARY and not is_about_none and (is_tensor(left) or is_tensor(right)):
            return self._apply(BINARY[symbol], left, right)
        return super().compare(left, symbol, right)

    def unary(self, symbol: str, value: Any) -> Any:
        if is_tensor(value):
            return self.call(UNARY[symbol].operator, value)
        return super().unary(symbol, value)

    def attribute(self, owner: Any, name: str) -> Any:
        if is_tensor(owner) and name == "T":
            return METHODS["transpose"](self, owner)
        if is_tensor(owner) and name in METHODS:
            return _Method(name, owner)
        return super().attribute(owner, name)

    def copy(self, value: Any) -> Any:
        return METHODS["copy"](self, value) if is_tensor(value) else super().copy(value)

    def subscript(self, owner: Any, index: ast.expr) -> Any:
        if not is_tensor(owner):
            return super().subscript(owner, index)
        nodes = index.elts if isinstance(index, ast.Tuple) else [index]
        key = [self._entry(node) for node in nodes]
        if key and all(map(is_tensor, key)):
            return self.call("index", owner, tuple(key))
        if any(is_tensor(entry) or self.is_list(entry) for entry in key):
            raise RuleError("here an index holds only tensors, or only ints, slices, None and ...")
        try:
            return subscript(self, owner, key)
        except OperatorError as error:
            raise RuleError(str(error)) from None

    def _entry(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Constant) and node.value is Ellipsis:
            return Ellipsis
        if not isinstance(node, ast.Slice):
            return self.evaluate(node)
        start, stop, step = map(self.evaluate, (node.lower, node.upper, node.step))
        is_backwards = isinstance(step, int) and step < 0
        if is_backwards and (isinstance(start, SSAValue) or isinstance(stop, SSAValue)):
            raise RuleError("a slice of a tensor with a negative step needs constant bounds")
        return slice(start, stop, step)

    def _apply(self, operation: Operation, left: Any, right: Any) -> Any:
        if not operation.takes_numbers:
            left, right = self._as_tensor(left, right), self._as_tensor(right, left)
        return self.call(operation.operator, left, right, *operation.attributes)

    def _as_tensor(self, value: Any, beside: Any) -> Any:
        if is_tensor(value):
            return value
        dtype = self.emit(values.DTypeOp, self.present(beside))
        return self.call("cast", value, INTRINSICS[vocabulary.promote](self, dtype, value))

    def call(self, operator: str, *arguments: Any) -> Any:
        return self.call_operator(built_in_library()[operator], arguments, {})

    def is_list(self, value: Any) -> bool:
        if value is Ellipsis or isinstance(value, slice):
            return False
        return isinstance(required(self.type_of(value)), ListType)

    def if_empty(self, items: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        is_empty = self.branch(self.is_none(items), lambda: False, lambda: self._is_empty(items))
        return self.branch(is_empty, then, otherwise)

    def _is_empty(self, items: Any) -> Any:
        return self.compare(self.length(self.present(items)), "==", 0)

    def reversed_axes(self, tensor: Any) -> Any:
        rank = self.length(self.emit(values.ShapeOp, self.present(tensor)))
        return self.collect(rank, lambda axis: self.binary(-1, "-", axis))

    def flipped(self, tensor: Any, axis: int) -> Any:
        return self.call("reverse_v2", tensor, (axis,))

"""The compiler of regions that compute tensors, where calling an operator is `opdef.apply`.

Python's operators, subscripts and methods apply to tensors here. `model.tensor_operators` says
what each means. Dtypes meet as the `ms` operators have them meet.
"""

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeGuard

from xdsl.ir import Attribute, SSAValue

from opdialect.dialects.opdef.regions import ApplyOp
from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.types import TENSOR, ListType, port_type, required
from opdialect.model import vocabulary
from opdialect.model.built_in import built_in_library
from opdialect.model.conversions import accept
from opdialect.model.definition import Argument, Definition
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.subscripts import subscript
from opdialect.model.tensor_operators import BINARY, METHODS, UNARY, Operation
from opdialect.rules.callees import OperatorCallee
from opdialect.rules.compiler.builder import RuleError, RuleValue, alone_or_tuple, is_constant
from opdialect.rules.compiler.expressions import Method
from opdialect.rules.compiler.intrinsics import INTRINSICS
from opdialect.rules.compiler.statements import RuleCompiler


def is_tensor(value: object) -> TypeGuard[SSAValue]:
    return isinstance(value, SSAValue) and required(value.type) == TENSOR


class TensorCompiler(RuleCompiler):
    """Also the `Caller` that the table needs."""

    def __init__(
        self, argument_types: Sequence[Attribute], applied: dict[str, OperatorCallee]
    ) -> None:
        """`applied` gets the operators that the region calls, by their names in the IR."""
        super().__init__(argument_types)
        self._applied = applied
        self.definitions: dict[str, Definition] = {}
        """Of those operators."""

    def call_operator(
        self,
        operator: OperatorCallee,
        arguments: Sequence[RuleValue],
        keywords: dict[str, RuleValue],
    ) -> RuleValue:
        called = operator.called()
        definition = called.definition
        try:
            operands = [*map(self._operand, definition.arguments, called.bind(arguments, keywords))]
        except OperatorError as error:
            raise RuleError(f"{definition.name}: {error}") from None
        name = definition.op_name
        self._applied[name], self.definitions[name] = operator, definition
        types = [port_type(result) for result in definition.results]
        call = ApplyOp.of(operands, types, operator=name, writes=definition.writes_arguments)
        return alone_or_tuple(self.add(call).results)

    def _operand(self, argument: Argument, value: RuleValue) -> SSAValue:
        is_attribute = is_constant(value) and argument.kind is not Kind.TENSOR
        try:
            accepted = accept(argument, value) if is_attribute else value
            return self.value(accepted, port_type(argument))
        except RuleError as error:
            # The stub converts it, as it does for any caller.
            if argument.accepted_casts or argument.handler:
                return self.value(value)
            raise OperatorError(f"'{argument.name}': {error}") from None

    def check_rebinding(self, old: RuleValue) -> None:
        if not is_tensor(old):
            return
        calls = old.owner, *(use.operation for use in old.uses)
        has_view = any(
            isinstance(op, ApplyOp) and self.definitions[op.operator].effects.view for op in calls
        )
        if has_view or sum(value is old for value in self.frame.variables.values()) > 1:
            raise RuleError(
                "this tensor has a view or a second name, which would not see the change; "
                "assign a new tensor, or call an in-place operator"
            )

    def binary(self, left: RuleValue, symbol: str, right: RuleValue) -> Any:
        if symbol in BINARY and (is_tensor(left) or is_tensor(right)):
            return self._apply(BINARY[symbol], left, right)
        return super().binary(left, symbol, right)

    def compare(self, left: RuleValue, symbol: str, right: RuleValue) -> Any:
        is_about_none = left is None or right is None
        if symbol in BINARY and not is_about_none and (is_tensor(left) or is_tensor(right)):
            return self._apply(BINARY[symbol], left, right)
        return super().compare(left, symbol, right)

    def unary(self, symbol: str, value: RuleValue) -> Any:
        if is_tensor(value):
            return self.call(UNARY[symbol].operator, value)
        return super().unary(symbol, value)

    def attribute(self, owner: Any, name: str) -> Any:
        if is_tensor(owner) and name == "T":
            return METHODS["transpose"](self, owner)
        if is_tensor(owner) and name in METHODS:
            return Method(name, partial(METHODS[name], self, owner))
        return super().attribute(owner, name)

    def copy(self, value: RuleValue) -> Any:
        return METHODS["copy"](self, value) if is_tensor(value) else super().copy(value)

    def subscript(self, owner: RuleValue, index: ast.expr) -> Any:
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

    def _apply(self, operation: Operation, left: RuleValue, right: RuleValue) -> Any:
        if not operation.takes_numbers:
            left, right = self._as_tensor(left, right), self._as_tensor(right, left)
        return self.call(operation.operator, left, right, *operation.attributes)

    def _as_tensor(self, value: RuleValue, beside: RuleValue) -> Any:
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

    def if_empty(
        self, items: RuleValue, then: Callable[[], Any], otherwise: Callable[[], Any]
    ) -> Any:
        is_empty = self.branch(self.is_none(items), lambda: False, lambda: self._is_empty(items))
        return self.branch(is_empty, then, otherwise)

    def _is_empty(self, items: RuleValue) -> Any:
        return self.compare(self.length(self.present(items)), "==", 0)

    def reversed_axes(self, tensor: RuleValue) -> Any:
        rank = self.length(self.emit(values.ShapeOp, self.present(tensor)))
        return self.collect(rank, lambda axis: self.binary(-1, "-", axis))

    def flipped(self, tensor: RuleValue, axis: int) -> Any:
        return self.call("reverse_v2", tensor, (axis,))

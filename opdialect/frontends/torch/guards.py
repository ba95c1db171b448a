"""The conditions on the inputs' sizes under which a program was exported.

Each is Python text such as `L['x'].size()[0] > 4`. The graph may be wrong for inputs that fail one,
since it holds only the side of a branch that the example took.
"""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from xdsl.ir import Operation, SSAValue

from opdialect.frontends.torch import numbers
from opdialect.frontends.torch.records import Record, checked, damaged, field
from opdialect.frontends.torch.types import parsed
from opdialect.model.errors import OperatorError
from opdialect.model.json_text import parse_json
from opdialect.model.limits import PT2_NESTING
from opdialect.rules.compiler.builder import RuleValue
from opdialect.rules.compiler.intrinsics import require, unless_decided
from opdialect.rules.compiler.semantics import Semantics

_OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"},
    **{ast.FloorDiv: "floordiv", ast.Mod: "mod", ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
    **{ast.USub: "neg", ast.UAdd: "pos", ast.Not: "not"},
}
_ABOUT_MEMORY = (".stride()", ".storage_offset()")
"""No result here depends on how an input lies in memory."""


class Axis(NamedTuple):
    input: int
    """Among the user's inputs, once their containers are flattened."""
    axis: int


class Guards:
    def __init__(self, program: Record, input_names: Sequence[str]) -> None:
        texts = [checked(each, str, "guard") for each in field(program, "guards_code", list, [])]
        self._conditions = [
            parsed(text)
            for text in dict.fromkeys(texts)
            if not any(word in text for word in _ABOUT_MEMORY)
        ]
        # An input is named after its path, which also serves for containers that list no keys.
        self._inputs = {name: at for at, name in enumerate(input_names) if name}
        if self._conditions:
            self._inputs |= _input_positions(program)

    def equal_axes(self) -> Iterator[tuple[Axis, Axis]]:
        for condition in self._conditions:
            match condition:
                case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
                    if (first := self._axis(left)) and (second := self._axis(right)):
                        yield first, second

    def checks(self, inputs: Sequence[Any]) -> Iterator[Operation]:
        """`inputs` has an SSA value or a constant for each of the user's inputs."""
        for condition in self._conditions:
            used = sorted({at for at in map(self._input, ast.walk(condition)) if at is not None})
            if any(at >= len(inputs) for at in used):
                raise damaged("a guard names an input that the graph does not have")

            def check(
                build: Semantics, *given: Any, test: ast.expr = condition, used: list[int] = used
            ) -> None:
                holds = self._value(build, dict(zip(used, given, strict=True)), test, 0)
                message = f"the model was exported only for {_shown(test)}"
                require(build, build.truth(holds), message)

            if any(isinstance(inputs[at], SSAValue) for at in used):
                yield numbers.calculation(check, [inputs[at] for at in used], None)
            elif not used and any(isinstance(each, ast.Subscript) for each in ast.walk(condition)):
                raise _not_understood(condition)

    def _input(self, node: ast.AST) -> int | None:
        """The position of `L['batch']['ids']`."""
        path: list[str] = []
        while isinstance(node, ast.Subscript | ast.Attribute):
            key = node.attr if isinstance(node, ast.Attribute) else getattr(node.slice, "value", "")
            path.insert(0, str(key))
            node = node.value
        if not (isinstance(node, ast.Name) and node.id == "L" and path):
            return None
        # The signature does not hold the name of `**kwargs`.
        spellings = "_".join(path), "_".join(path).lower(), "_".join(path[1:])
        return next((self._inputs[each] for each in spellings if each in self._inputs), None)

    def _axis(self, node: ast.expr) -> Axis | None:
        match node:
            case ast.Subscript(
                value=ast.Call(func=ast.Attribute(value=tensor, attr="size"), args=[]),
                slice=ast.Constant(value=int(axis)),
            ) if (at := self._input(tensor)) is not None:
                return Axis(at, axis)
        return None

    def _value(
        self, build: Semantics, inputs: Mapping[int, Any], node: ast.expr, depth: int
    ) -> RuleValue:
        def value(operand: ast.expr) -> RuleValue:
            return self._value(build, inputs, operand, depth + 1)

        def apply(name: str | None, *operands: ast.expr) -> RuleValue:
            count, function = numbers.function_named(name or "") or (None, None)
            if function is not None and name in ("min", "max") and operands:
                return reduce(lambda *pair: function(build, *pair), map(value, operands))
            if function is None or count != len(operands):
                raise _not_understood(node)
            return function(build, *map(value, operands))

        if depth > PT2_NESTING:
            raise OperatorError(f"a guard nests more than {PT2_NESTING} deep")
        if axis := self._axis(node):
            return numbers.size(build, inputs[axis.input], axis.axis)
        if (at := self._input(node)) is not None:
            return inputs[at]
        match node:
            case ast.Constant(value=int() | float() as number):
                return number
            case ast.BinOp():
                return apply(_OPERATORS.get(type(node.op)), node.left, node.right)
            case ast.UnaryOp():
                return apply(_OPERATORS.get(type(node.op)), node.operand)
            case ast.Compare(ops=[operator], comparators=[right]):
                return apply(_OPERATORS.get(type(operator)), node.left, right)
            case ast.IfExp():
                return apply("ite", node.test, node.body, node.orelse)
            case ast.Call(keywords=[]):
                return apply(_shown(node.func), *node.args)
            case ast.BoolOp():
                is_or = isinstance(node.op, ast.Or)
                verdict = not is_or
                for each in node.values:
                    verdict = unless_decided(
                        build, is_or, verdict, lambda each=each: build.truth(value(each))
                    )
                return verdict
        raise _not_understood(node)


def _shown(node: ast.expr) -> str:
    try:
        text = ast.unparse(node)
    except RecursionError:
        return "an expression"
    return re.sub(r"\bL\['(\w+)'\]", r"\1", text).replace(".size()", ".shape")


def _not_understood(node: ast.expr) -> OperatorError:
    return OperatorError(f"a guard on the inputs holds {_shown(node)}, which is not supported")


def _input_positions(program: Record) -> dict[str, int]:
    """By paths such as `batch_ids`, from the names and the containers of `forward`'s arguments."""
    calls = field(field(program, "graph_module", dict), "module_call_graph", list)
    signature = field(calls[0] if calls else None, "signature", dict)
    match _json(field(signature, "in_spec", str)):
        case [_, {"children_spec": [positional, keywords]}]:
            trees = [*_children(positional), *_children(keywords)]
        case _:
            raise damaged("'in_spec' describes no arguments")
    names = field(signature, "forward_arg_names", list, [])
    paths = [
        path
        for name, tree in zip(names, trees, strict=False)
        for path in _paths(f"{name}", tree, 0)
    ]
    flat = {f"flat_args_{at}": at for at in range(len(paths))}
    return flat | {path: at for at, path in enumerate(paths)}


def _json(text: str) -> Any:
    return parse_json(text.encode(errors="replace"), "'in_spec'")


def _children(tree: Any) -> list[Any]:
    return field(tree, "children_spec", list)


def _paths(path: str, tree: Any, depth: int) -> Iterator[str]:
    if depth > PT2_NESTING:
        raise OperatorError(f"the inputs' containers nest more than {PT2_NESTING} deep")
    children = _children(tree)
    if tree.get("type") is None:
        yield path
    for key, child in zip(_keys(tree, len(children)), children, strict=True):
        yield from _paths(f"{path}_{key}", child, depth + 1)


def _keys(tree: Record, count: int) -> Sequence[Any]:
    """A dict lists its keys, and a dataclass its fields and those that are None."""
    context = tree.get("context")
    if isinstance(context, str) and context.startswith("["):
        context = _json(context)
    if isinstance(context, list) and context and isinstance(context[0], list):
        context = context[0]
    return context if isinstance(context, list) and len(context) == count else range(count)

"""Compiles the expressions of a rule."""

import ast
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from types import FunctionType
from typing import Any

from xdsl.ir import Attribute, Block
from xdsl.traits import Pure

from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_attribute
from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.types import STRING, TENSOR
from opdialect.dialects.shapecalc.value_op import ValueOp
from opdialect.model import vocabulary
from opdialect.model.errors import suggest
from opdialect.model.limits import RULE_NESTING
from opdialect.rules.callees import FunctorCallee, OperatorCallee
from opdialect.rules.compiler import functions, intrinsics
from opdialect.rules.compiler.builder import RuleError, RuleValue, Series, Truth, is_constant, spell
from opdialect.rules.compiler.frames import Frame, bind, frozen
from opdialect.rules.compiler.functor_calls import inline_functor
from opdialect.rules.compiler.intrinsics import INTRINSICS, Message
from opdialect.rules.compiler.semantics import Semantics
from opdialect.rules.compiler.snapshots import attribute_of

SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.MatMult: "@",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.USub: "-",
    ast.UAdd: "+",
    ast.Invert: "~",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}


@dataclass(frozen=True)
class Method:
    """A method of a computed value, waiting for its arguments."""

    name: str
    function: Callable[..., Any]


def outside_subset(node: ast.AST) -> RuleError:
    text = ast.unparse(node).partition("\n")[0]
    return RuleError(f"a rule cannot use '{text if len(text) <= 40 else text[:37] + '...'}'")


class Expressions(Semantics, ABC):
    frame: Frame

    def __init__(self, argument_types: Sequence[Attribute]) -> None:
        super().__init__(argument_types)
        self._depth = 0

    @abstractmethod
    def assign(self, target: ast.expr, value: RuleValue) -> None: ...

    @abstractmethod
    def inline(
        self, function: FunctionType, variables: dict[str, Any], shared: Iterable[str] = ()
    ) -> Any: ...

    @contextmanager
    def at(self, node: ast.AST) -> Iterator[None]:
        """Places the operations emitted, and any mistake found, at `node`."""
        function, outer = self.frame.function, self.location
        self._depth += 1
        try:
            if self._depth > RULE_NESTING:
                raise RuleError(f"the rule nests or recurses more than {RULE_NESTING} deep")
            if isinstance(node, ast.stmt):
                self.location = location_attribute(functions.location_of_node(function, node))
            yield
        except RuleError as error:
            raise error_at(functions.location_of_node(function, node), str(error)) from None
        finally:
            self._depth -= 1
            self.location = outer

    def evaluate(self, node: ast.expr | None) -> Any:
        """A `RuleValue`, a `Message`, or any object of the author's, such as a function."""
        if node is None:
            return None
        with self.at(node):
            return self._evaluate(node)

    def _evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=None | int() | float() | str()):
                return node.value
            case ast.Name():
                return self.frame.look_up(node.id)
            case ast.Attribute():
                return self.attribute(self.evaluate(node.value), node.attr)
            case ast.Tuple() | ast.List():
                return self._display(node.elts)
            case ast.Set():
                return INTRINSICS[set](self, self._display(node.elts))
            case ast.SetComp():
                return INTRINSICS[set](self, self._comprehension(node.elt, node.generators))
            case ast.Dict() if all(isinstance(key, ast.Constant) for key in node.keys):
                if is_constant(items := tuple(map(self.evaluate, node.values))):
                    return dict(zip(map(self.evaluate, node.keys), items, strict=True))
            case ast.Subscript():
                return self.subscript(self.evaluate(node.value), node.slice)
            case ast.BinOp() if type(node.op) in SYMBOLS:
                left, right = self.evaluate(node.left), self.evaluate(node.right)
                if Message in (type(left), type(right)) and isinstance(node.op, ast.Add):
                    return Message([left, right])
                return self.binary(left, SYMBOLS[type(node.op)], right)
            case ast.UnaryOp(op=ast.Not()):
                return self.negate(self.condition(node.operand))
            case ast.UnaryOp():
                return self.unary(SYMBOLS[type(node.op)], self.evaluate(node.operand))
            case ast.BoolOp():
                return self._short_circuit(node.op, node.values, self.evaluate)
            case ast.Compare():
                return self._chain(self.evaluate(node.left), node.ops, node.comparators)
            case ast.IfExp():
                return self.branch(
                    self.condition(node.test),
                    lambda: self.evaluate(node.body),
                    lambda: self.evaluate(node.orelse),
                )
            case ast.ListComp() | ast.GeneratorExp():
                return self._comprehension(node.elt, node.generators)
            case ast.JoinedStr():
                return intrinsics.joined([*map(self.evaluate, node.values)])
            case ast.FormattedValue(format_spec=None):
                return self._shown(self.evaluate(node.value), node.conversion == ord("r"))
            case ast.Call():
                return self._call(node)
        raise outside_subset(node)

    def _shown(self, value: RuleValue, as_repr: bool) -> Any:
        is_quoted = as_repr and self.type_of(value) == STRING
        return intrinsics.joined(["'", value, "'"]) if is_quoted else value

    def subscript(self, owner: RuleValue, index: ast.expr) -> RuleValue:
        if isinstance(index, ast.Slice):
            return self.slice(owner, *map(self.evaluate, (index.lower, index.upper, index.step)))
        return self.item(owner, self.evaluate(index))

    def condition(self, node: ast.expr) -> Truth:
        """`bool(node)`, where the sides of `and` and `or` need no common type."""
        with self.at(node):
            if isinstance(node, ast.BoolOp):
                return self._short_circuit(node.op, node.values, self.condition)
            return self.truth(self._evaluate(node))

    def attribute(self, owner: Any, name: str) -> Any:
        if owner is None:
            raise RuleError(f"None has no '{name}'")
        if is_constant(owner):
            try:
                return frozen(attribute_of(owner, name))
            except AttributeError:
                hint = suggest(name, dir(owner))
                raise RuleError(f"there is no attribute '{name}'{hint}") from None
        owner, known = self.present(owner), ("shape", "dtype", "ndim", "size")
        if self.type_of(owner) != TENSOR or name not in known:
            hint = suggest("ndim" if name == "rank" else name, set(known) - {name})
            raise RuleError(f"{spell(self.type_of(owner))} has no attribute '{name}'{hint}")
        if name == "dtype":
            return self.emit(values.DTypeOp, owner)
        shape = self.emit(values.ShapeOp, owner)
        if name == "size":
            return self.emit(values.ReduceOp, shape, kind="prod")
        return shape if name == "shape" else self.length(shape)

    def _display(self, elements: Sequence[ast.expr]) -> Any:
        parts: list[Any] = [()]
        for element in elements:
            if isinstance(element, ast.Starred):
                part = self.evaluate(element.value)
                part = self.iterable(part) if isinstance(part, Series) else part
            else:
                part = (self.evaluate(element),)
            if isinstance(part, tuple) and isinstance(parts[-1], tuple):
                parts[-1] += part
            else:
                parts.append(part)
        return reduce(lambda left, right: self.binary(left, "+", right), parts)

    def _short_circuit(
        self, op: ast.boolop, nodes: Sequence[ast.expr], evaluate: Callable[[ast.expr], Any]
    ) -> Any:
        first = evaluate(nodes[0])
        if len(nodes) == 1:
            return first
        truth, is_or = self.truth(first), isinstance(op, ast.Or)

        def stop() -> Any:
            if truth is first:
                return is_or
            return self.present(first) if is_or else first

        def go_on() -> Any:
            with self.at(nodes[1]):
                return self._short_circuit(op, nodes[1:], evaluate)

        return self.branch(truth, stop, go_on) if is_or else self.branch(truth, go_on, stop)

    def _chain(
        self, left: RuleValue, ops: Sequence[ast.cmpop], nodes: Sequence[ast.expr]
    ) -> RuleValue:
        right = self.evaluate(nodes[0])
        truth = self.compare(left, SYMBOLS[type(ops[0])], right)
        if len(ops) == 1:
            return truth
        with self.at(nodes[1]):
            return self.branch(truth, lambda: self._chain(right, ops[1:], nodes[1:]), lambda: False)

    @contextmanager
    def _turn(self, generator: ast.comprehension, item: RuleValue) -> Iterator[None]:
        """One turn of a comprehension, whose variables do not outlive it."""
        outer = self.frame.variables
        self.frame.variables = dict(outer)
        with self.at(generator.target):
            self.assign(generator.target, item)
            yield
        self.frame.variables = outer

    def _comprehension(
        self, element: ast.expr, generators: Sequence[ast.comprehension]
    ) -> RuleValue:
        generator, *inner = generators
        is_plain = not inner and not generator.ifs

        def elements(tests: Sequence[ast.expr]) -> Any:
            if tests:
                return self.branch(
                    self.condition(tests[0]), lambda: elements(tests[1:]), lambda: ()
                )
            return self._comprehension(element, inner) if inner else (self.evaluate(element),)

        def turn(item: RuleValue) -> RuleValue:
            with self._turn(generator, item):
                produced = elements(generator.ifs)
            return produced[0] if is_plain else produced

        items = self.iterable(self.evaluate(generator.iter))
        if not isinstance(items, tuple):
            return self.collect(items.length, lambda at: turn(items.item(at)), not is_plain)
        turns = tuple(map(turn, items))
        return turns if is_plain else reduce(lambda a, b: self.binary(a, "+", b), turns, ())

    def _call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("index", "count"):
            owner = self.evaluate(node.func.value)
            if isinstance(owner, tuple) or not is_constant(owner):
                return self._search(node, owner, node.func.attr)
        match node:
            case ast.Call(func=ast.Attribute(value=owner, attr="copy"), args=[], keywords=[]):
                return self.copy(self.evaluate(owner))
            case ast.Call(func=ast.Attribute(value=owner, attr="encode"), args=[], keywords=[]):
                return intrinsics.encoded(self, self.evaluate(owner))
        callee = self.evaluate(node.func)
        if any(keyword.arg is None for keyword in node.keywords):
            raise outside_subset(node)
        if callee is vocabulary.require:
            keywords = {str(keyword.arg): keyword.value for keyword in node.keywords}
            given = bind("require", vocabulary.require, node.args, keywords)
            return self.require(given["condition"], given["message"])
        match node.args:
            case [ast.GeneratorExp() as generator, *_] if callee in (all, any):
                return self._quantifier(callee is any, generator.elt, generator.generators)
        arguments = self._display(node.args)
        if not isinstance(arguments, tuple):
            if callee in intrinsics.ASSOCIATIVE and not node.keywords:
                return intrinsics.spread(self, callee, arguments)
            raise RuleError("'*' in a call needs a list whose length is fixed")
        keywords = {str(keyword.arg): self.evaluate(keyword.value) for keyword in node.keywords}
        if isinstance(operator := getattr(callee, "operator", callee), OperatorCallee):
            return self.call_operator(operator, arguments, keywords)
        if isinstance(callee, FunctorCallee):
            return inline_functor(self, callee.called(), arguments, keywords)
        if isinstance(callee, Method):
            bind(callee.name, callee.function, arguments, keywords)
            return callee.function(*arguments, **keywords)
        name = ast.unparse(node.func)
        if callable(callee) and callee in INTRINSICS:
            bind(name, INTRINSICS[callee], (self, *arguments), keywords)
            return INTRINSICS[callee](self, *arguments, **keywords)
        if isinstance(callee, FunctionType):
            variables = bind(name, callee, arguments, keywords)
            lent = self.frame.lists_in(node).values()
            shared = [key for key, value in variables.items() if any(value is x for x in lent)]
            return self.inline(callee, variables, shared)
        if getattr(callee, "__self__", None) is math and is_constant(arguments):
            try:
                return callee(*arguments)
            except (ArithmeticError, TypeError, ValueError) as error:
                raise RuleError(f"{name}: {error}") from None
        if type(callee).__module__.startswith("numpy"):
            raise RuleError(f"'{name}' is NumPy's, and cannot be compiled; call an operator of ms")
        raise RuleError(f"a rule cannot call '{name}'")

    def copy(self, value: RuleValue) -> RuleValue:
        return INTRINSICS[list](self, value)

    def call_operator(
        self,
        operator: OperatorCallee,
        arguments: Sequence[RuleValue],
        keywords: dict[str, RuleValue],
    ) -> RuleValue:
        name = operator.called().definition.name
        raise RuleError(f"a functor has no tensors, so it cannot call '{name}'")

    def _search(self, node: ast.Call, items: RuleValue, method: str) -> RuleValue:
        if len(node.args) != 1 or node.keywords:
            raise outside_subset(node)
        value = self.evaluate(node.args[0])
        if method == "index":
            return self.index_of(items, value)
        series = self.series(items)
        matches = Series(series.length, lambda at: self.compare(series.item(at), "==", value))
        return INTRINSICS[sum](self, self.as_list(matches))

    def _quantifier(
        self, decisive: bool, element: ast.expr, generators: Sequence[ast.comprehension]
    ) -> Any:
        """`any` or `all` of a generator, which is not run past the element that decides."""
        generator, *inner = generators

        def verdict(tests: Sequence[ast.expr]) -> Any:
            if tests:
                passes = self.condition(tests[0])
                return self.branch(passes, lambda: verdict(tests[1:]), lambda: not decisive)
            return self._quantifier(decisive, element, inner) if inner else self.condition(element)

        def turn(so_far: Truth, item: RuleValue) -> RuleValue:
            with self._turn(generator, item):
                return intrinsics.unless_decided(
                    self, decisive, so_far, lambda: verdict(generator.ifs)
                )

        return intrinsics.fold(self, self.evaluate(generator.iter), not decisive, turn)

    def require(self, test: ast.expr, message: object) -> None:
        """Without an expression for the message, it quotes the test."""
        truth = self.condition(test)
        if truth is True:
            return
        if not isinstance(message, ast.expr):
            message = ast.copy_location(ast.Constant(f"requires {ast.unparse(test)}"), test)
        # The message is computed only on failure if computing it could itself fail.
        with self.inside(Block()) as trial:
            self.evaluate(message)
        is_safe = all(isinstance(op, ValueOp) and op.has_trait(Pure) for op in trial.ops)
        trial.drop_all_references()

        def refuse(condition: Truth) -> None:
            intrinsics.require(self, condition, self.evaluate(message))

        if is_safe:
            refuse(truth)
        else:
            self.branch(truth, lambda: None, lambda: refuse(False))

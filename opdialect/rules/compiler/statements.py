"""Compiles the statements of a rule. Helper functions are inlined, so a region stands alone."""

import ast
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from types import FunctionType
from typing import Any

from opdialect.model import vocabulary
from opdialect.model.errors import counted
from opdialect.rules.compiler import functions, intrinsics
from opdialect.rules.compiler.builder import RuleError, Unusable
from opdialect.rules.compiler.expressions import SYMBOLS, Expressions, outside_subset
from opdialect.rules.compiler.frames import Frame
from opdialect.rules.compiler.intrinsics import Message

_MUTATORS = ("append", "extend", "insert", "pop", "reverse", "sort")

# Hidden variables, with names that Python cannot spell.
_RESULT = "<result>"
_RETURNED = "<returned>"
_LEFT_LOOP = "<left the loop>"


class RuleCompiler(Expressions):
    def inline(
        self, function: FunctionType, variables: dict[str, Any], shared: Iterable[str] = ()
    ) -> Any:
        """The value that a call of `function` returns. `shared` hold lists of the caller's."""
        outer = getattr(self, "frame", None)
        self.frame = Frame(function, {_RESULT: None, _RETURNED: False, **variables})
        self.frame.shared_lists.update(shared)
        self._name_variables()
        try:
            self.run(functions.syntax_of(function).body)
            return self.look_up(_RESULT)
        finally:
            if outer is not None:
                self.frame = outer

    def run(self, statements: Iterable[ast.stmt]) -> None:
        """Compiles up to the end, or to the first `return`, `break` or `continue`.

        What follows an `if` that may jump moves into its branches, so no jump is left in the IR.
        """
        pending = deque(statements)
        while pending:
            node = pending.popleft()
            with self.at(node):
                if isinstance(node, ast.If) and (refusal := self._refusal(node.orelse)):
                    # What the other branch assigns then holds for all that follows.
                    self.require(node.test, *refusal)
                    pending.extendleft(reversed(node.body))
                elif isinstance(node, ast.If):
                    self._if(self.condition(node.test), node.body, node.orelse, pending)
                elif isinstance(node, ast.For) and not node.orelse:
                    self._for(node, pending)
                elif isinstance(node, ast.Return | ast.Break | ast.Continue):
                    self._jump(node)
                    return
                else:
                    self._simple(node)

    def _refusal(self, statements: Sequence[ast.stmt]) -> tuple[ast.expr | None] | None:
        """The message, if they are just `require(False, message)` or `assert False, message`."""
        match statements:
            case [ast.Assert(test=ast.Constant(value=False), msg=message)]:
                return (message,)
            case [ast.Expr(ast.Call(callee, [ast.Constant(value=False), message], []))]:
                if ast.unparse(callee).rpartition(".")[2] == "require":
                    return (message,) if self.evaluate(callee) is vocabulary.require else None
        return None

    def _jump(self, node: ast.stmt) -> None:
        variables = self.frame.variables
        if isinstance(node, ast.Return):
            variables[_RESULT] = self.evaluate(node.value)
            variables[_RETURNED] = True
        if _LEFT_LOOP in variables and not isinstance(node, ast.Continue):
            variables[_LEFT_LOOP] = True

    def _if(
        self,
        condition: Any,
        then: Sequence[ast.stmt],
        otherwise: Sequence[ast.stmt],
        pending: deque[ast.stmt],
    ) -> None:
        if isinstance(condition, bool):
            pending.extendleft(reversed(then if condition else otherwise))
            return
        jumps = any(_jumps([*then, *otherwise]))
        rest = [pending.popleft() for _ in range(len(pending) if jumps else 0)]
        frame = self.frame
        before, own_before, own_after = frame.variables, frame.own_lists, []

        def path(statements: Sequence[ast.stmt]) -> dict[str, Any]:
            frame.variables, frame.own_lists = dict(before), set(own_before)
            self.run([*statements, *rest])
            own_after.append(frame.own_lists)
            if jumps and _LEFT_LOOP not in before:
                return {_RESULT: frame.variables[_RESULT]}
            return frame.variables

        frame.variables = self.branch(condition, lambda: path(then), lambda: path(otherwise))
        frame.own_lists = own_after[0] & own_after[1]
        self._name_variables()

    def _name_variables(self) -> None:
        """For values that no assignment gave: parameters, and the results of branches and loops."""
        for variable, value in self.frame.variables.items():
            self.name(value, variable)

    def _for(self, node: ast.For, pending: deque[ast.stmt]) -> None:
        frame = self.frame
        items = self.iterable(self.evaluate(node.iter))
        assigned = dict.fromkeys(_assigned(node))
        if isinstance(node.iter, ast.Name) and node.iter.id in _mutated(node):
            raise RuleError(f"a loop cannot change '{node.iter.id}', which it runs over")
        returns = any(isinstance(inner, ast.Return) for inner in ast.walk(node))
        if frame.lists_in(node.iter):
            frame.inner_lists.update(_bare_names(node.target))
        leaves = returns or any(isinstance(jump, ast.Break) for jump in _jumps(node.body))
        enclosing = frame.variables.get(_LEFT_LOOP)
        frame.variables[_LEFT_LOOP] = False

        def turn(item: Any) -> None:
            binding = ast.copy_location(_Bind(node.target, item), node)
            body: deque[ast.stmt] = deque()
            self._if(frame.variables[_LEFT_LOOP], [], [binding, *node.body], body)
            self.run(body)

        if isinstance(items, tuple):
            for item in items:
                turn(item)
        else:
            before = frame.variables
            hidden = [_LEFT_LOOP] if leaves else []
            if returns:
                hidden += [_RESULT, _RETURNED]
            names = hidden + [
                name for name in assigned if not isinstance(before.get(name, _UNSET), Unusable)
            ]

            def body(index: Any, carried: Sequence[Any]) -> list[Any]:
                frame.variables = before | dict(zip(names, carried, strict=True))
                self._name_variables()
                turn(items.item(index))
                return [self.look_up(name) for name in names]

            results = self.loop(items.length, [before[name] for name in names], body)
            lost = {name: Unusable(f"'{name}' is assigned only inside a loop") for name in assigned}
            frame.variables = before | lost | dict(zip(names, results, strict=True))
            self._name_variables()
        del frame.variables[_LEFT_LOOP]
        if enclosing is not None:
            frame.variables[_LEFT_LOOP] = enclosing
        if returns:
            result = ast.copy_location(ast.Name(_RESULT), node)
            leave = ast.copy_location(ast.Return(result), node)
            self._if(frame.variables[_RETURNED], [leave], [], pending)

    def _simple(self, node: ast.stmt) -> None:
        match node:
            case ast.Pass() | ast.Expr(value=ast.Constant()) | ast.AnnAssign(value=None):
                pass
            case ast.Assert():
                self.require(node.test, node.msg)
            case ast.Raise():
                raise RuleError("a rule cannot use 'raise'; write require(condition, message)")
            case _Bind():
                self.assign(node.target, node.item)
            case ast.Expr(
                value=ast.Call(func=ast.Attribute(value=ast.Name() as name) as method)
            ) if method.attr in _MUTATORS:
                assert isinstance(node.value, ast.Call)
                self._mutate(name, method.attr, node.value)
            case ast.Expr():
                self.evaluate(node.value)
            case ast.Assign([target], ast.Call(ast.Attribute(ast.Name() as name, "pop")) as call):
                index = self.evaluate(call.args[0]) if call.args else -1
                popped = self.item(self._changeable(name), index)
                self._mutate(name, "pop", call)
                self.assign(target, popped)
                self._track_lists([target], call)
            case ast.Assign(value=source) | ast.AnnAssign(value=ast.expr() as source):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                value = self.evaluate(source)
                for target in targets:
                    self.assign(target, value)
                self._track_lists(targets, source)
                self._track_escapes(targets, source, value)
            case ast.AugAssign() if type(node.op) in SYMBOLS:
                if isinstance(node.target, ast.Name) and node.target.id in self.frame.shared_lists:
                    self._changeable(node.target)
                old, change = self.evaluate(node.target), self.evaluate(node.value)
                self.check_rebinding(old)
                self._check_extension(node)
                self.assign(node.target, self.binary(old, SYMBOLS[type(node.op)], change))
            case ast.Delete(targets=[ast.Subscript(value=ast.Name() as name, slice=index)]):
                remaining = self._without(self._changeable(name), self.evaluate(index))
                self.frame.variables[name.id] = remaining
            case _:
                raise outside_subset(node)

    def check_rebinding(self, old: Any) -> None:
        """`+=` and its kin only rebind their target, which must then be what Python would do."""

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name():
                self.frame.variables[target.id] = value
                self.name(value, target.id)
            case ast.Tuple() | ast.List():
                for inner, part in zip(target.elts, self._unpack(target.elts, value), strict=True):
                    self.assign(inner.value if isinstance(inner, ast.Starred) else inner, part)
            case ast.Subscript(value=ast.Name() as name) if not isinstance(target.slice, ast.Slice):
                index = self.evaluate(target.slice)
                self.frame.variables[name.id] = self.with_item(self._changeable(name), index, value)
            case ast.Subscript(value=ast.Name() as name, slice=ast.Slice(step=None) as bounds):
                items = self._changeable(name)
                head = self.slice(items, None, self.evaluate(bounds.lower) if bounds.lower else 0)
                cut = self.slice(items, self.length(head), self.evaluate(bounds.upper))
                tail = self.slice(
                    items, self.binary(self.length(head), "+", self.length(cut)), None
                )
                changed = self.binary(self.binary(head, "+", value), "+", tail)
                self.frame.variables[name.id] = changed
            case _:
                raise outside_subset(target)

    def _unpack(self, targets: Sequence[ast.expr], items: Any) -> list[Any]:
        stars = [at for at, target in enumerate(targets) if isinstance(target, ast.Starred)]
        needed = len(targets) - len(stars)
        length = self.length(items)
        fits = self.compare(length, ">=" if stars else "==", needed)
        expected = f"expected {'at least ' if stars else ''}{counted(needed, 'element')}"
        if fits is False:
            raise RuleError(f"{expected}, got {length}")
        if fits is not True:
            intrinsics.require(self, fits, Message([f"{expected}, got ", items]))
        before = stars[0] if stars else needed
        after = needed - before
        middle = [self.slice(items, before, -after or None)] if stars else []
        head = [self.item(items, at) for at in range(before)]
        tail = [self.item(items, at) for at in range(-after, 0)]
        return [*head, *middle, *tail]

    def _track_lists(self, targets: Sequence[ast.expr], source: ast.expr) -> None:
        """Lists are values in the IR, so only one that no other name shares may be changed."""
        match targets, source:
            case [ast.Tuple(elts=parts)], ast.Tuple(elts=values) if len(parts) == len(values):
                for part, value in zip(parts, values, strict=True):
                    self._track_lists([part], value)
                return
        frame = self.frame
        names = {name for target in targets for name in _bare_names(target)}
        sources = set(_bare_names(source))
        shared = sources & (frame.own_lists | frame.shared_lists)
        frame.own_lists -= names | shared
        frame.shared_lists -= names
        frame.inner_lists -= names
        if shared or len(targets) > 1:
            if shared or isinstance(source, ast.List):
                frame.shared_lists |= shared | names
        elif (not sources or isinstance(source, ast.List)) and _makes_list(source):
            frame.own_lists |= names

    def _track_escapes(self, targets: Sequence[ast.expr], source: ast.expr, value: Any) -> None:
        """A list also gets a second name through a helper that returns it, or as an element."""
        frame = self.frame
        names = {name for target in targets for name in _bare_names(target)}
        match source:
            case ast.Subscript(value=items, slice=index) if not isinstance(index, ast.Slice):
                if frame.lists_in(items):
                    frame.inner_lists |= names
            case ast.Call():
                parts = (value, *value) if isinstance(value, tuple) else (value,)
                for name, items in frame.lists_in(source).items():
                    if name not in names and any(items is part for part in parts):
                        self._share({name} | (names if items is value else set()))
            case ast.ListComp(elt=ast.Name() as element):
                self._share(set(frame.lists_in(element)))

    def _share(self, names: set[str]) -> None:
        self.frame.own_lists -= names
        self.frame.shared_lists |= names

    def _check_extension(self, node: ast.AugAssign) -> None:
        """`+= [...]` changes a list in place, and so also the list that holds it."""
        target = node.target
        is_inner = isinstance(target, ast.Subscript) and not isinstance(target.slice, ast.Slice)
        is_inner = is_inner or (
            isinstance(target, ast.Name) and target.id in self.frame.inner_lists
        )
        if is_inner and _makes_list(node.value):
            name = ast.unparse(target)
            raise RuleError(f"'{name}' is a list inside a list; write {name} = {name} + [...]")

    def _changeable(self, name: ast.Name) -> Any:
        if name.id not in self.frame.own_lists:
            raise RuleError(f"'{name.id}' is a tuple or is shared; change a copy, list({name.id})")
        return self.look_up(name.id)

    def _without(self, items: Any, index: Any) -> Any:
        self.item(items, index)
        tail = self.slice(self.slice(items, index, None), 1, None)
        return self.binary(self.slice(items, None, index), "+", tail)

    def _mutate(self, name: ast.Name, method: str, call: ast.Call) -> None:
        items = self._changeable(name)
        match method, [*map(self.evaluate, call.args), *call.keywords]:
            case "append", [item] if not call.keywords:
                items = self.binary(items, "+", (item,))
                self._share(self.frame.own_lists.intersection(_bare_names(call.args[0])))
            case "extend", [more] if not call.keywords:
                items = self.binary(items, "+", more)
            case "insert", [index, item] if not call.keywords:
                head = self.binary(self.slice(items, None, index), "+", (item,))
                items = self.binary(head, "+", self.slice(items, index, None))
            case "pop", [] | [_] as index if not call.keywords:
                items = self._without(items, index[0] if index else -1)
            case "reverse" | "sort", []:
                items = intrinsics.INTRINSICS[sorted if method == "sort" else reversed](self, items)
            case _:
                raise outside_subset(call)
        self.frame.variables[name.id] = items


_UNSET = Unusable("")


class _Bind(ast.stmt):
    """Gives a loop's variable its value for one turn."""

    def __init__(self, target: ast.expr, item: Any) -> None:
        self.target = target
        self.item = item


def _jumps(statements: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that would jump out of `statements`."""
    for node in statements:
        if isinstance(node, ast.Return | ast.Break | ast.Continue):
            yield node
        elif isinstance(node, ast.If):
            yield from _jumps(node.body + node.orelse)
        elif isinstance(node, ast.For):
            yield from (jump for jump in _jumps(node.body) if isinstance(jump, ast.Return))


def _mutated(loop: ast.For) -> Iterator[str]:
    for node in ast.walk(loop):
        match node:
            case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store() | ast.Del()):
                yield name
            case ast.Attribute(value=ast.Name(id=name)) if node.attr in _MUTATORS:
                yield name


def _assigned(loop: ast.For) -> Iterator[str]:
    yield from _mutated(loop)
    for node in ast.walk(loop):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


def _bare_names(node: ast.expr) -> Iterator[str]:
    """The variables whose very objects `node` may hold or be."""
    match node:
        case ast.Name():
            yield node.id
        case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.BoolOp(values=parts):
            yield from (name for part in parts for name in _bare_names(part))
        case ast.IfExp():
            yield from (*_bare_names(node.body), *_bare_names(node.orelse))


def _makes_list(node: ast.expr) -> bool:
    """Whether `node` is a new list, as opposed to a tuple or to someone else's list."""
    match node:
        case ast.List() | ast.ListComp() | ast.Call(func=ast.Name(id="list" | "sorted")):
            return True
        case ast.Call(func=ast.Attribute(attr="copy")):
            return True
        case ast.BinOp():
            return _makes_list(node.left) or _makes_list(node.right)
        case ast.IfExp():
            return _makes_list(node.body) and _makes_list(node.orelse)
        case ast.Subscript(slice=ast.Slice()):
            return _makes_list(node.value)
    return False

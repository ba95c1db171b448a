"""Compiles the statements of a rule. Helper functions are inlined, so a region stands alone."""

import ast
from collections import deque
from collections.abc import Iterable, Sequence
from types import FunctionType
from typing import Any

from opdialect.model import vocabulary
from opdialect.model.errors import counted
from opdialect.rules.compiler import functions, intrinsics
from opdialect.rules.compiler.builder import Int, RuleError, RuleValue, Truth, Unusable
from opdialect.rules.compiler.expressions import SYMBOLS, Expressions, outside_subset
from opdialect.rules.compiler.frames import Frame
from opdialect.rules.compiler.intrinsics import Message
from opdialect.rules.compiler.jumps import (
    JUMPS,
    assigned_in,
    jumps_in,
    mutated_in,
    with_jumps_hoisted,
)
from opdialect.rules.compiler.list_sharing import MUTATORS, ListSharing, bare_names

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
        variables = {_RESULT: None, _RETURNED: False, **variables}
        self.frame = Frame(function, variables, ListSharing(sharers=set(shared)))
        self._name_variables()
        try:
            self.run(functions.syntax_of(function).body)
            return self.frame.look_up(_RESULT)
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
                    self.require(node.test, refusal.msg)
                    pending.extendleft(reversed(node.body))
                elif isinstance(node, ast.If) and (hoisted := with_jumps_hoisted(node, pending)):
                    pending.extendleft(reversed(hoisted))
                elif isinstance(node, ast.If):
                    self._if(self.condition(node.test), node.body, node.orelse, pending)
                elif isinstance(node, ast.For) and not node.orelse:
                    self._for(node, pending)
                elif isinstance(node, JUMPS):
                    self._jump(node)
                    return
                else:
                    self._simple(node)

    def _refusal(self, statements: Sequence[ast.stmt]) -> ast.Assert | None:
        """If they are just `require(False, message)` or `assert False, message`, the latter."""
        match statements:
            case [ast.Assert(test=ast.Constant(value=False)) as assertion]:
                return assertion
            case [ast.Expr(ast.Call(callee, [ast.Constant(value=False) as test, message], []))]:
                is_named_so = ast.unparse(callee).rpartition(".")[2] == "require"
                if is_named_so and self.evaluate(callee) is vocabulary.require:
                    return ast.Assert(test, message)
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
        condition: Truth,
        then: Sequence[ast.stmt],
        otherwise: Sequence[ast.stmt],
        pending: deque[ast.stmt],
    ) -> None:
        if isinstance(condition, bool):
            pending.extendleft(reversed(then if condition else otherwise))
            return
        jumps = any(jumps_in([*then, *otherwise]))
        rest = [pending.popleft() for _ in range(len(pending) if jumps else 0)]
        frame = self.frame
        before, own_before, own_after = frame.variables, frame.lists.owners, []

        def path(statements: Sequence[ast.stmt]) -> dict[str, Any]:
            frame.variables, frame.lists.owners = dict(before), set(own_before)
            self.run([*statements, *rest])
            own_after.append(frame.lists.owners)
            if jumps and _LEFT_LOOP not in before:
                return {_RESULT: frame.variables[_RESULT]}
            return frame.variables

        frame.variables = self.branch(condition, lambda: path(then), lambda: path(otherwise))
        frame.lists.owners = own_after[0] & own_after[1]
        self._name_variables()

    def _name_variables(self) -> None:
        """For values that no assignment gave: parameters, and the results of branches and loops."""
        for variable, value in self.frame.variables.items():
            self.name(value, variable)

    def _for(self, node: ast.For, pending: deque[ast.stmt]) -> None:
        frame = self.frame
        items = self.iterable(self.evaluate(node.iter))
        assigned = dict.fromkeys(assigned_in(node))
        if isinstance(node.iter, ast.Name) and node.iter.id in mutated_in(node):
            raise RuleError(f"a loop cannot change '{node.iter.id}', which it runs over")
        returns = any(isinstance(inner, ast.Return) for inner in ast.walk(node))
        if frame.lists_in(node.iter):
            frame.lists.elements |= bare_names(node.target)
        leaves = returns or any(isinstance(jump, ast.Break) for jump in jumps_in(node.body))
        enclosing = frame.variables.get(_LEFT_LOOP)
        frame.variables[_LEFT_LOOP] = False

        def turn(item: RuleValue) -> None:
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
            usable = {name for name, value in before.items() if not isinstance(value, Unusable)}
            names = hidden + [name for name in assigned if name in usable]

            def body(index: Int, carried: Sequence[RuleValue]) -> list[RuleValue]:
                frame.variables = before | dict(zip(names, carried, strict=True))
                self._name_variables()
                turn(items.item(index))
                return [self.frame.look_up(name) for name in names]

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
            case ast.Expr(ast.Call(ast.Attribute(ast.Name() as name, method)) as call) if (
                method in MUTATORS
            ):
                self._mutate(name, method, call)
            case ast.Expr():
                self.evaluate(node.value)
            case ast.Assign([target], ast.Call(ast.Attribute(ast.Name() as name, "pop")) as call):
                index = self.evaluate(call.args[0]) if call.args else -1
                popped = self.item(self._changeable(name), index)
                self._mutate(name, "pop", call)
                self.assign(target, popped)
                self.frame.lists.note_assignment([target], call)
            case ast.Assign(value=source) | ast.AnnAssign(value=ast.expr() as source):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                value = self.evaluate(source)
                for target in targets:
                    self.assign(target, value)
                self.frame.lists.note_assignment(targets, source)
                if isinstance(source, ast.Call):
                    self._note_returned_lists(bare_names(*targets), source, value)
            case ast.AugAssign() if type(node.op) in SYMBOLS:
                self.frame.lists.check_extension(node)
                old, change = self.evaluate(node.target), self.evaluate(node.value)
                self.check_rebinding(old)
                self.assign(node.target, self.binary(old, SYMBOLS[type(node.op)], change))
            case ast.Delete(targets=[ast.Subscript(value=ast.Name() as name, slice=index)]):
                remaining = self._without(self._changeable(name), self.evaluate(index))
                self.frame.variables[name.id] = remaining
            case _:
                raise outside_subset(node)

    def check_rebinding(self, old: RuleValue) -> None:
        """`+=` and its kin only rebind their target, which must then be what Python would do."""

    def assign(self, target: ast.expr, value: RuleValue) -> None:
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

    def _unpack(self, targets: Sequence[ast.expr], items: RuleValue) -> list[RuleValue]:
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

    def _note_returned_lists(self, targets: set[str], call: ast.Call, value: RuleValue) -> None:
        """A list also gets a second name through a helper that returns it."""
        returned = (value, *value) if isinstance(value, tuple) else (value,)
        for name, items in self.frame.lists_in(call).items():
            if name not in targets and any(items is part for part in returned):
                self.frame.lists.share({name, *targets} if items is value else {name})

    def _changeable(self, name: ast.Name) -> RuleValue:
        self.frame.lists.check_change(name.id)
        return self.frame.look_up(name.id)

    def _without(self, items: RuleValue, index: RuleValue) -> RuleValue:
        self.item(items, index)
        tail = self.slice(self.slice(items, index, None), 1, None)
        return self.binary(self.slice(items, None, index), "+", tail)

    def _mutate(self, name: ast.Name, method: str, call: ast.Call) -> None:
        items = self._changeable(name)
        if call.keywords:
            raise outside_subset(call)
        match method, [*map(self.evaluate, call.args)]:
            case "append", [item]:
                items = self.binary(items, "+", (item,))
                self.frame.lists.share(self.frame.lists.owners & bare_names(call.args[0]))
            case "extend", [more]:
                items = self.binary(items, "+", more)
            case "insert", [index, item]:
                head = self.binary(self.slice(items, None, index), "+", (item,))
                items = self.binary(head, "+", self.slice(items, index, None))
            case "pop", [] | [_] as index:
                items = self._without(items, index[0] if index else -1)
            case "reverse" | "sort", []:
                items = intrinsics.INTRINSICS[sorted if method == "sort" else reversed](self, items)
            case _:
                raise outside_subset(call)
        self.frame.variables[name.id] = items


class _Bind(ast.stmt):
    """Gives a loop's variable its value for one turn."""

    def __init__(self, target: ast.expr, item: RuleValue) -> None:
        self.target = target
        self.item = item

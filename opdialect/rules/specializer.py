"""Partial evaluation: runs a shape region on what is known, and keeps the rest as a region.

The interpreter says what each value is and whether each check is proved. Operations stay in
their order, so what a kept check teaches is only ever used after that check has run.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import BOOL, FLOAT, ListType, OptionalType
from opdialect.model.errors import OperatorError
from opdialect.rules import partial
from opdialect.rules.analysis import Origins
from opdialect.rules.arithmetic import DIVISIONS
from opdialect.rules.facts import Facts, Truth
from opdialect.rules.interpreter import Interpreter
from opdialect.rules.residual import Residual, Scope, Staged, holds_tensors, is_literal


class _Path:
    """One branch of an `scf.if` whose condition only a run will tell."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.facts: Facts | None = None
        """None if the branch cannot succeed."""
        self.yielded: list[Staged] = []


class Specializer(Interpreter):
    def __init__(self, origins: Origins) -> None:
        super().__init__(origins)
        self.residual = Residual(lambda: self.facts)
        self.is_staging = True
        """False while only interpreting, as inside a loop that is kept whole."""
        self._staged: dict[SSAValue, Staged] = {}
        self._paths: list[_Path] = []

    def specialize(self, block: Block, arguments: Sequence[Staged]) -> list[Staged]:
        """Raises `OperatorError` if no run could succeed."""
        self._staged.update(zip(block.args, arguments, strict=True))
        self.run(block, [argument.value for argument in arguments])
        return self._operands(block.last_op) if block.last_op else []

    def learn_from(self, region: Region, origins: Origins, arguments: Sequence[Any]) -> list[Any]:
        """What another region yields. It is taken to have run, so its checks become facts."""
        outer, self.origins, self.is_staging = self.origins, origins, False
        try:
            return self.run(region.block, arguments)
        finally:
            self.origins, self.is_staging = outer, True

    def interpret(self, op: Operation) -> bool:
        """Sets the values of the results of `op`. Returns whether it must run even if unused."""
        before = self.open_checks
        super().evaluate(op)
        return self.open_checks > before

    def evaluate(self, op: Operation) -> None:
        if not self.is_staging:
            self.interpret(op)
            return
        results = self.stage(op, self._operands(op))
        for result, staged in zip(op.results, results, strict=True):
            self._staged[result], self.values[result] = staged, staged.value

    def _operands(self, op: Operation) -> list[Staged]:
        return [self.residual.current(self._staged[each], each.type) for each in op.operands]

    def stage(self, op: Operation, operands: list[Staged]) -> Sequence[Staged]:
        known = [operand.value for operand in operands]
        match op:
            case scf.IfOp() if isinstance(known[0], bool):
                block = (op.true_region if known[0] else op.false_region).first_block
                return self.specialize(block, ()) if block else ()
            case scf.IfOp():
                return self._branch(op, operands[0])
            case scf.ForOp() if is_literal(tuple(known[:3])) and known[2] > 0:
                carried = operands[3:]
                for index in self.budget.range(known[1], known[0], known[2]):
                    carried = self.specialize(op.body.block, [Staged(index), *carried])
                return carried
            case regions.CollectOp() if isinstance(known[0], int):
                return [self._unrolled(op, known[0])]
            case regions.RequireOp() if known[0] is True:
                return ()
            case values.TensorOp():
                return [Staged(self._keep(op)[0].value, None, tuple(operands))]
        if (forwarded := self._forward(op, operands)) is not None:
            return [forwarded]
        if not op.regions and is_literal(tuple(known)):
            try:
                self.interpret(op)
            except OperatorError:
                return self._keep(op)
            if is_literal(folded := tuple([self.values[result] for result in op.results])):
                return [*map(Staged, folded)]
        return self._keep(op)

    def _forward(self, op: Operation, operands: list[Staged]) -> Staged | None:
        """The result of an operation that only takes apart or puts together what is at hand."""
        known, elements = [operand.value for operand in operands], self.residual.elements
        match op, *known:
            case values.ListOp(), *_:
                return listed(operands)
            case values.SomeOp(), _:
                return operands[0]
            case values.UnwrapOp(), value if partial.is_none(value) is False:
                return operands[0]
            case values.IsNoneOp(), value if not isinstance(value, partial.Maybe):
                return Staged(value is None)
            case values.ShapeOp() | values.DTypeOp(), _ if operands[0].parts:
                shape, dtype = operands[0].parts
                return shape if isinstance(op, values.ShapeOp) else dtype
            case values.LengthOp(), tuple(items):
                return Staged(len(items))
            case values.GetOp(), tuple(items), int(index) if -len(items) <= index < len(items):
                return operands[0].parts[index] if operands[0].parts else Staged(items[index])
            case values.SetOp(), tuple(items), int(index), _ if -len(items) <= index < len(items):
                changed = [*elements(operands[0])]
                changed[index] = operands[2]
                return listed(changed)
            case values.SliceOp(step=step), tuple(), int(start), int(stop):
                return listed(elements(operands[0])[start:stop:step])
            case values.ConcatOp(), tuple(), tuple():
                return listed(self.budget.grown(elements(operands[0]) + elements(operands[1])))
            case arith.SelectOp(), bool(condition), _, _:
                return operands[1 if condition else 2]
        return None

    def _keep(self, op: Operation) -> list[Staged]:
        """Copies `op`. Its operands are taken first, before what it teaches can sharpen them."""
        residual = self.residual
        copies = {
            value: residual.materialize(self._staged[value], value.type)
            for value in free_values(op)
        }
        copy = residual.add(op.clone(copies), keep=True)
        self.is_staging = False
        try:
            must_run = self.interpret(op)
        except OperatorError:
            self._guard(copy)
            raise
        finally:
            self.is_staging = True
        if must_run:
            self._guard(copy)
        else:
            residual.kept.remove(copy)
        return [*map(residual.result, map(self.values.__getitem__, op.results), copy.results)]

    def _guard(self, op: Operation) -> None:
        """`arith` calls a division pure, so its check is spelled out for DCE to leave alone."""
        if not isinstance(op, DIVISIONS):
            return
        residual, is_float = self.residual, op.rhs.type == FLOAT
        zero = residual.constant(0.0 if is_float else 0, op.rhs.type)
        test = arith.CmpfOp(op.rhs, zero, "une") if is_float else arith.CmpiOp(op.rhs, zero, "ne")
        check = regions.RequireOp.of(residual.add(test).results, message="division by zero")
        residual.add(check, keep=True)
        residual.kept.remove(op)

    def _unrolled(self, op: regions.CollectOp, count: int) -> Staged:
        residual, type = self.residual, op.results[0].type
        turns = [self.specialize(op.body.block, [Staged(at)])[0] for at in self.budget.range(count)]
        if not op.flatten:
            return listed(turns)
        if all(isinstance(turn.value, tuple) for turn in turns):
            return listed([element for turn in turns for element in residual.elements(turn)])
        whole = turns[0]
        for turn in turns[1:]:
            sides = (residual.materialize(side, type) for side in (whole, turn))
            joined = residual.emit(values.ConcatOp, *sides)
            whole = residual.result(self._concat(op, whole.value, turn.value), joined)
        return whole

    def on_path(self, truth: Truth, block: Block | None, arguments: Sequence[Any] = ()) -> Any:
        if not self.is_staging:
            return super().on_path(truth, block, arguments)
        paths, path = self._paths, _Path(self.residual.scope.nested())
        with self.residual.inside(path.scope):
            outcome = super().on_path(truth, block, arguments)
        if not isinstance(outcome, OperatorError):
            path.facts = outcome[0]
            if block and block.last_op:
                path.yielded = [self._staged[operand] for operand in block.last_op.operands]
        self._paths = [*paths, path]
        return outcome

    def _branch(self, op: scf.IfOp, condition: Staged) -> Sequence[Staged]:
        test = self.residual.materialize(condition, BOOL)
        self._paths = []
        try:
            self.interpret(op)
        except OperatorError:
            if self.budget.left >= 0:
                self._close(test, [path.scope for path in self._paths], [])
            raise
        paths = self._paths
        if survivors := [path for path in paths if path.facts is not None][1:]:
            return self._merge(op, test, paths[0], survivors[0])
        # The branch that fails stays behind as a check, and the other carries on after it.
        (survivor,) = (path for path in paths if path.facts is not None)
        empty = self.residual.scope.nested()
        self._close(test, [empty if path is survivor else path.scope for path in paths], [])
        self.residual.absorb(survivor.scope)
        return survivor.yielded

    def _merge(self, op: scf.IfOp, test: SSAValue, *paths: _Path) -> list[Staged]:
        residual = self.residual
        leaves: list[tuple[Attribute, Sequence[Staged]]] = []

        def plan(value: Any, type: Attribute, *sides: Staged) -> Callable[[Operation], Staged]:
            """Tensors are yielded one by one, so that a program can hold what is left."""
            if is_literal(value) or sides[0] is sides[1]:
                return lambda _: Staged(value) if is_literal(value) else sides[0]
            if isinstance(type, OptionalType) and not isinstance(value, partial.Maybe):
                type = type.element if holds_tensors(type) else type
            if isinstance(type, ListType) and holds_tensors(type) and isinstance(value, tuple):
                columns = zip(value, *(side.parts or () for side in sides), strict=False)
                if len(parts := [plan(v, type.element, a, b) for v, a, b in columns]) == len(value):
                    return lambda merged: listed([part(merged) for part in parts])
            position = len(leaves)
            leaves.append((type, sides))
            return lambda merged: residual.result(value, merged.results[position])

        joined = [self.values[result] for result in op.results]
        plans = [*map(plan, joined, op.result_types, *(path.yielded for path in paths))]
        shared, yields = self.facts, []
        for side, path in enumerate(paths):
            self.facts = path.facts or shared
            with residual.inside(path.scope):
                yields.append([residual.materialize(sides[side], type) for type, sides in leaves])
        self.facts = shared
        merged = self._close(test, [path.scope for path in paths], yields)
        return [rebuild(merged) for rebuild in plans]

    def _close(
        self, test: SSAValue, scopes: Sequence[Scope], yields: Sequence[Sequence[SSAValue]]
    ) -> Operation:
        for scope, yielded in zip(scopes, yields or [(), ()], strict=True):
            scope.block.add_op(scf.YieldOp(*yielded))
        types = [value.type for value in yields[0]] if yields else []
        then, otherwise = (Region(scope.block) for scope in scopes)
        return self.residual.add(scf.IfOp(test, types, then, otherwise))


def listed(elements: Sequence[Staged]) -> Staged:
    return Staged(tuple([element.value for element in elements]), None, tuple(elements))


def free_values(op: Operation) -> Iterator[SSAValue]:
    """The values from outside `op` that it, or anything inside it, uses."""
    if not op.regions:
        return iter(op.operands)
    used = (operand for inner in op.walk() for operand in inner.operands)
    return (operand for operand in used if not op.is_ancestor(operand.owner))

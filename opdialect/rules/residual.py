"""Builds what is left of a shape region once its known part has been computed."""

from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.types import INT, SHAPE, STRING, TENSOR, ListType, OptionalType
from opdialect.model.limits import RULE_OPERATIONS
from opdialect.model.vocabulary import Tensor
from opdialect.rules import partial
from opdialect.rules.constants import constant_op
from opdialect.rules.facts import Facts


class CannotSpecialize(Exception):
    """The call may well be valid, but no fixed list of operations stands for it."""


class Staged(NamedTuple):
    """A value of the region: what is known of it now, and how a run would get it."""

    value: Any
    make: Callable[[], SSAValue] | None = None
    """Absent if the value is known, or is best put together from its parts."""
    parts: "tuple[Staged, ...] | None" = None
    """A list's elements, or a tensor's shape and dtype."""


@dataclass
class Scope:
    """A block under construction, with what can be reused in it."""

    block: Block
    emitted: ChainMap[Any, SSAValue] = field(default_factory=ChainMap[Any, SSAValue])
    by_value: ChainMap[Any, Staged] = field(default_factory=ChainMap[Any, Staged])
    """Values that the interpreter finds equal are computed once, however they were reached."""

    def nested(self) -> "Scope":
        return Scope(Block(), self.emitted.new_child(), self.by_value.new_child())


def holds_tensors(type: Attribute) -> bool:
    return (
        holds_tensors(type.element) if isinstance(type, ListType | OptionalType) else type == TENSOR
    )


def is_literal(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(is_literal, value))
    return value is None or isinstance(value, int | float | str)


class Residual:
    def __init__(self, facts: Callable[[], Facts]) -> None:
        self.scope = Scope(Block())
        self.kept: set[Operation] = set()
        """The operations that must run even if nothing uses them: above all, open checks."""
        self._facts = facts
        self._room = RULE_OPERATIONS

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outer

    def absorb(self, scope: Scope) -> None:
        """Takes over the operations of a nested scope that turned out always to run."""
        Rewriter.inline_block(scope.block, InsertPoint.at_end(self.scope.block))
        self.scope.emitted.update(scope.emitted.maps[0])
        self.scope.by_value.update(scope.by_value.maps[0])

    def add(self, op: Operation, keep: bool = False) -> Operation:
        self._room -= 1
        if self._room < 0:
            raise CannotSpecialize(f"the rule unrolls past {RULE_OPERATIONS:,} operations")
        self.scope.block.add_op(op)
        if keep:
            self.kept.add(op)
        return op

    def _once(self, key: object, make: Callable[[], Operation]) -> SSAValue:
        if (known := self.scope.emitted.get(key)) is None:
            known = self.scope.emitted[key] = self.add(make()).results[0]
        return known

    def emit(
        self, cls: type[values.ValueOp], *inputs: SSAValue, type: Attribute | None = None
    ) -> SSAValue:
        return self._once((cls, inputs, type), lambda: cls.on(*inputs, type=type))

    def constant(self, value: Any, type: Attribute) -> SSAValue:
        return self._once((repr(value), type), lambda: constant_op(value, type))

    def argument(self, value: Any, type: Attribute) -> Staged:
        """Adds an argument to the region. `finish` says which of them turn out to be needed."""
        block = self.scope.block
        return self.result(value, block.insert_arg(type, len(block.args)))

    def result(self, value: Any, computed: SSAValue) -> Staged:
        return self.adopt(value, computed.type, lambda: computed)

    def adopt(self, value: Any, type: Attribute, make: Callable[[], SSAValue]) -> Staged:
        value = partial.resolve(value, self._facts())
        if is_literal(value):
            return Staged(value)
        if isinstance(type, OptionalType) and not isinstance(value, partial.Maybe):
            return self.adopt(value, type.element, lambda: self.emit(values.UnwrapOp, make()))
        if isinstance(value, Tensor):
            shape = self.adopt(value.shape, SHAPE, lambda: self.emit(values.ShapeOp, make()))
            dtype = self.adopt(value.dtype, STRING, lambda: self.emit(values.DTypeOp, make()))
            return Staged(value, make, (shape, dtype))
        key = None if holds_tensors(type) else (value, type)
        if key is not None and (earlier := self.scope.by_value.get(key)) is not None:
            return earlier
        staged = Staged(value, make)
        if isinstance(value, tuple) and isinstance(type, ListType):
            known_before = len(self.scope.by_value.maps[0])
            parts = self._elements(value, type, make)
            is_new = key is None or len(self.scope.by_value.maps[0]) > known_before
            staged = Staged(value, make if is_new else None, parts)
        if key is not None:
            self.scope.by_value[key] = staged
        return staged

    def _elements(
        self, items: tuple[Any, ...], type: ListType, make: Callable[[], SSAValue]
    ) -> tuple[Staged, ...]:
        def element(index: int) -> Callable[[], SSAValue]:
            return lambda: self.emit(values.GetOp, make(), self.constant(index, INT))

        return tuple([self.adopt(item, type.element, element(at)) for at, item in enumerate(items)])

    def current(self, staged: Staged, type: Attribute) -> Staged:
        """`staged` in the light of what has been learnt since, such as a list's length."""
        value = partial.resolve(staged.value, self._facts())
        if value is staged.value:
            return staged
        if isinstance(staged.value, partial.Maybe | partial.Unsized) and (make := staged.make):
            is_optional = isinstance(staged.value, partial.Maybe)
            if isinstance(type, OptionalType) and not is_optional:
                type = type.element
            return self.adopt(value, type, make)
        return staged._replace(value=value)

    def elements(self, items: Staged) -> tuple[Staged, ...]:
        """Of a list whose length is known."""
        return tuple(map(Staged, items.value)) if items.parts is None else items.parts

    def materialize(self, staged: Staged, type: Attribute) -> SSAValue:
        """`staged` as an SSA value of `type`, in the current scope."""
        value = partial.resolve_all(staged.value, self._facts())
        if is_literal(value):
            return self.constant(value, type)
        if isinstance(type, OptionalType) and not isinstance(staged.value, partial.Maybe):
            return self.emit(values.SomeOp, self.materialize(staged, type.element))
        if not holds_tensors(type) and (earlier := self.scope.by_value.get((value, type))):
            staged = earlier
        if staged.make is not None:
            return staged.make()
        assert staged.parts is not None
        if isinstance(type, ListType):
            elements = [self.materialize(part, type.element) for part in staged.parts]
            return self.emit(values.ListOp, *elements, type=type)
        return self.emit(values.TensorOp, *map(self.materialize, staged.parts, (SHAPE, STRING)))

    def finish(self, results: Sequence[SSAValue]) -> Region:
        """The region that yields `results`, without what neither they nor a kept operation need."""
        self.add(regions.YieldOp.of(results))
        self.prune(self.scope.block)
        return Region(self.scope.block)

    def prune(self, block: Block) -> bool:
        """Erases what nothing needs. Returns whether anything in `block` must run."""
        must_run = False
        for op in [*block.ops][-2::-1]:
            is_kept = op in self.kept
            if isinstance(op, scf.IfOp):
                op = without_unused_results(op)
                is_kept = sum(self.prune(region.block) for region in op.regions) > 0
            if is_kept:
                self.kept.add(op)
                must_run = True
            elif not any(result.first_use for result in op.results):
                Rewriter.erase_op(op)
        return must_run


def without_unused_results(op: scf.IfOp) -> scf.IfOp:
    used = [result for result in op.results if result.first_use]
    if len(used) == len(op.results):
        return op
    branches = [op.detach_region(region) for region in op.regions]
    for end in (branch.block.ops.last for branch in branches):
        assert end is not None
        end.operands = [end.operands[result.index] for result in used]
    slim = scf.IfOp(op.cond, [result.type for result in used], branches[0], branches[1])
    kept = dict(zip(used, slim.results, strict=True))
    Rewriter.replace_op(op, slim, [kept.get(result) for result in op.results])
    return slim

"""Compiles a Python function to an operator's body, and makes a body keep to its definition."""

from collections.abc import Mapping, Sequence
from functools import partial
from types import FunctionType

from xdsl.dialects import scf
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from opdialect.dialects.opdef.regions import body_signature
from opdialect.dialects.shapecalc.types import TENSOR
from opdialect.model.definition import Definition, Result
from opdialect.model.errors import counted
from opdialect.rules.callees import OperatorCallee
from opdialect.rules.compiler import functions
from opdialect.rules.compiler.builder import RuleError, RuleValue
from opdialect.rules.compiler.members import Members
from opdialect.rules.compiler.rules import named_arguments, parameters_of, refuse_misfits
from opdialect.rules.compiler.tensors import TensorCompiler
from opdialect.rules.writes import Definitions, memory_of, written_operand


def compile_body(
    function: FunctionType,
    definition: Definition,
    applied: dict[str, OperatorCallee],
    constants: Mapping[str, RuleValue] = {},
) -> Region:
    """`applied` gets the operators that the body calls, by their names in the IR."""
    takes, yields = body_signature(definition)
    compiler = TensorCompiler(takes, applied)
    available = named_arguments(definition, compiler.entry.args)
    returned = compiler.inline(function, parameters_of(function, {**available, **constants}))
    with compiler.at(functions.syntax_of(function)):
        results = _results(compiler, definition, returned)
        region = compiler.finish([*map(compiler.value, results, yields)])
    refuse_misfits(region, computes_tensors=True)
    return region


def _results(
    compiler: TensorCompiler, definition: Definition, returned: RuleValue
) -> Sequence[RuleValue]:
    count = len(definition.results)
    if returned is None and count and not all(each.optional for each in definition.results):
        raise RuleError(f"the body of '{definition.name}' must return its result")
    if count == 1:
        return (returned,)
    if not isinstance(returned, tuple) and compiler.is_list(returned):
        return [compiler.item(returned, at) for at in range(count)]
    results = () if returned is None else returned
    if not isinstance(results, tuple) or len(results) != count:
        raise RuleError(f"'{definition.name}' has {counted(count, 'result')}")
    return results


def with_declared_aliasing(
    body: Region, definition: Definition, definition_of: Definitions
) -> Region:
    """`body`, or a copy whose results share memory just as `definition` says.

    A result that is to be new is cloned where it would be an argument, a view of one, or another
    result. A result that is to be a written argument is copied into it.
    """
    if not _Aliasing(body, definition, definition_of).mendings:
        return body
    copy = body.clone()
    _Aliasing(copy, definition, definition_of).mend()
    return copy


class _Aliasing:
    def __init__(self, body: Region, definition: Definition, definition_of: Definitions) -> None:
        self._definition_of = definition_of
        self._memory = memory_of(body, definition_of)
        names = (argument.name for argument in definition.arguments)
        self._arguments = dict(zip(names, body.block.args, strict=True))
        self.mendings: list[tuple[Block, int, SSAValue | None]] = []
        """A block, which of its yielded values is wrong, and the argument that it must be."""
        viewed = self._arguments.get(definition.effects.view or "")
        self._taken: set[SSAValue] = {each for each in body.block.args if each is not viewed}
        for at, result in enumerate(definition.results):
            self._visit(body.block, at, result)
            self._taken |= self._memory.get(_yielded(body.block, at), set()) - {viewed}

    def _visit(self, block: Block, at: int, result: Result) -> None:
        value = _yielded(block, at)
        target = self._arguments[result.inplace] if result.inplace else None
        if self._is_same(value, target) if target else self._is_new(value):
            return
        branch = value.owner
        if isinstance(branch, scf.IfOp) and branch.parent is block and value.has_one_use():
            # Mending each side apart spares a copy on the side that needs none.
            for region in branch.regions:
                self._visit(region.block, branch.results.index(value), result)  # pyright: ignore[reportArgumentType]
        else:
            self.mendings.append((block, at, target))

    def _is_new(self, value: SSAValue) -> bool:
        return self._taken.isdisjoint(self._memory.get(value, ()))

    def _is_same(self, value: SSAValue, target: SSAValue) -> bool:
        while value is not target:
            if (earlier := written_operand(value, self._definition_of)) is None:
                return False
            value = earlier
        return True

    def mend(self) -> None:
        for block, at, target in self.mendings:
            end = block.last_op
            assert end is not None
            compiler, value = TensorCompiler((), {}), end.operands[at]
            compiler.location = end.location
            if target is None:
                mended = Members(compiler).map(value, partial(compiler.call, "clone"))
            else:
                mended = _copied_into(compiler, target, value)
            end.operands[at] = compiler.value(mended, value.type)
            Rewriter.inline_block(compiler.entry, InsertPoint.before(end))


def _copied_into(compiler: TensorCompiler, target: RuleValue, source: RuleValue) -> RuleValue:
    if compiler.type_of(target) == TENSOR:
        return compiler.call("inplace_copy", target, compiler.present(source))
    if compiler.is_list(target):
        return compiler.collect(
            compiler.length(target),
            lambda at: _copied_into(compiler, compiler.item(target, at), compiler.item(source, at)),
        )
    assert isinstance(target, SSAValue)
    return Members(compiler).unless_none(target, lambda each: _copied_into(compiler, each, source))


def _yielded(block: Block, at: int) -> SSAValue:
    assert block.last_op is not None
    return block.last_op.operands[at]

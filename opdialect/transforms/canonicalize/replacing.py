"""Replaces a use with equal values, unless the program could tell the difference.

A pattern only says that values are equal. Here it is decided whether writes, shared memory and
the checks of a run stay as they were.
"""

from collections.abc import Iterator, Sequence
from typing import Self

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import Rewriter
from xdsl.traits import IsTerminator, RecursiveMemoryEffect
from xdsl.transforms.dead_code_elimination import result_only_effects

from opdialect.diagnostics import error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.shapecalc.regions import CalcOp, CheckedCastOp
from opdialect.model.built_in import built_in_library
from opdialect.model.limits import FOLLOWED_VIEWS, MATCHED_VALUES
from opdialect.operators.aliasing import Aliases, viewed_operands
from opdialect.operators.analysis.claims import Claims, cast_claim
from opdialect.operators.effects import has_undeclared_effects
from opdialect.operators.functor_calls import FunctorRegistry
from opdialect.operators.operations import is_tensor, is_tensor_cast, program_operations
from opdialect.operators.operator import direct_schema
from opdialect.operators.tensor_types import spec_of
from opdialect.transforms.programs import cast_op


class Replacer:
    def __init__(self, rewriter: PatternRewriter, op: Operation) -> None:
        root = op.get_toplevel_object()
        root = root if isinstance(root, Operation) else op
        aliases = Aliases(root, direct_schema, also_written=[*given_to_unknown_code(root)])
        functors = (
            FunctorRegistry.of(None, root) if isinstance(root, ModuleOp) else FunctorRegistry()
        )
        self._claims = Claims(direct_schema, functors)
        self._rewriter = rewriter
        self._pinned = {*aliases.changing, *aliases.deciding_views}
        """The tensors that must stay in the memory, and the layout, that they have."""
        self._escaping = {*aliases.escaping}
        rewriter.operation_replacement_handler.append(self._note_replacement)

    @classmethod
    def of(cls, rewriter: PatternRewriter, op: Operation) -> Self:
        """xDSL keeps no analyses, but it makes one rewriter for each sweep over the program."""
        if "replacer" not in vars(rewriter):
            vars(rewriter)["replacer"] = cls(rewriter, op)
        return vars(rewriter)["replacer"]

    def replace(self, use: Operation, values: Sequence[SSAValue], same_view: bool) -> bool:
        """`values` may be results of operations that are in no block yet."""
        new_ops, inputs = _new_operations(values)
        is_allowed = (
            not any(value.owner is use for value in inputs)
            and (same_view or not self._meets_a_write(use, inputs))
            and not _loses_a_claim(self._claims, use, values, inputs)
        )
        shared = [
            not same_view and self._shares_anew(*pair)
            for pair in zip(use.results, values, strict=True)
        ]
        if not is_allowed or (any(shared) and use.name == "ms.clone"):
            _discard(new_ops)
            return False
        results = [
            _with_type_of(old, _cloned(new) if is_shared else new)
            for old, new, is_shared in zip(use.results, values, shared, strict=True)
        ]
        new_ops, _ = _new_operations(results)
        for op in new_ops:
            op.location = use.location
        self._rewriter.replace(use, new_ops, results)
        return True

    def _note_replacement(self, op: Operation, values: Sequence[SSAValue | None]) -> None:
        for old, new in zip(op.results, values, strict=True):
            for known in (self._pinned, self._escaping):
                if new is not None and old in known:
                    known.update(_viewed_tensors(new))

    def _meets_a_write(self, use: Operation, inputs: Sequence[SSAValue]) -> bool:
        """Whether a tensor from `inputs` down to the results of `use` is pinned."""
        if not self._pinned:
            return False
        matched: list[SSAValue] = [*use.results, *inputs]
        for value in matched:
            if value in self._pinned or len(matched) > MATCHED_VALUES + len(use.operands):
                return True
            if isinstance(value, OpResult) and value not in inputs:
                matched += (each for each in value.op.operands if is_tensor(each))
        return False

    def _shares_anew(self, old: SSAValue, new: SSAValue) -> bool:
        """Whether `old` leaves its function, and `new` would bring other memory along."""
        if old not in self._escaping or not is_tensor(old):
            return False
        viewed = _viewed_tensors(new)
        if not set(viewed).isdisjoint(_viewed_tensors(old)):
            return False
        owner = viewed[-1]
        return owner in self._escaping or not _is_new_memory(owner)


def _loses_a_claim(
    claims: Claims, use: Operation, values: Sequence[SSAValue], inputs: Sequence[SSAValue]
) -> bool:
    """Whether a type that a run must check would go, with `use` or with what only it needs."""
    keeps_its_types = use.result_types == tuple([value.type for value in values])
    dying = [use]
    for op in dying:
        if len(dying) > MATCHED_VALUES + len(use.operands):
            return True
        is_vouched_for = op is use and keeps_its_types
        if not is_vouched_for and claims.of(op):
            return True
        for operand in op.operands:
            if isinstance(operand, OpResult) and operand.op.operands and operand not in inputs:
                is_unneeded = all(each.operation in dying for each in operand.uses)
                if is_unneeded and operand.op not in dying:
                    dying.append(operand.op)
    return False


def _viewed_tensors(value: SSAValue) -> list[SSAValue]:
    """`value`, the tensor that it is a view of, and so on, as far as one can tell cheaply."""
    chain = [value]
    while len(chain) < FOLLOWED_VIEWS and isinstance(op := chain[-1].owner, Operation):
        schema = direct_schema(op)
        sources = (
            viewed_operands(schema, op) if schema else op.operands if is_tensor_cast(op) else ()
        )
        if len(sources) != 1:
            break
        chain.append(sources[0])
    return chain


def _is_new_memory(value: SSAValue) -> bool:
    """A folded constant counts, since a function returns a copy of a constant."""
    if not isinstance(op := value.owner, Operation):
        return False
    if (schema := direct_schema(op)) is None:
        return isinstance(op, arith.ConstantOp) and op.parent is None
    return not (schema.definition.effects.view or schema.definition.writes_arguments)


def _new_operations(values: Sequence[SSAValue]) -> tuple[list[Operation], list[SSAValue]]:
    """The operations behind `values` that are in no block yet, each after those that it reads, and
    the values of the program that they start from."""
    ops: dict[Operation, None] = {}
    inputs: list[SSAValue] = []

    def visit(value: SSAValue) -> None:
        if not isinstance(value, OpResult) or value.op.parent is not None:
            inputs.append(value)
        elif value.op not in ops:
            for operand in value.op.operands:
                visit(operand)
            ops[value.op] = None

    for value in values:
        visit(value)
    return [*ops], inputs


def _discard(new_ops: Sequence[Operation]) -> None:
    """With the constants and sizes that `build` has put into the program for them."""
    for op in reversed(new_ops):
        helpers = {each.op for each in op.operands if isinstance(each, OpResult) and each.op.parent}
        op.erase()
        for helper in helpers:
            is_unused = not any(result.first_use for result in helper.results)
            if is_unused and isinstance(helper, arith.ConstantOp | CalcOp):
                Rewriter.erase_op(helper)


def _cloned(value: SSAValue) -> SSAValue:
    clone = built_in_library().schemas["clone"]
    return clone.build([value], result_types=[value.type]).results[0]


def _with_type_of(old: OpResult, new: SSAValue) -> SSAValue:
    if new.type == old.type:
        return new
    specs = [spec_of(value.type) for value in (old, new)]
    dtypes = {spec.dtype for spec in specs if spec} - {None}
    if None in specs or len(dtypes) > 1:
        message = f"a pattern of '{old.op.name}' gives {new.type} in place of {old.type}"
        raise error_at(location_of(old.op), message)
    cast = cast_op(new, old.type)
    if not cast_claim(cast).is_proven():
        cast.erase()
        cast = CheckedCastOp.of([new], [old.type])
    return cast.results[0]


def given_to_unknown_code(root: Operation) -> Iterator[SSAValue]:
    """The tensors of operations that do not declare what they write."""
    operations = [*program_operations(root)]
    functions = (op for op in operations if isinstance(op, func.FuncOp) and op.body.blocks)
    defined = {function.sym_name.data for function in functions}
    for op in operations:
        if (schema := direct_schema(op)) is not None:
            is_unknown = has_undeclared_effects(schema, op)
        elif isinstance(op, func.CallOp):
            is_unknown = op.callee.root_reference.data not in defined
        else:
            is_unknown = not (_only_measures_or_passes_on(op) or result_only_effects(op))
        if is_unknown:
            yield from filter(is_tensor, (*op.operands, *op.results))


def _only_measures_or_passes_on(op: Operation) -> bool:
    if op.dialect_name() in ("shapecalc", "arith") or is_tensor_cast(op):
        return True
    traits = (IsTerminator, RecursiveMemoryEffect)
    return any(op.has_trait(trait, value_if_unregistered=False) for trait in traits)

"""The parts of a program's types that nothing proves, and that a run must therefore check.

Each proof takes the types of an operation's operands as true. They are, once the arguments of the
function and all earlier claims have been checked.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeGuard

from xdsl.ir import Block, Operation, SSAValue

from opdialect.dialects.shapecalc.regions import CheckOp
from opdialect.model.errors import OperatorError
from opdialect.model.spec import TensorSpec
from opdialect.model.vocabulary import Tensor
from opdialect.operators.aliasing import control_flow
from opdialect.operators.analysis.known_values import KnownValues
from opdialect.operators.analysis.size_names import (
    bears_callees_names,
    names_of,
    shared_names,
    without_names,
)
from opdialect.operators.context import SchemaFinder
from opdialect.operators.functor_calls import FunctorRegistry
from opdialect.operators.operations import is_tensor, is_tensor_cast
from opdialect.operators.operator import Schema
from opdialect.operators.partial_values import spec_of_tensor
from opdialect.operators.tensor_types import spec_of
from opdialect.operators.uses import DYNAMIC_ARGS, members_of
from opdialect.rules.analysis import Origins
from opdialect.rules.facts import Facts
from opdialect.rules.interpreter import Interpreter
from opdialect.rules.partial import Unsized
from opdialect.rules.sizes import parse_size

_NOTHING = TensorSpec(None, None)


class Claim(NamedTuple):
    """That `value` is as `declared` says, where only `proven` is certain."""

    value: SSAValue
    declared: TensorSpec
    proven: TensorSpec


class Claims:
    def __init__(self, schema_of: SchemaFinder, functors: FunctorRegistry) -> None:
        """It remembers what it has worked out, so types must not change while it is in use."""
        self._schema_of = schema_of
        self._known = KnownValues(functors)
        self._evaluated: set[Operation] = set()
        self._proven: dict[Hashable, Sequence[TensorSpec]] = {}

    def of(self, op: Operation) -> list[Claim]:
        """What must be checked once `op` has run, or for a terminator before it does.

        A claim that a `shapecalc.check` states belongs to that operation alone.
        """
        if isinstance(op, CheckOp):
            return [Claim(op.operands[0], TensorSpec.trusted(op.shape, op.dtype), _NOTHING)]
        return [
            claim
            for claim in self._statements(op)
            if not implies(claim.proven, claim.declared) and not _is_checked(claim, op)
        ]

    def _statements(self, op: Operation) -> Iterator[Claim]:
        """Each type that `op` declares, proven or not."""
        if (schema := self._schema_of(op)) is not None:
            for result, proven in zip(op.results, self._proven_by_rule(schema, op), strict=True):
                if declared := spec_of(result.type):
                    yield Claim(result, declared, proven)
        elif is_tensor_cast(op):
            yield Claim(op.results[0], _own_spec(op.results[0]), _own_spec(op.operands[0]))
        elif op.name == "func.call":
            yield from _call_statements(op)
        elif op.name in ("scf.yield", "scf.condition"):
            for source, target in control_flow(op):
                if is_tensor(source) and is_tensor(target):
                    yield Claim(source, _own_spec(target), _own_spec(source))
        elif op.name.startswith("arith.") and op.operands:
            for result in filter(is_tensor, op.results):
                declared, shape = _own_spec(result), _own_spec(op.operands[-1]).shape
                yield Claim(result, declared, TensorSpec.trusted(shape, declared.dtype))

    def _proven_by_rule(self, schema: Schema, op: Operation) -> Sequence[TensorSpec]:
        """One spec for each result."""
        if schema.rule is None:
            return [_NOTHING] * len(op.results)
        if DYNAMIC_ARGS in op.attributes:
            self._evaluate(op.operands)
            return self._run_rule(schema, op)
        parts = (*op.operand_types, *op.result_types, *op.attributes.values())
        key = (schema, len(op.results), *op.attributes, *map(id, parts))
        if key not in self._proven:
            self._proven[key] = self._run_rule(schema, op)
        return self._proven[key]

    def _evaluate(self, values: Sequence[SSAValue]) -> None:
        """Works out the scalars among `values`, and first those that they are computed from."""
        pending = [value.owner for value in values]
        while pending:
            op = pending[-1]
            if not self._is_unevaluated(op):
                pending.pop()
            elif inputs := [each.owner for each in op.operands if self._is_unevaluated(each.owner)]:
                pending += inputs
            else:
                self._evaluated.add(op)
                with suppress(OperatorError):  # The run fails there too.
                    self._known.evaluate(op)

    def _is_unevaluated(self, owner: Operation | Block) -> TypeGuard[Operation]:
        if not isinstance(owner, Operation) or owner in self._evaluated:
            return False
        return KnownValues.can_evaluate(type(owner))

    def _run_rule(self, schema: Schema, op: Operation) -> Sequence[TensorSpec]:
        calls, proven = schema.calls, [_NOTHING] * len(op.results)
        try:
            given = calls.argument_values(
                self._known.arguments_of(schema, op), self._known.value_of
            )
            inferred = calls.inference.results(given)
            for entry, found in zip(schema.form.results_of(op), inferred, strict=True):
                for result, tensor in _paired(members_of(entry), found):
                    proven[result.index] = spec = spec_of_tensor(tensor)
                    declared = spec_of(result.type) or _NOTHING
                    if names_of(declared.shape) and not implies(spec, declared):
                        proven[result.index] = _respelled(spec, declared, _facts(schema, given))
        except OperatorError:
            pass  # No run gets past this use.
        return proven


def _paired(results: Sequence[Any], found: Any) -> list[tuple[Any, Tensor]]:
    """The results for one of an operator's ports, each with what the rule gives for it."""
    if isinstance(found, Unsized):
        found = tuple(map(found.item, range(len(results))))
    pairs = zip(results, found if isinstance(found, tuple) else (found,), strict=False)
    return [(result, tensor) for result, tensor in pairs if isinstance(tensor, Tensor)]


def _facts(schema: Schema, given: Sequence[Any]) -> Facts:
    """What holds once the rule has accepted the arguments, such as that two sizes are equal."""
    assert schema.rule is not None
    names = [argument.name for argument in schema.definition.arguments]
    interpreter = Interpreter(Origins(schema.rule, names))
    interpreter.run(schema.rule.block, schema.calls.inference.prepare(given))
    return interpreter.facts


def _respelled(proven: TensorSpec, declared: TensorSpec, facts: Facts) -> TensorSpec:
    """`proven`, with each size that `facts` make equal to the declared one spelt as that is."""
    if proven.shape is None or declared.shape is None or len(proven.shape) != len(declared.shape):
        return proven
    sizes = zip(proven.shape, declared.shape, strict=True)
    shape = [wanted if _are_equal(size, wanted, facts) else size for size, wanted in sizes]
    return TensorSpec.trusted(tuple(shape), proven.dtype)


def _are_equal(first: int | str | None, second: int | str | None, facts: Facts) -> bool:
    if first is None or second is None:
        return False
    left, right = (parse_size(size) if isinstance(size, str) else size for size in (first, second))
    return left == right or facts.simplify(left - right) == 0


def implies(proven: TensorSpec, declared: TensorSpec) -> bool:
    if declared.dtype not in (None, proven.dtype):
        return False
    if declared.shape in (None, proven.shape):
        return True
    if proven.shape is None or len(proven.shape) != len(declared.shape):
        return False
    sizes = zip(proven.shape, declared.shape, strict=True)
    return all(wanted is None or _are_equal(size, wanted, Facts()) for size, wanted in sizes)


def _own_spec(value: SSAValue) -> TensorSpec:
    """What the type of `value` says in the terms of its own function."""
    spec = spec_of(value.type) or _NOTHING
    if bears_callees_names(value):
        return TensorSpec.trusted(without_names(spec.shape, names_of(spec.shape)), spec.dtype)
    return spec


def _call_statements(call: Operation) -> Iterator[Claim]:
    """The callee checks its results itself, but only under its own meaning of the names."""
    parameters = [(spec_of(type) or _NOTHING).shape for type in call.operand_types]
    shared = shared_names(parameters, [_own_spec(operand).shape for operand in call.operands])
    for result in filter(is_tensor, call.results):
        declared = _own_spec(result)
        shape = without_names(declared.shape, names_of(declared.shape) - shared)
        yield Claim(result, declared, TensorSpec.trusted(shape, declared.dtype))


def _is_checked(claim: Claim, op: Operation) -> bool:
    users = (use.operation for use in claim.value.uses)
    checks = (user for user in users if isinstance(user, CheckOp) and user.parent is op.parent)
    return any(
        implies(TensorSpec.trusted(check.shape, check.dtype), claim.declared) for check in checks
    )


def other_formulas(claim: Claim, names: set[str]) -> Iterator[tuple[int, str, str]]:
    """Each axis whose declared size is made of `names`, but is proven to be another formula.

    With the axis come the declared size and the proven one.
    """
    sizes = zip(claim.declared.shape or (), claim.proven.shape or (), strict=False)
    for axis, (declared, proven) in enumerate(sizes):
        if not (isinstance(declared, str) and isinstance(proven, str)):
            continue
        if names_of((declared,)) <= names and not _are_equal(declared, proven, Facts()):
            yield axis, declared, proven

"""Proves that a stub would hand a call to its kernel unchanged, but for converting constants."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from xdsl.dialects import arith
from xdsl.ir import Attribute, Operation, SSAValue

from opdialect.dialects import pyboost
from opdialect.dialects.pyboost.argument_steps import argument_steps
from opdialect.dialects.pyboost.direct import direct_attribute
from opdialect.dialects.shapecalc import values
from opdialect.dialects.shapecalc.bridges import FromTensorOp, ToTensorOp
from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.model.definition import Argument, Value
from opdialect.model.dtypes import DTYPES
from opdialect.model.errors import OperatorError
from opdialect.model.kinds import Kind
from opdialect.model.sizes import Size
from opdialect.model.vocabulary import Tensor
from opdialect.operators.analysis.claims import implies
from opdialect.operators.analysis.size_names import shape_of
from opdialect.operators.contents import sizes_in
from opdialect.operators.operations import is_tensor, top_level
from opdialect.operators.operator import Schema
from opdialect.operators.partial_values import spec_of_tensor
from opdialect.operators.tensor_types import spec_of
from opdialect.operators.uses import DYNAMIC_ARGS, members_of
from opdialect.rules.facts import compare
from opdialect.rules.partial import is_known, resolve_all
from opdialect.rules.residual import CannotSpecialize, is_literal
from opdialect.transforms.programs import Program
from opdialect.transforms.specialize_stubs.conditions import OpenChecks

_CONSTANTS = arith.ConstantOp | values.ConstantOp


class Proof(NamedTuple):
    mark: Attribute
    conditions: Sequence[str]
    """What is left of the stub's checks."""
    names: set[str]
    """The names of sizes on which it relies."""


class CallProver:
    def __init__(self, program: Program) -> None:
        self._program = program
        stubs = (op for op in top_level(program.module) if isinstance(op, pyboost.StubOp))
        self._stubs = {stub.sym_name.data: stub for stub in stubs}
        self._can_skip: dict[str, bool] = {}
        self._proofs: dict[Hashable, Proof | None] = {}

    def prove(self, call: pyboost.CallOp) -> Proof | None:
        """None for a call that needs its stub, whether to convert, to check or to refuse."""
        symbol, schema = call.callee.root_reference.data, self._program.schema_of(call)
        if schema is None or symbol not in self._stubs:
            return None
        if symbol not in self._can_skip:
            self._can_skip[symbol] = _can_skip(self._stubs[symbol], schema)
        if not self._can_skip[symbol] or not all(map(self._has_plain_class, call.operands)):
            return None
        numbers = [value for value in call.operands if not is_tensor(value)]
        if (known := self._program.followed_key(numbers)) is None:
            return None
        # Repeated layers share their attribute objects, whose identities hash fast.
        parts = (*call.operand_types, *call.result_types, *call.attributes.values())
        are_constant = [isinstance(value.owner, _CONSTANTS) for value in numbers]
        key = (symbol, known, *are_constant, *call.attributes, *map(id, parts))
        if key not in self._proofs:
            try:
                self._proofs[key] = self._proof(schema, call)
            except (CannotSpecialize, OperatorError):
                self._proofs[key] = None
        return self._proofs[key]

    def _has_plain_class(self, value: SSAValue) -> bool:
        """Whether a run is sure to hold an array, a Python number or a tuple for it."""
        owner = value.owner
        if not isinstance(owner, Operation):
            is_argument = (parent := owner.parent_op()) is not None and parent.name == "func.func"
            return is_tensor(value) and (is_argument or bool(shape_of(value.type)))
        if not is_tensor(value):
            computes = isinstance(owner, _CONSTANTS | CalcOp | values.ValueOp | FromTensorOp)
            return computes or owner.name == "tensor.dim"
        # Other operations may give a NumPy scalar for a tensor of rank 0.
        makes_arrays = isinstance(owner, pyboost.CallOp | arith.ConstantOp | ToTensorOp)
        return makes_arrays or bool(shape_of(value.type))

    def _proof(self, schema: Schema, call: pyboost.CallOp) -> Proof:
        if not _gives_arrays(schema, call):
            raise CannotSpecialize("a result may be no array")
        inference, arguments = schema.calls.inference, schema.definition.arguments
        entries = schema.arguments_of(call)
        given = [*map(self._known, entries)]
        prepared = inference.prepare(given)
        converted: dict[str, Value] = {}
        for at, argument in enumerate(arguments):
            if argument.kind is Kind.TENSOR:
                if dtype := _dtype_for_number(entries[at], given[at], prepared[at]):
                    if not any(argument.name in group for group in schema.definition.dtype_groups):
                        raise CannotSpecialize("only the kernel settles the number's dtype")
                    converted[argument.name] = dtype
            elif _is_converted(entries[at], given[at], prepared[at]):
                # A run that fails the test on entry gives the new value to the stub.
                if repr(inference.convert(at, prepared[at])) != repr(prepared[at]):
                    raise CannotSpecialize("a second conversion would change the value again")
                converted[argument.name] = prepared[at]
        is_static = is_known(tuple(prepared)) and DYNAMIC_ARGS not in call.attributes
        if is_static and schema.verifier.has_proven(call):
            return Proof(direct_attribute(converted), (), set())
        results, conditions = _run_rule(schema, prepared)
        for entry, found in zip(schema.form.results_of(call), results, strict=True):
            _check_declared(members_of(entry), found if isinstance(found, tuple) else (found,))
        unknowns = (atom for size in sizes_in(tuple(given)) for atom in size.unknowns())
        names = {str(atom) for atom in unknowns if not atom.serial}
        return Proof(direct_attribute(converted), conditions, names)

    def _known(self, entry: Any) -> Any:
        if isinstance(entry, SSAValue):
            return (self._program.value_of if is_tensor(entry) else self._program.followed)(entry)
        return tuple(map(self._known, entry)) if isinstance(entry, tuple) else entry


def _can_skip(stub: pyboost.StubOp, schema: Schema) -> bool:
    """Whether all that the stub does, beside checking arguments, is to call a built-in kernel."""
    definition = schema.definition
    if not schema.is_built_in or schema.runs_body or definition.writes_arguments:
        return False
    if schema.rule is None or stub.rule is None or definition.effects.collective:
        return False
    if not definition.results or any(
        result.kind is not Kind.TENSOR or result.optional for result in definition.results
    ):
        return False
    # The proofs follow the definition, but a stored stub may have been edited.
    steps, _ = argument_steps(definition)
    on_arguments = pyboost.ArgumentOp | pyboost.ArgumentStep | pyboost.PromoteOp
    own_steps = [step for step in stub.body.ops if isinstance(step, on_arguments)]
    has_same_rule = _outline(stub.rule.body.walk()) == _outline(schema.rule.walk())
    return has_same_rule and _outline(own_steps) == _outline(steps.ops)


def _gives_arrays(schema: Schema, call: Operation) -> bool:
    """A kernel may give a NumPy scalar for rank 0. That is mended only for a result by itself."""
    shapes, results = [*map(shape_of, call.result_types)], schema.definition.results
    if shapes == [()]:
        return len(results) == 1 and not results[0].depth
    return bool(shapes) and all(shape not in (None, ()) for shape in shapes)


def _check_declared(results: Sequence[SSAValue], found: Sequence[Any]) -> None:
    """A direct call has no claims, so the rule must prove the types of its results."""
    if len(results) != len(found) or not all(isinstance(each, Tensor) for each in found):
        raise CannotSpecialize("only a run can count the results")
    for result, tensor in zip(results, found, strict=True):
        declared = spec_of(result.type)
        if declared is None or not implies(spec_of_tensor(tensor), declared):
            raise CannotSpecialize("the type of a result is a claim")


def _outline(ops: Iterable[Operation]) -> list[object]:
    return [(op.name, op.attributes, op.properties) for op in ops]


def _dtype_for_number(entry: Any, given: Any, prepared: Any) -> str | None:
    """For a tensor argument: None if it stays as it is, or the dtype that a number is given."""
    if entry is None:
        return None
    if isinstance(entry, SSAValue) and not is_tensor(entry):
        if not (isinstance(entry.owner, _CONSTANTS) and isinstance(prepared, Tensor)):
            raise CannotSpecialize("only a run knows the number")
        if type(given) not in (int, float) or prepared.dtype not in DTYPES:
            raise CannotSpecialize("it is no number, or only a run knows its dtype")
        return prepared.dtype
    if isinstance(given, tuple) != isinstance(prepared, tuple):
        raise CannotSpecialize("a tensor is given for a list, or a list for a tensor")
    for before, after in zip(members_of(given), members_of(prepared), strict=True):
        if not (isinstance(before, Tensor) and isinstance(before.shape, tuple)):
            raise CannotSpecialize("it is no tensor of a known rank")
        if before.dtype not in DTYPES or before.dtype != after.dtype:
            raise CannotSpecialize("a promotion may cast it")
    return None


def _is_converted(entry: Any, given: Any, prepared: Any) -> bool:
    """For an argument that is no tensor: whether its kernel takes another value than was given."""
    if isinstance(entry, SSAValue) and not isinstance(entry.owner, _CONSTANTS):
        are_sizes = all(type(each) in (int, Size) for each in members_of(given))
        if not are_sizes or repr(given) != repr(prepared):
            raise CannotSpecialize("a computed value needs converting")
        return False
    # Converting the name `bfloat16` also loads that dtype.
    if not is_literal(prepared) or prepared == "bfloat16":
        raise CannotSpecialize("only a run can convert it")
    return repr(given) != repr(prepared)


def _run_rule(schema: Schema, prepared: Sequence[Any]) -> tuple[Sequence[Any], list[str]]:
    """The results, and the conditions under which the call is valid."""
    rule = schema.calls.inference.rule
    assert rule is not None
    if is_known(tuple(prepared)):
        return rule.compiled(*prepared), []
    tensors = [each for value in prepared for each in members_of(value) if isinstance(each, Tensor)]
    checks = OpenChecks(rule.origins, tensors)
    for argument, value in zip(schema.definition.arguments, prepared, strict=True):
        if argument.kind is not Kind.TENSOR:
            _require_ranges(checks, argument, value)
    results = checks.run(rule.region.block, prepared)
    return [resolve_all(result, checks.facts) for result in results], checks.conditions()


def _require_ranges(checks: OpenChecks, argument: Argument, value: Any) -> None:
    """Inference has checked the argument's known ints, and has let its other sizes pass."""
    for size in sizes_in(value):
        checks.require_int64(size)
        for symbol, end in (
            (">=", argument.kind.lowest),
            (">=", argument.minimum),
            ("<=", argument.maximum),
        ):
            if isinstance(end, float):
                raise CannotSpecialize("a size is compared with a float")
            if end is not None:
                checks.require(compare(size, symbol, end))

"""Spells the steps on arguments that are no tensors. They are the same on every target."""

from opdialect.backends.python.source import Condition, FunctionSource, ModuleSource
from opdialect.backends.python.target import NOTHING, Spelling, settle_tuple
from opdialect.dialects import pyboost
from opdialect.dialects.shapecalc.types import Form
from opdialect.model.kinds import Kind


def annotation(module: ModuleSource, kind: Kind) -> str:
    return module.refer("DTypeLike" if kind is Kind.DTYPE else _widest_type(kind))


def _widest_type(kind: Kind) -> str:
    return kind.python_types[-1].__name__ if kind.python_types else "Any"


def handle(module: ModuleSource, op: pyboost.HandleOp, name: str) -> Spelling:
    return Spelling([f"{name} = {module.refer('arguments.HANDLERS')}[{op.handler!r}]({name})"])


def convert(function: FunctionSource, op: pyboost.ConvertOp, name: str) -> Spelling:
    module = function.module
    keyword, depth = repr(op.argument.keyword), Form.of(op.results[0].type).depth
    if op.kind == Kind.VALUE or (op.kind == Kind.ANY and not depth):
        return NOTHING
    if op.kind == Kind.INT and depth == 1:
        return _convert_ints(function, op, name)
    converter, *spelled = ["dtype"] if op.kind == Kind.DTYPE else ["convert", repr(str(op.kind))]
    call = module.call(
        f"arguments.{converter}", keyword, name, *spelled, depth=depth or (), casts=op.casts
    )
    statements = [f"{name} = {call}"]
    if depth:
        return Spelling(statements)
    kind = Kind(op.kind)
    has_type = module.has_type(name, _widest_type(kind))
    fits = Condition.of(f"{name}.bit_length() < 64")
    match kind:
        case Kind.INT:
            tests = [has_type, fits]
        case _ if kind.lowest is not None:
            tests = [has_type, fits, Condition.of(f"{name} >= {kind.lowest}")]
        case Kind.NUMBER:
            is_int = module.has_type(name, "int")
            tests = [has_type.or_all(is_int, fits)]
            has_type = has_type.or_all(is_int)
        case Kind.DTYPE:
            tests = [has_type, Condition.member(name, module.refer("dtypes.USABLE_NAMES"))]
        case _:
            return Spelling(statements, [has_type])
    return Spelling(statements, tests, Spelling(statements, [has_type]))


def _convert_ints(function: FunctionSource, op: pyboost.ConvertOp, name: str) -> Spelling:
    module = function.module
    casts = [repr(op.casts)] if op.casts else []
    call = module.call("arguments.ints", repr(op.argument.keyword), name, *casts)
    is_int = module.has_type(name, "int").holds
    as_tuple = f"({name},) if {is_int} else {call}" if "int" in op.casts else call
    conversion = f"{name} = {call}"
    return Spelling([conversion], None, settle_tuple(function, name, "int", as_tuple, conversion))


def check(module: ModuleSource, op: pyboost.CheckOp, name: str) -> Spelling:
    keyword = repr(op.argument.keyword)
    statements, tests = [], []
    if op.minimum is not None or op.maximum is not None:
        bounds = [module.literal(op.minimum), module.literal(op.maximum)]
        statements.append(module.call("arguments.check_range", keyword, name, *bounds))
        if op.minimum is not None:
            tests.append(Condition.of(f"{name} >= {bounds[0]}"))
        if op.maximum is not None:
            tests.append(Condition.of(f"{name} <= {bounds[1]}"))
    if choices := op.choices or op.dtypes:
        statements.append(module.call("arguments.check_choice", keyword, name, repr(choices)))
        tests.append(Condition.member(name, repr(choices)))
    return Spelling(statements, None if Form.of(op.results[0].type).depth else tests)

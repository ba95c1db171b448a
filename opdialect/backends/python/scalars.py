"""Spells the steps on arguments that are no tensors. They are the same on every target."""

from opdialect.backends.python.source import ModuleSource
from opdialect.backends.python.target import Form, Spelling
from opdialect.core.definition import Kind
from opdialect.core.dtypes import DTYPES
from opdialect.dialects import pyboost

_PYTHON_TYPES = {
    Kind.BOOL: "bool",
    Kind.INT: "int",
    Kind.UNSIGNED: "int",
    Kind.FLOAT: "float",
    Kind.NUMBER: "float",
    Kind.STRING: "str",
    Kind.ENUM: "str",
    Kind.DTYPE: "DTypeLike",
}


def annotation(module: ModuleSource, kind: Kind) -> str:
    return module.refer(_PYTHON_TYPES.get(kind, "Any"))


def handle(module: ModuleSource, op: pyboost.HandleOp, name: str) -> Spelling:
    return Spelling([f"{name} = {module.refer('arguments.HANDLERS')}[{op.handler!r}]({name})"])


def convert(module: ModuleSource, op: pyboost.ConvertOp, name: str) -> Spelling:
    keyword, depth = repr(op.argument.keyword), Form.of(op.results[0].type).depth
    if op.kind == Kind.VALUE or (op.kind == Kind.ANY and not depth):
        return Spelling([], [])
    if op.kind == Kind.INT and depth == 1:
        casts = [repr(op.casts)] if op.casts else []
        return Spelling([f"{name} = {module.call('arguments.ints', keyword, name, *casts)}"])
    call = module.call(
        "arguments.convert", keyword, name, repr(str(op.kind)), depth=depth or (), casts=op.casts
    )
    return Spelling([f"{name} = {call}"], None if depth else _is_converted(module, op.kind, name))


def _is_converted(module: ModuleSource, kind: str, name: str) -> list[str]:
    def has_type(python_type: str) -> str:
        return f"{module.call('type', name)} is {module.refer(python_type)}"

    fits = f"{name}.bit_length() < 64"
    match kind:
        case Kind.INT:
            return [has_type("int"), fits]
        case Kind.UNSIGNED:
            return [has_type("int"), fits, f"{name} >= 0"]
        case Kind.NUMBER:
            return [f"({has_type('float')} or {has_type('int')} and {fits})"]
        case Kind.DTYPE:
            names = module.constant("_DTYPE_NAMES", module.call("frozenset", repr(DTYPES)))
            return [has_type("str"), f"{name} in {names}"]
        case _:
            return [has_type(_PYTHON_TYPES[Kind(kind)])]


def check(module: ModuleSource, op: pyboost.CheckOp, name: str) -> Spelling:
    keyword = repr(op.argument.keyword)
    statements, tests = [], []
    if op.minimum is not None or op.maximum is not None:
        bounds = [module.literal(op.minimum), module.literal(op.maximum)]
        statements.append(module.call("arguments.check_range", keyword, name, *bounds))
        tests += [
            f"{name} {comparison} {bound}"
            for comparison, bound in zip((">=", "<="), bounds, strict=True)
            if bound != "None"
        ]
    if choices := op.choices or op.dtypes:
        statements.append(module.call("arguments.check_choice", keyword, name, repr(choices)))
        tests.append(f"{name} in {choices!r}")
    return Spelling(statements, None if Form.of(op.results[0].type).depth else tests)

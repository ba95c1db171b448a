"""The type of one argument: `BASE`, `BASE, required` or `BASE, optional, default=VALUE`."""

import re
import reprlib
from dataclasses import replace

from opdialect.model.definition import Argument, Value
from opdialect.model.dtypes import DTYPES, INT64_MAX, INT64_MIN
from opdialect.model.kinds import Kind
from opdialect.model.limits import DEFAULT_CHARACTERS
from opdialect.model.scalars import nearest_float32

_WIDE = (("bits", 64),)
_TENSOR = Argument("")
_TENSORS = Argument("", depth=1)
_BASES = {
    **dict.fromkeys(("NDArray-or-Symbol", "NDArray", "Symbol"), _TENSOR),
    **dict.fromkeys(("NDArray-or-Symbol[]", "NDArray[]", "Symbol or Symbol[]"), _TENSORS),
    **dict.fromkeys(("float", "real_t"), Argument("", Kind.FLOAT)),
    **dict.fromkeys(("", "ptr"), Argument("", Kind.ANY)),
    "double": Argument("", Kind.FLOAT, labels=_WIDE),
    "boolean": Argument("", Kind.BOOL, casts=("int",)),
    "int": Argument("", Kind.INT),
    "int (non-negative)": Argument("", Kind.UNSIGNED),
    "long": Argument("", Kind.INT, labels=_WIDE),
    "long (non-negative)": Argument("", Kind.UNSIGNED, labels=_WIDE),
    "string": Argument("", Kind.STRING),
    **dict.fromkeys(("Shape", "Shape(tuple)"), Argument("", Kind.INT, depth=1, casts=("int",))),
}

_PARTS = re.compile(r"(\{[^{}]*\}|[^,{}]*)(?:, ?required|, ?optional, default=(.*))?", re.DOTALL)
_CHOICES = re.compile(r"\{(?:None|'[^']*')(?:, (?:None|'[^']*'))*\}")
_TUPLE = re.compile(r"tuple of <([^<>]+)>")
_INTEGER = re.compile(r"-?[0-9]{1,19}")
_REAL = re.compile(r"-?(?:[0-9]+(?:\.[0-9]*)?(?:e[-+]?[0-9]+)?|inf|nan)")
_LIST = re.compile(r"\[(.*)\]|\((.*)\)")
_OUTER_COMMA = re.compile(r",(?![^\[(]*[\])])")
_TRUTHS = {"0": False, "1": True, "False": False, "True": True}


class TypeStringError(ValueError):
    def __init__(self, problem: str, text: str) -> None:
        super().__init__(f"{problem} {reprlib.repr(text)}")


def parse_type(name: str, text: str) -> Argument:
    if len(text) > DEFAULT_CHARACTERS:
        raise TypeStringError(f"more than {DEFAULT_CHARACTERS} characters in the type", text)
    if not (parts := _PARTS.fullmatch(text)):
        raise TypeStringError("cannot read the type", text)
    base, default = parts.groups()
    argument = replace(_base(base), name=name)
    if default is None:
        return argument
    if len(default) > 1 and default[0] == default[-1] == "'":
        default = default[1:-1]
    if default == "None" and argument.kind is not Kind.STRING:
        return replace(argument, optional=True, default=None)
    return replace(argument, default=_value(argument, argument.depth, default))


def _base(text: str) -> Argument:
    if _CHOICES.fullmatch(text):
        return _enum(text)
    bare = text.removesuffix(" or None")
    sequence = _TUPLE.fullmatch(bare)
    base = _BASES.get(sequence[1] if sequence else bare)
    if base is None or (sequence and base.is_operand):
        raise TypeStringError("unknown type", text)
    if sequence:
        base = replace(base, depth=base.depth + 1, casts=() if base.depth else (base.kind.value,))
    return replace(base, optional=bare != text)


def _enum(text: str) -> Argument:
    """MXNet lists None among the choices both with and without quotes."""
    listed = [word.strip("'") for word in re.findall("None|'[^']*'", text)]
    choices = tuple(dict.fromkeys(word for word in listed if word != "None"))
    if not choices:
        raise TypeStringError("no choices in", text)
    if set(choices) <= set(DTYPES):
        return Argument("", Kind.DTYPE, optional="None" in listed, dtypes=choices)
    return Argument("", Kind.ENUM, optional="None" in listed, choices=choices)


def _value(argument: Argument, depth: int, text: str) -> Value:
    match argument.kind:
        case _ if argument.is_operand:
            pass
        case _ if depth:
            if _LIST.fullmatch(text):
                inside = text[1:-1].removesuffix(",")
                members = _OUTER_COMMA.split(inside) if inside else ()
                return tuple(_value(argument, depth - 1, member.strip()) for member in members)
        case Kind.BOOL if text in _TRUTHS:
            return _TRUTHS[text]
        case kind if kind.base is Kind.INT and _INTEGER.fullmatch(text):
            if (INT64_MIN if kind.lowest is None else kind.lowest) <= int(text) <= INT64_MAX:
                return int(text)
        case Kind.FLOAT if _REAL.fullmatch(text):
            return float(text) if argument.labels == _WIDE else nearest_float32(float(text))
        case Kind.ENUM | Kind.DTYPE if text in (argument.choices or argument.dtypes):
            return text
        case Kind.STRING | Kind.ANY:
            return text
        case _:
            pass
    raise TypeStringError(f"a {argument.type_name} cannot have the default", text)

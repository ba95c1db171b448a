"""Names for what is long to spell: the tensor types that recur, and the ends of int64.

The printer does not know yet which types will recur, so it marks each candidate in its text.
"""

from collections import Counter

from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType

from opdialect.dialects.shapecalc.types import SizesAttr
from opdialect.model.dtypes import INT64_MAX, INT64_MIN

_MARK = "\ud800"
"""Half of a surrogate pair, which no text that can be saved holds."""
_SHORTEST_TYPE = 32
_LONGEST_NAME = 32
_LEAST_SAVING = 1000
"""In characters. A short program reads better with its types in place."""

_INT64_ENDS = {
    f"{INT64_MAX} : i64": "#int64_max = 0x7FFFFFFFFFFFFFFF : i64",
    f"{INT64_MIN} : i64": "#int64_min = -0x8000000000000000 : i64",
}


def unmarked(text: str) -> str:
    return text.replace(_MARK, "")


class Aliases:
    def __init__(self) -> None:
        self._types: dict[str, TensorType] = {}
        self._has_marks = False

    def mark_type(self, spelling: str, type: TensorType) -> str:
        if len(spelling) < _SHORTEST_TYPE or "\n" in spelling:
            return spelling
        self._types[spelling] = type
        return self._marked(spelling)

    def mark_integer(self, spelling: str) -> str:
        return self._marked(spelling) if spelling in _INT64_ENDS else spelling

    def _marked(self, spelling: str) -> str:
        self._has_marks = True
        return f"{_MARK}{spelling}{_MARK}"

    def resolve(self, text: str) -> str:
        """`text` without its marks, after the definitions of the aliases that it uses."""
        if not self._has_marks:
            return text
        parts = text.split(_MARK)
        uses = Counter(parts[1::2])
        names = self._type_names(uses)
        definitions = [f"{name} = {spelling}\n" for spelling, name in names.items()]
        for spelling, definition in _INT64_ENDS.items():
            if spelling in uses:
                names[spelling] = definition.partition(" ")[0]
                definitions.append(f"{definition}\n")
        parts[1::2] = [names.get(spelling, spelling) for spelling in parts[1::2]]
        return "".join([*definitions, *parts])

    def _type_names(self, uses: Counter[str]) -> dict[str, str]:
        names: dict[str, str] = {}
        taken = Counter[str]()
        saving = 0
        for spelling, count in uses.items():
            if count > 1 and spelling in self._types:
                stem = _descriptive_name(self._types[spelling]) or "type"
                taken[stem] += 1
                # A descriptive name ends in an element type, so a number cannot make it another's.
                name = stem if taken[stem] == 1 else f"{stem}_{taken[stem]}"
                names[spelling] = f"!{name}"
                saving += (count - 1) * len(spelling) - (count + 1) * len(names[spelling])
        return names if saving >= _LEAST_SAVING else {}


def _descriptive_name(type: TensorType) -> str | None:
    """Such as `BxSx768xf32`, with the initial of each named size and `_` for any other."""
    formulas = iter(type.encoding.data.formulas if isinstance(type.encoding, SizesAttr) else ())
    words = [
        _initial(next(formulas, None)) if size == DYNAMIC_INDEX else str(size)
        for size in type.get_shape()
    ]
    element = str(type.element_type)
    name = "x".join([*words, element])
    if name[0].isdigit():
        name = f"t{name}"  # MLIR ends a name that starts with a digit at its first letter.
    return name if len(name) <= _LONGEST_NAME and element.isalnum() else None


def _initial(formula: str | None) -> str:
    return formula[0].upper() if formula and formula.isascii() and formula.isidentifier() else "_"

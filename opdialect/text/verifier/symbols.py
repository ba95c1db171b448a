"""Symbols and calls. xDSL searches the whole module at each call, and names no place."""

from typing import Any

from xdsl.dialects.builtin import FunctionType, StringAttr
from xdsl.ir import Block, Operation
from xdsl.utils.exceptions import VerifyException

from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.model.errors import counted, suggest


def collect_symbols(block: Block, report: Report) -> dict[str, Operation]:
    symbols: dict[str, Operation] = {}
    for op in block.ops:
        name = op.get_attr_or_prop("sym_name")
        if isinstance(name, StringAttr) and (first := symbols.setdefault(name.data, op)) is not op:
            report.error(location_of(op), f"redefinition of symbol '@{name.data}'")
            report.note(location_of(first), "it is first defined here")
    return symbols


def verify_call(call: Any, symbols: dict[str, Operation], hint: bool) -> None:
    """Checks a `func.call` against its function. `hint` allows the search for a similar name."""
    name = call.callee.root_reference.data
    callee: Any = symbols.get(name)
    if callee is None:
        tail = suggest(name, symbols) if hint else ""
        raise VerifyException(f"call of undefined function '@{name}'{tail}")
    if callee.name != "func.func":
        raise VerifyException(f"'@{name}' is not a function")
    signature = callee.properties.get("function_type")
    if not isinstance(signature, FunctionType):
        return  # Reported at the function.
    for noun, declared, given in (
        ("operand", signature.inputs.data, call.operand_types),
        ("result", signature.outputs.data, call.result_types),
    ):
        if len(declared) != len(given):
            expected = counted(len(declared), noun)
            raise VerifyException(f"'@{name}' has {expected}, but the call has {len(given)}")
        if declared != given:
            index = next(i for i, type in enumerate(declared) if type != given[i])
            raise VerifyException(
                f"{noun} {index} of '@{name}' has type {declared[index]}, not {given[index]}"
            )

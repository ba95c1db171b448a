"""The text that IREE compiles: a lowered module, less its weights and the messages of its checks.

Weights become IREE's parameters. So they are never spelled in hex, and programs that differ only
in their weights share a binary.
"""

import re
from typing import Any, NamedTuple

from xdsl.dialects import arith, cf, func
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    ModuleOp,
    StringAttr,
    i1,
)
from xdsl.ir import Operation

from opdialect.diagnostics.locations import location_of
from opdialect.dialects.constants import dense_of
from opdialect.runtime.iree.functions import WEIGHTS, Check
from opdialect.text.aliases import unmarked
from opdialect.text.printer import Printer

_SMALLEST_WEIGHT = 1024
"""In bytes. A smaller constant stays in the text, where the compiler can fold it."""


class Written(NamedTuple):
    text: str
    weights: dict[str, Any]
    checks: list[Check]


def write(module: ModuleOp) -> Written:
    """Changes `module`, which `--lower-linalg` has made."""
    checks: list[Check] = []
    for op in module.walk():
        if isinstance(op, cf.AssertOp):
            checks.append(Check(op.msg.data, location_of(op)))
            op.msg = StringAttr(f"check {len(checks) - 1}")
    printer = _Printer()
    for function in module.ops:
        if isinstance(function, func.FuncOp):
            function.sym_visibility = None
            printer.print_op(function)
            printer.print_string("\n")
    text = unmarked("".join([*printer.declarations, *printer.pieces]))
    return Written(text, printer.weights, checks)


def function_at(text: str, line: int) -> str | None:
    """The quoted name of the function in which a line of the text is."""
    names = re.findall(r"(?m)^func\.func (@.*?)\(", "\n".join(text.split("\n", line)[:line]))
    return f"'{names[-1]}'" if names else None


class _Printer(Printer):
    def __init__(self) -> None:
        super().__init__()
        self.weights: dict[str, Any] = {}
        self.declarations: list[str] = []

    def print_op(self, op: Operation) -> None:
        value = op.value if isinstance(op, arith.ConstantOp) else None
        if not isinstance(value, DenseIntOrFPElementsAttr | DenseResourceAttr):
            return super().print_op(op)
        dense, type = dense_of(value), op.results[0].type
        # xDSL stores true as all ones, and IREE as 1.
        if len(dense.data.data) < _SMALLEST_WEIGHT or dense.get_element_type() == i1:
            op.properties["value"] = dense
            return super().print_op(op)
        key = f"weight.{len(self.weights)}"
        self.weights[key] = dense.data.data
        parameter = f'#flow.parameter.named<"{WEIGHTS}"::"{key}">'
        self.declarations.append(f"util.global private @{key} = {parameter} : {type}\n")
        self.print_ssa_value(op.results[0])
        return self.print_string(f" = util.global.load immutable @{key} : {type}")

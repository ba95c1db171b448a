"""The text that IREE compiles: a lowered module, less its weights and the messages of its checks.

Weights become IREE's parameters. So they are never spelled in hex, and programs that differ only
in their weights share a binary.
"""

import re
from typing import Any, NamedTuple

from xdsl.builder import Builder
from xdsl.dialects import arith, cf, func, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    IndexType,
    ModuleOp,
    StringAttr,
    TensorType,
    UnregisteredOp,
    bf16,
    i1,
)
from xdsl.dialects.linalg.abstract_ops import NamedOperation
from xdsl.dialects.linalg.ops import GenericOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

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
    for op in [*module.walk()]:
        if isinstance(op, GenericOp):
            _materialize_what_loops_read(op)
            _materialize_widened_bfloat16(op)
        elif isinstance(op, cf.AssertOp):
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


def _materialize_what_loops_read(kernel: GenericOp) -> None:
    """IREE copies a widening cast into each kernel that reads its result. If a loop in the kernel
    does the reading, the whole tensor lands on the stack. A barrier keeps the cast outside."""
    barriers: dict[SSAValue, SSAValue] = {}
    for op in kernel.walk():
        if isinstance(op, tensor.ExtractOp) and op.parent_op() is not kernel:
            if op.tensor not in barriers:
                barriers[op.tensor] = _behind_barrier(
                    op.tensor, Builder(InsertPoint.before(kernel))
                )
            op.operands[0] = barriers[op.tensor]


def _materialize_widened_bfloat16(kernel: GenericOp) -> None:
    """IREE would fold this cast into a product or a convolution, and then use the CPU's bfloat16
    instructions, which take subnormal numbers for zero."""
    first = kernel.body.block.first_op
    if not (isinstance(first, arith.ExtFOp) and first.input.type == bf16):
        return
    for result in kernel.results:
        if products := [use for use in result.uses if isinstance(use.operation, NamedOperation)]:
            widened = _behind_barrier(result, Builder(InsertPoint.after(kernel)))
            for use in products:
                use.operation.operands[use.index] = widened


def _behind_barrier(value: SSAValue, builder: Builder) -> SSAValue:
    def insert(name: str, *operands: SSAValue) -> SSAValue:
        op = UnregisteredOp.with_name(name).create(operands=operands, result_types=[value.type])
        return builder.insert(op).results[0]

    assert isinstance(value.type, TensorType)
    sizes = []
    for axis, size in enumerate(value.type.get_shape()):
        if size == DYNAMIC_INDEX:
            position = builder.insert(arith.ConstantOp.from_int_and_width(axis, IndexType()))
            sizes.append(builder.insert(tensor.DimOp(value, position)).result)
    return insert("flow.tensor.tie_shape", insert("util.optimization_barrier", value), *sizes)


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

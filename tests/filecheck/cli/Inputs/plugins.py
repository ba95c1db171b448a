from dataclasses import dataclass

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition
from xdsl.passes import ModulePass
from xdsl.utils.frontend import Frontend


@irdl_op_definition
class MarkOp(IRDLOperation):
    name = "lab.mark"


LAB = Dialect("lab", [MarkOp])


@dataclass(frozen=True)
class Label(ModulePass):
    name = "label"

    text: str = "none"

    def apply(self, ctx, op):
        op.attributes["lab.label"] = StringAttr(self.text)


class Crash(ModulePass):
    name = "crash"

    def apply(self, ctx, op):
        raise KeyError("lost")


class Spoil(ModulePass):
    name = "spoil"

    def apply(self, ctx, op):
        for each in op.walk():
            if isinstance(each, func.ReturnOp):
                each.operands = []


@dataclass(frozen=True)
class Marks(Frontend):
    name = "marks"

    def parse(self, ctx, input, name):
        return ModuleOp([MarkOp() for _ in range(int(input.read()))])

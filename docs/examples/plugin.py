"""A pass and a target of your own, for `opdialect-opt --load`."""

from collections import Counter
from dataclasses import dataclass

from xdsl.passes import ModulePass
from xdsl.utils.target import Target

import opdialect

ms = opdialect.load("ms").operators


@dataclass(frozen=True)
class DropRelu(ModulePass):
    name = "drop-relu"

    def apply(self, ctx, op):
        for relu in [each for each in op.walk() if isinstance(each, ms.relu.op_class)]:
            relu.output.replace_all_uses_with(relu.input)
            relu.parent.erase_op(relu)


@dataclass(frozen=True)
class Census(Target):
    name = "census"

    def emit(self, ctx, module, output):
        names = Counter(op.name for op in module.walk() if op.name.startswith("ms."))
        for name, count in sorted(names.items()):
            print(name, count, file=output)

"""Variables for a program's values. A dead value's variable is used again, which frees it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from xdsl.ir import Block, Operation, SSAValue

from opdialect.backends.python.source import FunctionSource


class Variables:
    def __init__(self, function: FunctionSource) -> None:
        self.function = function
        self.text: dict[SSAValue, str] = {}
        """A variable or a literal for each value."""
        self._owned: set[SSAValue] = set()
        self._free: list[str] = []

    def read(self, values: Iterable[SSAValue]) -> list[str]:
        return [self.text[value] for value in values]

    def define(self, values: Iterable[SSAValue]) -> list[str]:
        values = list(values)
        for value in values:
            self.text[value] = self._free.pop() if self._free else self.function.temporary()
        self._owned.update(values)
        return self.read(values)

    def release(self, values: Iterable[SSAValue]) -> None:
        for value in values:
            if value in self._owned:
                self._owned.remove(value)
                self._free.append(self.text[value])


def last_uses(block: Block) -> Mapping[Operation, list[SSAValue]]:
    """For each operation, the results of earlier ones in `block` that nothing needs after it."""
    last: dict[SSAValue, Operation] = {}
    for op in block.ops:
        for inner in op.walk() if op.regions else (op,):
            for operand in inner.operands:
                if operand.owner.parent is block:
                    last[operand] = op
    dying: dict[Operation, list[SSAValue]] = defaultdict(list)
    for value, op in last.items():
        dying[op].append(value)
    return dying

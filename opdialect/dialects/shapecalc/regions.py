"""The operations that open, guard and close a shape region."""

from collections.abc import Sequence
from string import Formatter

from xdsl.ir import Attribute, Region
from xdsl.irdl import irdl_op_definition, region_def, traits_def
from xdsl.traits import IsolatedFromAbove, IsTerminator, Pure, RecursiveMemoryEffect
from xdsl.utils.exceptions import VerifyException

from opdialect.dialects.shapecalc.types import BOOL, INT, ListType
from opdialect.dialects.step import Step, option


@irdl_op_definition
class YieldOp(Step):
    name = "shapecalc.yield"
    traits = traits_def(IsTerminator(), Pure())


@irdl_op_definition
class RequireOp(Step):
    """Refuses the call unless its first operand holds. The others fill the message's `{}`."""

    name = "shapecalc.require"
    message = option(str)

    def pieces(self) -> list[str]:
        """The message's text around its holes: one piece more than there are holes."""
        pieces = [""]
        for text, hole, *format in Formatter().parse(self.message):
            if hole or any(format):
                raise ValueError("a hole must be empty")
            pieces[-1] += text
            if hole is not None:
                pieces.append("")
        return pieces

    def verify_step(self) -> None:
        if self.results or not self.operands or self.operands[0].type != BOOL:
            raise VerifyException("shapecalc.require takes an i1 and has no result")
        try:
            holes = len(self.pieces()) - 1
        except ValueError:
            holes = None
        if holes != len(self.operands) - 1:
            raise VerifyException("the message needs one '{}' for each operand after the first")


@irdl_op_definition
class CollectOp(Step):
    """A comprehension. For each index below its operand, the body yields an element.

    With `flatten` the body yields a list of elements instead, which may be empty.
    """

    name = "shapecalc.collect"
    flatten = option(bool, False)
    body = region_def("single_block")
    traits = traits_def(RecursiveMemoryEffect())

    def verify_step(self) -> None:
        match self.operand_types, self.result_types:
            case [count], [ListType() as collected] if count == INT:
                verify_region(self.body, [INT], [collected if self.flatten else collected.element])
            case _:
                raise VerifyException("shapecalc.collect has the form (i64) -> list<T>")


@irdl_op_definition
class CalcOp(Step):
    """Runs a shape region on its operands. A builtin tensor arrives as a `!shapecalc.tensor`."""

    name = "shapecalc.calc"
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove(), RecursiveMemoryEffect())

    def verify_step(self) -> None:
        if len(self.body.block.args) != len(self.operands):
            raise VerifyException("the region must take one argument for each operand")
        verify_region(self.body, self.body.block.arg_types, self.result_types)


def verify_region(
    region: Region, arguments: Sequence[Attribute], results: Sequence[Attribute]
) -> None:
    """Checks that `region` is one block that takes `arguments` and yields `results`."""

    def spelled(types: Sequence[Attribute]) -> str:
        return f"({', '.join(map(str, types))})"

    if len(region.blocks) != 1 or not isinstance(last := region.block.last_op, YieldOp):
        raise VerifyException("a shape region is one block that ends in shapecalc.yield")
    if [*region.block.arg_types] != [*arguments]:
        found = spelled(region.block.arg_types)
        raise VerifyException(f"the region must take {spelled(arguments)}, but takes {found}")
    if [*last.operand_types] != [*results]:
        found = spelled(last.operand_types)
        raise VerifyException(f"the region must yield {spelled(results)}, but yields {found}")

"""Functionalizes the functions of a module, and chooses the calls that must be inlined for that."""

from collections.abc import Container

from xdsl.dialects import func
from xdsl.dialects.builtin import DenseArrayBase, UnitAttr, i64
from xdsl.ir import Block, SSAValue

from opdialect.diagnostics import Report, error_at
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.opdef.assumptions import DISJOINT, ROW_MAJOR, disjoint_arguments
from opdialect.model.errors import OperatorError
from opdialect.operators.aliasing import Aliases
from opdialect.operators.operations import program_operations
from opdialect.transforms.decompose import decompose
from opdialect.transforms.functionalize.bodies import (
    Removal,
    hides_aliasing,
    is_write,
    remove_writes,
)
from opdialect.transforms.inlining.bodies import InlinedBody
from opdialect.transforms.inlining.call_graph import Bodies, CallGraph
from opdialect.transforms.programs import Program

_VERB = "functionalize"


class PureFunctions:
    """Builds the new bodies beside the old, which stay as they are until `commit`."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._graph = CallGraph(program.module)
        self._removals: dict[func.FuncOp, Removal] = {}
        aliases = Aliases(program.module, program.schema_of)
        functions = self._graph.callees
        self._writing = {f for f in functions if any(each in aliases.written for each in f.args)}
        """The functions whose arguments are written, in them or through their results."""
        self._sharing = {f for f in functions if _returns_any(f, aliases.changing)}
        """The functions that may return memory which something writes."""
        self._inlined = (self._writing | self._sharing) - self._graph.recursive
        self._bodies = self._new_bodies()
        # A call inside the program may pass any layout, so such a callee must go into its caller.
        while strict := self._called_with_layout_assumptions():
            self._inlined |= strict
            self._bodies = self._new_bodies()

    def commit(self) -> None:
        for function, removal in self._removals.items():
            if removal.relies_on_layouts:
                function.attributes[ROW_MAJOR] = UnitAttr()
            if positions := sorted({*removal.disjoint, *disjoint_arguments(function)}):
                function.attributes[DISJOINT] = DenseArrayBase.from_list(i64, positions)
        self._graph.commit(self._bodies)

    def _new_bodies(self) -> Bodies:
        report = Report()
        self._removals.clear()

        def rewritten(function: func.FuncOp) -> Block | None:
            try:
                with report.collecting():
                    return self._pure_body(function)
            except OperatorError as error:
                name = function.sym_name.data
                report.error(location_of(function), f"cannot {_VERB} '@{name}': {error}")
            return Block()

        bodies = self._graph.new_bodies(rewritten)
        report.diagnostics = [*dict.fromkeys(report.diagnostics)]
        report.raise_errors()
        return bodies

    def _called_with_layout_assumptions(self) -> set[func.FuncOp]:
        strict = {each for each, removal in self._removals.items() if removal.relies_on_layouts}
        called = {callee for callees in self._graph.callees.values() for callee in callees}
        return (strict & called) - self._inlined - self._graph.recursive

    def _pure_body(self, function: func.FuncOp) -> Block | None:
        program, graph = self._program, self._graph
        for callee in graph.callees[function]:
            self._require_inlinable(callee)
        has_writes = any(is_write(program, op) for op in program_operations(function))
        if not has_writes and self._inlined.isdisjoint(graph.callees[function]):
            return None
        body = InlinedBody(graph.functions, function, _VERB, inlines=self._inlines).block
        decompose(program, body.walk(), hides_aliasing, _VERB, may_stay=True, keeps_gradients=True)
        self._removals[function] = remove_writes(
            program, body, _VERB, shares=lambda call: graph.callee(call) in self._sharing
        )
        return body

    def _inlines(self, call: func.CallOp) -> bool:
        return self._graph.callee(call) in self._inlined

    def _require_inlinable(self, callee: func.FuncOp) -> None:
        if callee in self._writing and callee in self._graph.recursive:
            raise error_at(
                location_of(callee),
                f"cannot {_VERB} '@{callee.sym_name.data}': it is recursive, and its arguments "
                "are written in place",
            )


def _returns_any(function: func.FuncOp, values: Container[SSAValue]) -> bool:
    ends = (block.last_op for block in function.body.blocks)
    returns = (end for end in ends if isinstance(end, func.ReturnOp))
    return any(value in values for end in returns for value in end.operands)

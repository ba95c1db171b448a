"""Checks `ge.node`s against the GE schemas in their module.

GE's own `Verify` looks only for required attributes. This also checks ports, their order, dtypes
and the types of attributes.
"""

from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block

from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.ge.node import Node, NodeOp, PortUse, by_port
from opdialect.dialects.ge.types import attribute_type, is_schema
from opdialect.dialects.opdef import OperatorOp
from opdialect.model.conversions import check_range, check_tensor
from opdialect.model.definition import Definition, Port
from opdialect.model.errors import OperatorError, suggest
from opdialect.model.limits import SUGGESTIONS
from opdialect.operators.ge_limits import PortDTypes
from opdialect.operators.operations import top_level
from opdialect.operators.tensor_types import spec_of
from opdialect.operators.type_variables import disagreements


def _schemas(module: ModuleOp) -> dict[str, Definition]:
    definitions = (op.payload.data for op in top_level(module) if isinstance(op, OperatorOp))
    return {each.name: each for each in definitions if is_schema(each)}


def header_dtypes(module: ModuleOp) -> dict[str, PortDTypes]:
    """What the module's own schemas allow."""
    return {
        name: {port.name: port.dtypes for port in (*schema.operands, *schema.results)}
        for name, schema in _schemas(module).items()
    }


class NodeChecker:
    def __init__(self, module: ModuleOp, report: Report) -> None:
        self.report = report
        self.schemas = _schemas(module)
        self._unknown: set[str] = set()

    def check(self, container: ModuleOp | Block) -> None:
        for op in container.walk() if self.schemas else ():
            if isinstance(op, NodeOp):
                for message in self._mistakes(op):
                    self.report.error(location_of(op), f"GE's {op.node.type}: {message}")

    def _mistakes(self, op: NodeOp) -> Iterator[str]:
        node = op.node
        if schema := self.schemas.get(node.type):
            tensors: list[tuple[Port, Attribute]] = []
            for role, ports, uses, types in (
                ("input", schema.operands, node.inputs, op.operand_types),
                ("output", schema.results, node.outputs, op.result_types),
            ):
                yield from _port_mistakes(role, ports, uses)
                declared = {port.name: port for port in ports}
                for use, members in by_port(uses, types):
                    if use.name in declared:
                        tensors += ((declared[use.name], member) for member in members)
            yield from dict.fromkeys([*_dtype_mistakes(tensors), *disagreements(tensors)])
            yield from _attribute_mistakes(schema, node)
        elif self._should_be_known(node) and node.type not in self._unknown:
            self._unknown.add(node.type)
            known = self.schemas if len(self._unknown) <= SUGGESTIONS else ()
            yield f"the headers have no such operator{suggest(node.type, known)}"

    def _should_be_known(self, node: Node) -> bool:
        """Only GE's own headers have Data, and they lack MindSpore's operators and the user's."""
        return "Data" in self.schemas and not (node.is_custom or node.type.startswith("Cust"))


def _port_mistakes(role: str, ports: Sequence[Port], uses: Sequence[PortUse]) -> Iterator[str]:
    declared = {port.name: port for port in ports}
    used = {use.name: use for use in uses}
    if unknown := [name for name in used if name not in declared]:
        for name in unknown:
            yield f"there is no {role} '{name}'{suggest(name, declared)}"
        return
    is_sound = True
    for name, port in declared.items():
        use = used.get(name)
        if port.variadicity == "single" and not (use and use.size):
            is_sound = False
            yield f"the {role} '{name}' is required"
        elif use and use.size and use.is_dynamic != bool(port.depth):
            yield f"the {role} '{name}' takes {'a list' if port.depth else 'one tensor'}"
    # GE's kernels find a tensor by its position, whatever its name.
    if is_sound and [*used] != [*declared][: len(used)]:
        yield f"the {role}s must be in the order {', '.join(declared)}, with none for a gap"


def _dtype_mistakes(tensors: list[tuple[Port, Attribute]]) -> Iterator[str]:
    for port, type in tensors:
        try:
            check_tensor(port, spec.dtype if (spec := spec_of(type)) else None, None)
        except OperatorError as error:
            yield str(error)


def _attribute_mistakes(schema: Definition, node: Node) -> Iterator[str]:
    declared = {port.spelling or port.name: port for port in schema.attributes}
    given = dict(node.attributes)
    for name, setting in given.items():
        if (port := declared.get(name)) is None:
            yield f"there is no attribute '{name}'{suggest(name, declared)}"
        elif setting.type != (expected := attribute_type(port)):
            yield f"the attribute '{name}' must be of type {expected}, not {setting.type}"
        elif port.kind.lowest is not None:
            try:
                check_range(name, setting.value, port.kind.lowest, None)
            except OperatorError as error:
                yield str(error)
    for name, port in declared.items():
        if port.required and name not in given:
            yield f"the attribute '{name}' is required"

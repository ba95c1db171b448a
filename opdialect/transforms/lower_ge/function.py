"""Lowers one function to a graph."""

from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FunctionType
from xdsl.ir import Block, Operation, Region, SSAValue

from opdialect.core.definition import Argument, Kind
from opdialect.core.dtypes import DTYPES, SCALAR_DTYPES
from opdialect.core.errors import OperatorError
from opdialect.core.spec import TensorSpec
from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.ge.constants import Constant
from opdialect.dialects.ge.node import Node, NodeOp, PortUse
from opdialect.dialects.ge.settings import Setting, map_elements
from opdialect.schema.attributes import value_of
from opdialect.schema.op_class import OperatorUse
from opdialect.schema.tensor_types import spec_of
from opdialect.transforms.lower_ge.calls import Call
from opdialect.transforms.lower_ge.folding import folded, tensors_in
from opdialect.transforms.lower_ge.graph import Graph, Tensor
from opdialect.transforms.lower_ge.routes import BUILT_IN, Route, Routes

_UNKNOWN = TensorSpec.trusted(None, None)


def mark(op: OperatorUse, name: str) -> Any:
    """A mark on the use, with or without `ge.` in front, or else a label of its definition."""
    for key in (f"ge.{name}", name):
        if key in op.attributes:
            return value_of(op.attributes[key])
    return dict(op.SCHEMA.definition.labels).get(name)


class FunctionLowering:
    """Builds the new body beside the old, which stays as it is until `commit`."""

    def __init__(self, function: func.FuncOp, routes: Routes, report: Report) -> None:
        self.function = function
        self.routes = routes
        self.report = report
        self.graph = Graph(function.function_type.inputs.data)
        self.tensors: dict[SSAValue, Tensor] = {}
        self.unadapted: dict[str, Operation] = {}
        """The first use of each operator that has no way into GE."""
        self.lost: set[Tensor] = set()
        """Stand-ins for the results of operations that failed."""

    def run(self) -> None:
        block = self.function.body.blocks[0]
        self.graph.location = self.function.location
        for old, new in zip(block.args, self.graph.block.args, strict=True):
            new.name_hint = old.name_hint
            self.lower_argument(old, new)
        for op in block.ops:
            self.graph.location = op.location
            try:
                self.lower(op)
            except OperatorError as error:
                # Without the type of an earlier result, this may be only an echo of that failure.
                operands = (self.tensors[operand] for operand in op.operands)
                if not any(each in self.lost and each.shape is None for each in operands):
                    self.report.error(location_of(op), f"{op.name}: {error}")
            for result in op.results:
                if result not in self.tensors:
                    self.lose(result, spec_of(result.type))

    def commit(self) -> None:
        function, block = self.function, self.graph.block
        assert block.last_op is not None
        outputs = block.last_op.operand_types
        function.function_type = FunctionType.from_lists(block.arg_types, outputs)
        function.detach_region(function.body)
        function.add_region(Region(block))

    def lose(self, value: SSAValue, spec: TensorSpec | None) -> None:
        stand_in = Block(arg_types=[value.type]).args[0]
        self.tensors[value] = Tensor(self.graph, spec or _UNKNOWN, stand_in)
        self.lost.add(self.tensors[value])

    def lower_argument(self, old: Any, value: SSAValue) -> None:
        if (spec := spec_of(old.type)) is None:
            message = f"a GE graph takes only tensors, but argument {old.index} is {old.type}"
            self.report.error(location_of(self.function), message)
            return self.lose(old, None)
        users = (use.operation for use in old.uses)
        if not any(isinstance(user, NodeOp) and user.node.type == "Data" for user in users):
            index = (("index", Setting("Int", old.index)),)
            node = Node("Data", (PortUse("x"),), (PortUse("y"),), index, name=old.name_hint)
            value = self.graph.add(node, [value], [old.type]).results[0]
        self.tensors[old] = Tensor(self.graph, spec, value)

    def lower(self, op: Operation) -> None:
        if isinstance(op, OperatorUse):
            self.lower_use(op)
        elif op.name == "arith.constant":
            self.tensors[op.results[0]] = self.constant(op.properties["value"])
        elif op.name == "tensor.cast":
            self.tensors[op.results[0]] = self.tensors[op.operands[0]]
        elif isinstance(op, NodeOp):
            copy = self.graph.add(op.node, self.values(op), op.result_types)
            for old, new in zip(op.results, copy.results, strict=True):
                self.tensors[old] = Tensor(self.graph, spec_of(old.type) or _UNKNOWN, new)
        elif isinstance(op, func.ReturnOp):
            self.graph.block.add_op(func.ReturnOp(*self.values(op)))
        else:
            self.unadapted.setdefault(op.name, op)

    def values(self, op: Operation) -> list[SSAValue]:
        return [self.tensors[operand].value for operand in op.operands]

    def constant(self, attribute: Any) -> Tensor:
        if isinstance(attribute, DenseIntOrFPElementsAttr):
            return self.graph.constant(_dense(attribute))
        if type(scalar := value_of(attribute)) not in SCALAR_DTYPES:
            raise OperatorError("GE has no constant of this type")
        return self.graph.scalar(scalar)

    def lower_use(self, op: OperatorUse) -> None:
        route = self.routes[op.SCHEMA]
        if op.regions:
            raise OperatorError("subgraphs cannot be lowered")
        declared = op.SCHEMA.form.results_of(op)
        call = self.call(op, route, declared)
        is_foldable = route.schema.definition.dialect == BUILT_IN
        made = folded(call) if is_foldable and not mark(op, "no_need_constant_folding") else None
        try:
            made = made or self.build(op, route, call)
        finally:
            for at, (values, like) in enumerate(zip(declared, call.results, strict=True)):
                members = values if type(values) is tuple else (values,) if values else ()
                if made is not None and at < len(made):
                    self.tensors.update(zip(members, tensors_in(made[at]), strict=False))
                else:
                    for value, tensor in zip(members, tensors_in(like), strict=False):
                        self.lose(value, tensor.spec)
        for result, values in zip(op.SCHEMA.definition.results, declared, strict=True):
            members = values if type(values) is tuple else (values,) if values else ()
            if made and any(each.uses and self.tensors[each] in self.lost for each in members):
                raise OperatorError(f"its result '{result.name}' is used, but GE does not give it")

    def build(self, op: OperatorUse, route: Route, call: Call) -> list[Any] | None:
        definition = call.definition
        if route.decomposition:
            for argument in definition.attributes:
                if isinstance(call.arguments[argument.name], Tensor):
                    raise OperatorError(f"GE needs '{argument.name}' to be a constant")
            made = route.decomposition(call, *call.arguments.values())
            return made if isinstance(made, list) else [made]
        if route.adapter is None:
            self.unadapted.setdefault(op.name, op)
            return None
        for argument in definition.arguments:
            if argument.written:
                raise OperatorError(f"a GE graph cannot write '{argument.name}' in place")
        if len(route.adapter.outputs) > len(definition.tensor_results) and None in call.results:
            raise OperatorError("a GE operator gives only tensors")
        return call.adapted()

    def call(self, op: OperatorUse, route: Route, declared: list[Any]) -> Call:
        schema = route.schema
        definition = schema.definition
        given = [map_elements(self.known, value) for value in op.SCHEMA.arguments_of(op)]
        if schema is not op.SCHEMA:
            given = schema.bind(given, {})
            if len(declared) != len(definition.results):
                raise OperatorError(f"its results are not those of {definition.op_name}")
        outlines = [*map(_outline, definition.arguments, given)]
        prepared = schema.calls.inference.prepare(outlines)
        arguments = {
            argument.name: self.converted(argument, value, ready)
            for argument, value, ready in zip(definition.arguments, given, prepared, strict=True)
        }
        inferred = schema.infer(*outlines) if schema.rule else [None] * len(declared)
        results = [*map(self.result, declared, inferred)]
        marked_format = mark(op, "io_format")
        return Call(
            self.graph,
            definition,
            arguments,
            results,
            route.adapter,
            marked_format,
            route.is_custom,
        )

    def known(self, value: Any) -> Any:
        if isinstance(value, DenseIntOrFPElementsAttr):
            return self.graph.constant(_dense(value))
        return self.tensors[value] if isinstance(value, SSAValue) else value

    def converted(self, argument: Argument, value: Any, ready: Any) -> Any:
        """`ready` is the argument as the shape rule sees it, with its promoted dtype."""
        if argument.kind is Kind.TENSOR and value is not None:
            if argument.depth:
                return tuple(map(self.promoted, value, ready))
            return self.promoted(value, ready)
        is_tensor = isinstance(value, Tensor) and value.scalar is None
        stays_tensor = is_tensor and (argument.kind is Kind.ANY or value.constant is None)
        return value if argument.kind is Kind.VALUE or stays_tensor else ready

    def promoted(self, value: Any, ready: Any) -> Tensor:
        tensor = value if isinstance(value, Tensor) else self.graph.scalar(value)
        return tensor.cast(ready.dtype if isinstance(ready.dtype, str) else tensor.dtype)

    def result(self, declared: Any, inferred: Any) -> Any:
        """A tensor of the type that the program and the shape rule give together."""
        if type(declared) is tuple:
            specs = inferred if type(inferred) is list else [None] * len(declared)
            return [*map(self.result, declared, specs)]
        if declared is None or (spec := spec_of(declared.type)) is None:
            return None
        return Tensor(self.graph, spec if inferred in (None, spec) else _merged(spec, inferred))


def _outline(argument: Argument, value: Any) -> Any:
    """An argument as `infer` takes it."""
    if type(value) is tuple and argument.is_operand:
        return [_outline(argument, member) for member in value]
    if not isinstance(value, Tensor):
        return value
    if value.scalar is not None:
        return value.scalar
    return value.constant.array() if value.constant and not argument.is_operand else value.spec


def _merged(declared: TensorSpec, inferred: TensorSpec) -> TensorSpec:
    shape = declared.shape if inferred.shape is None else inferred.shape
    if shape is not None and declared.shape is not None:
        pairs = zip(declared.shape, shape, strict=False)
        shape = tuple(
            [one if isinstance(one, int) or other is None else other for one, other in pairs]
        )
    return TensorSpec.trusted(shape, declared.dtype or inferred.dtype)


def _dense(attribute: DenseIntOrFPElementsAttr[Any]) -> Constant:
    spec: Any = spec_of(attribute.type)
    if spec is None or spec.dtype not in DTYPES:
        raise OperatorError(f"GE has no constant of type {attribute.type}")
    data = attribute.data.data
    # xDSL stores true with all bits set, which NumPy and GE do not expect.
    return Constant(
        spec.dtype, spec.shape, bytes(map(bool, data)) if spec.dtype == "bool" else data
    )

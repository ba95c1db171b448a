"""Functors by name, and what a call of one means."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType, ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import Parser
from xdsl.rewriter import Rewriter
from xdsl.utils.exceptions import ParseError

from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.dialects.constants import TensorConstant, dense_of
from opdialect.dialects.shapecalc import regions, values
from opdialect.dialects.shapecalc.functors import INPUT_TYPES, SHAPES, FunctorAttr
from opdialect.dialects.shapecalc.types import INT, SHAPE, TENSOR
from opdialect.model.built_in import built_in_functors
from opdialect.model.errors import OperatorError, counted, suggest
from opdialect.operators.functor import Functor
from opdialect.operators.operations import top_level
from opdialect.rules.callees import copy_body
from opdialect.rules.constants import constant_op


class UnknownFunctorError(OperatorError, KeyError):
    __str__ = OperatorError.__str__


class FunctorRegistry(Mapping[str, Functor]):
    """Functors by name. A new registry knows the shipped ones."""

    def __init__(
        self, functors: Iterable[Functor] = (), inherited: Mapping[str, Functor] | None = None
    ) -> None:
        """`functors` shadow those of `inherited`, so shipping more breaks no stored program."""
        self._inherited = inherited
        self._own: dict[str, Functor] = {}
        for functor in functors:
            self._add(functor, self._own)

    @classmethod
    def of(cls, context: Context | None, module: ModuleOp) -> "FunctorRegistry":
        """Those that a program can call: the module's, and then the context's."""
        functors = (op for op in top_level(module) if isinstance(op, regions.FunctorOp))
        declared = {op.sym_name.data: op for op in functors}
        return cls(map(Functor.of, declared.values()), getattr(context, "functors", None))

    @property
    def _outer(self) -> Mapping[str, Functor]:
        return built_in_functors() if self._inherited is None else self._inherited

    def register(self, functor: Functor) -> Functor:
        self._add(functor, self)
        return functor

    def _add(self, functor: Functor, taken: Mapping[str, Functor]) -> None:
        if functor.name in taken or self._own.setdefault(functor.name, functor) is not functor:
            raise OperatorError(f"a functor named '{functor.name}' is already registered")

    def __contains__(self, name: object) -> bool:
        return name in self._own or name in self._outer

    def __getitem__(self, name: str) -> Functor:
        if name not in self:
            raise UnknownFunctorError(f"unknown functor '{name}'{suggest(name, self)}")
        return self._own[name] if name in self._own else self._outer[name]

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._own, *self._outer]))

    def __len__(self) -> int:
        return len([*iter(self)])

    def resolve(self, attribute: FunctorAttr | str) -> Functor:
        """The functor whose `attribute` this is, or is the text of."""
        if isinstance(attribute, str):
            attribute = _parse_attribute(attribute)
        return self[attribute.symbol].with_parameters(**attribute.values)

    def region_of(self, calc: regions.CalcOp) -> Region:
        """What `calc` runs: its own region, or a new one that does what its functor does."""
        if calc.functor is None:
            return calc.body
        functor = self.resolve(calc.functor)
        block = Block(arg_types=map(regions.type_inside, calc.operand_types))
        try:
            _Expansion(functor, calc, block).write()
        except OperatorError as error:
            raise error.within(functor.name) from None
        return Region(block)

    def verify_calls(self, calls: Iterable[regions.CalcOp], report: Report) -> None:
        passed: set[tuple[object, ...]] = set()
        for call in calls:
            are_constant = [isinstance(each.owner, arith.ConstantOp) for each in call.operands]
            key = (call.functor, call.groups, call.operand_types, call.result_types, *are_constant)
            if key not in passed:
                try:
                    self.region_of(call).drop_all_references()
                    passed.add(key)
                except OperatorError as error:
                    report.error(location_of(call), str(error))


def with_calls_inlined(rule: Region) -> Region | None:
    """A copy of an operator's rule that stands alone. None if the verifier refuses a call in it."""
    module, copy = rule.get_toplevel_object(), rule.clone()
    functors = (
        FunctorRegistry.of(None, module) if isinstance(module, ModuleOp) else FunctorRegistry()
    )
    for call in [op for op in copy.walk() if isinstance(op, regions.CalcOp)]:
        try:
            Rewriter.replace_op(call, *copy_body(functors.region_of(call), call.operands))
        except OperatorError:
            return None
    return copy


def _parse_attribute(text: str) -> FunctorAttr:
    context = Context()
    context.load_attr_or_type(FunctorAttr)
    try:
        attribute = Parser(context, text).parse_attribute()
    except ParseError as error:
        raise OperatorError(f"{text!r} names no functor: {error.msg}") from None
    if not isinstance(attribute, FunctorAttr):
        raise OperatorError(f"{text!r} names no functor")
    return attribute


class _Expansion:
    """Gathers a call's operands into inputs, runs the functor and hands out its outputs."""

    def __init__(self, functor: Functor, calc: regions.CalcOp, block: Block) -> None:
        self.functor = functor
        self.calc = calc
        self.block = block

    def add(self, op: Operation) -> SSAValue:
        self.block.add_op(op)
        return op.results[0]

    def write(self) -> None:
        functor, places = self.functor, iter(range(len(self.calc.operands)))
        arguments = [
            self._input(name, kind, [next(places) for _ in range(size)])
            for (name, kind), size in zip(functor.inputs, self._group_sizes(), strict=True)
        ]
        for name, value in functor.parameters.items():
            arguments.append(self.add(constant_op(value, functor.parameter_types[name])))
        body, outputs = copy_body(functor.region, arguments)
        self.block.add_ops(body)
        wanted = self.calc.result_types
        if functor.has_varying_outputs and wanted != (SHAPES,):
            outputs = self._spread(outputs[0], len(wanted))
        if (found := tuple(output.type for output in outputs)) != wanted:
            raise OperatorError(f"the results must have the types ({', '.join(map(str, found))})")
        self.block.add_op(regions.YieldOp.of(outputs))

    def _group_sizes(self) -> Sequence[int]:
        groups, count = self.calc.groups, len(self.calc.operands)
        if not groups:
            return self.functor.group_sizes(count)
        are_counts = all(type(size) is int and size >= 0 for size in groups)
        if not are_counts or len(groups) != len(self.functor.inputs) or sum(groups) != count:
            inputs = counted(len(self.functor.inputs), "input")
            raise OperatorError(f"'groups' must share {counted(count, 'operand')} among {inputs}")
        return groups

    def _input(self, name: str, kind: str, places: Sequence[int]) -> SSAValue:
        type = INPUT_TYPES[kind]
        for place in places:
            regions.name_value(self.block.args[place], name)
        if len(places) == 1 and self.block.args[places[0]].type == type:
            return self.block.args[places[0]]
        if len(places) != 1 and kind in ("int", "shape"):
            raise OperatorError(f"'{name}' is no tuple, but has {len(places)} operands")
        members = [self._member(name, kind, place) for place in places]
        if type == SHAPES:
            return self.add(values.ListOp.on(*members, type=SHAPES))
        joined, *others = members or [self.add(constant_op((), SHAPE))]
        for other in others:
            joined = self.add(values.ConcatOp.on(joined, other))
        return joined

    def _member(self, name: str, kind: str, place: int) -> SSAValue:
        argument, type = self.block.args[place], INT if kind == "int" else SHAPE
        if argument.type == type:
            return argument
        if "shape" in kind:
            if argument.type == TENSOR:
                return self.add(values.ShapeOp.on(argument))
            raise OperatorError(f"'{name}' needs a tensor or a list<i64>, got {argument.type}")
        if argument.type == INT:
            return self.add(values.ListOp.on(argument, type=SHAPE))
        contents = constant_ints(self.calc.operands[place])
        if contents is not None and (type == SHAPE or len(contents) == 1):
            return self.add(constant_op(contents if type == SHAPE else contents[0], type))
        expected = "an i64" if type == INT else "an i64, a list<i64>"
        found: Attribute = self.calc.operands[place].type
        raise OperatorError(f"'{name}' needs {expected} or a constant int tensor, got {found}")

    def _spread(self, outputs: SSAValue, count: int) -> list[SSAValue]:
        length = self.add(values.LengthOp.on(outputs))
        fits = self.add(arith.CmpiOp(length, self.add(constant_op(count, INT)), "eq"))
        message = f"the call has {counted(count, 'result')}, but the functor gives {{}}"
        self.block.add_op(regions.RequireOp.of([fits, length], message=message))
        indices = [self.add(constant_op(index, INT)) for index in range(count)]
        return [self.add(values.GetOp.on(outputs, index)) for index in indices]


def constant_ints(tensor: SSAValue) -> tuple[int, ...] | None:
    constant = tensor.owner.value if isinstance(tensor.owner, arith.ConstantOp) else None
    if not isinstance(constant, TensorConstant):
        return None
    try:
        dense = dense_of(constant)
    except OperatorError:  # The verifier reports a resource that is missing.
        return None
    if len(dense.type.get_shape()) > 1 or not isinstance(dense.get_element_type(), IntegerType):
        return None
    elements: Any = dense.get_values()
    return tuple(map(int, elements))

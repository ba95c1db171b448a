"""The `dot` target: a Graphviz picture of each function's data flow, or of each stub's steps.

A function's picture has its tensors and the operations on them. Shape arithmetic is left out.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from xdsl.context import Context
from xdsl.dialects import arith, func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from opdialect.diagnostics import error_at
from opdialect.dialects import pyboost
from opdialect.dialects.literals import literal_text, named_literal_text
from opdialect.dialects.traits import holds_program
from opdialect.operators.attributes import value_of
from opdialect.operators.context import SchemaFinder, schema_finder
from opdialect.operators.operations import is_tensor, is_tensor_cast, top_level
from opdialect.operators.operator import Schema
from opdialect.operators.tensor_types import spec_of

_LONGEST_LINE = 48
_STYLES = {
    "argument": 'shape=oval, fillcolor="#d9ead3"',
    "result": 'shape=oval, fillcolor="#fce5cd"',
    "constant": 'fillcolor="#eeeeee"',
    "operation": 'fillcolor="#dbe9f6"',
    "writer": 'fillcolor="#f4cccc"',
}
_HEADER = (
    'graph [fontname="Helvetica", labeljust=l, color="#999999", style=rounded]',
    'node [fontname="Helvetica", fontsize=11, shape=box, style="rounded,filled"]',
    'edge [fontname="Helvetica", fontsize=9, color="#555555", arrowsize=0.7]',
)


def emit(context: Context, module: ModuleOp) -> str:
    functions = [op for op in top_level(module) if isinstance(op, func.FuncOp) and op.body.blocks]
    stubs = [op for op in top_level(module) if isinstance(op, pyboost.StubOp)]
    if not functions and not stubs:
        problem = "the input has no function to draw; add --lower-pyboost to draw its stubs"
        raise error_at(None, problem)
    picture = _Picture()
    with picture.braces("digraph"):
        picture.add(*_HEADER)
        for function in functions:
            _DataFlow(picture, schema_finder(context, module)).draw(function)
        for stub in () if functions else stubs:
            _draw_steps(picture, stub)
    return "\n".join(picture.lines) + "\n"


class _Picture:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._depth = 0

    def add(self, *lines: str) -> None:
        self.lines += ("  " * self._depth + line for line in lines)

    @contextmanager
    def braces(self, header: str) -> Iterator[None]:
        self.add(f"{header} {{")
        self._depth += 1
        yield
        self._depth -= 1
        self.add("}")

    @contextmanager
    def cluster(self, title: str) -> Iterator[None]:
        with self.braces(f"subgraph cluster{len(self.lines)}"):
            self.add(f"label={_label([title])}")
            yield

    def node(self, style: str, lines: Iterable[str]) -> str:
        name = f"n{len(self.lines)}"
        self.add(f"{name} [label={_label(lines)}, {_STYLES[style]}]")
        return name

    def edge(self, source: str, target: str, text: str = "") -> None:
        self.add(f"{source} -> {target}" + (f" [label={_label([f' {text}'])}]" if text else ""))


def _label(lines: Iterable[str]) -> str:
    """Users' text stays text: Graphviz gives meaning to backslashes and to HTML's entities."""

    def escaped(line: str) -> str:
        line = line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 3]}..."
        line = "".join(each if each.isprintable() else "?" for each in line)
        return line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")

    return '"' + "\\n".join(map(escaped, lines)) + '"'


class _DataFlow:
    def __init__(self, picture: _Picture, schema_of: SchemaFinder) -> None:
        self._picture = picture
        self._schema_of = schema_of
        self._sources: dict[SSAValue, str] = {}
        """The node that gives each tensor."""
        self._edges: list[tuple[SSAValue, str]] = []

    def draw(self, function: func.FuncOp) -> None:
        with self._picture.cluster(f"@{function.sym_name.data}"):
            for block in function.body.blocks:
                self._draw_block(block)
        # An edge inside a cluster would pull both of its nodes into it.
        for value, target in self._edges:
            while value not in self._sources:
                value = value.owner.operands[0]  # pyright: ignore[reportAttributeAccessIssue]
            self._picture.edge(self._sources[value], target, _type_text(value))

    def _draw_block(self, block: Block) -> None:
        for argument in filter(is_tensor, block.args):
            name = argument.name_hint or f"argument {argument.index}"
            self._sources[argument] = self._picture.node("argument", [name])
        for op in block.ops:
            if isinstance(op, func.ReturnOp):
                for at, value in enumerate(op.operands):
                    self._connect([value], self._picture.node("result", [f"result {at}"]))
            elif op.regions and holds_program(op) and any(map(_has_tensors, op.walk())):
                self._draw_regions(op)
            elif not is_tensor_cast(op) and (
                self._schema_of(op) or any(map(is_tensor, op.results))
            ):
                self._draw_node(op)

    def _draw_regions(self, op: Operation) -> None:
        blocks = [block for region in op.regions for block in region.blocks]
        for at, block in enumerate(blocks):
            with self._picture.cluster(f"{op.name}, region {at}" if blocks[1:] else op.name):
                self._draw_block(block)
        node = self._draw_node(op)
        for block in blocks:
            self._connect(block.last_op.operands if block.last_op else (), node)

    def _draw_node(self, op: Operation) -> str:
        if schema := self._schema_of(op):
            style = "writer" if schema.definition.writes_arguments else "operation"
            lines = [schema.definition.op_name, *_settings(schema, op)]
        elif isinstance(op, arith.ConstantOp):
            style, lines = "constant", [op.result.name_hint or "constant"]
        elif isinstance(op, func.CallOp):
            style, lines = "operation", [f"call {op.callee}"]
        else:
            style, lines = "operation", [op.name]
        node = self._picture.node(style, lines)
        self._connect(op.operands, node)
        self._sources.update(dict.fromkeys(op.results, node))
        return node

    def _connect(self, values: Iterable[SSAValue], node: str) -> None:
        self._edges += ((value, node) for value in values if is_tensor(value))


def _has_tensors(op: Operation) -> bool:
    return any(map(is_tensor, op.results))


def _settings(schema: Schema, op: Operation) -> Iterator[str]:
    """The arguments that are neither tensors, nor computed, nor at their default."""
    for argument, given in zip(schema.definition.arguments, schema.arguments_of(op), strict=True):
        if isinstance(given, SSAValue):
            if is_tensor(given) or not isinstance(given.owner, arith.ConstantOp):
                continue
            given = value_of(given.owner.value)
        elif argument.is_operand:
            continue
        if given != argument.default:
            yield f"{argument.name} = {literal_text(given)}"


def _type_text(value: SSAValue) -> str:
    if (spec := spec_of(value.type)) is None:
        return str(value.type)
    sizes = ["..."] if spec.shape is None else ["?" if x is None else str(x) for x in spec.shape]
    return f"{spec.dtype or ''}[{', '.join(sizes)}]"


def _draw_steps(picture: _Picture, stub: pyboost.StubOp) -> None:
    nodes: dict[SSAValue, str] = {}
    with picture.cluster(f"{stub.operator}"):
        for op in stub.body.ops:
            if isinstance(op, pyboost.ArgumentOp):
                node = picture.node("argument", [op.keyword])
            else:
                options = (named_literal_text(key, getattr(op, key)) for key in op.attributes)
                style = "result" if isinstance(op, pyboost.ReturnOp) else "operation"
                node = picture.node(style, [op.name, *options])
            for source in dict.fromkeys(map(nodes.__getitem__, op.operands)):
                picture.edge(source, node)
            nodes.update(dict.fromkeys(op.results, node))

"""Removes the writes from the body of one function."""

from typing import NamedTuple

from xdsl.ir import Block, Operation

from opdialect.operators.aliasing import written_operands
from opdialect.operators.operator import Schema
from opdialect.transforms.functionalize.analysis import Analysis, CallFilter
from opdialect.transforms.functionalize.rewriting import COPY, Rewriting
from opdialect.transforms.functionalize.views import is_described
from opdialect.transforms.programs import Program


class Removal(NamedTuple):
    writers: dict[Operation, Operation]
    """Each `ms.clone` that is still written, with the operation that writes it."""
    argument_writes: dict[int, Operation]
    """The first write to each argument that has one."""
    disjoint: list[int]
    """The arguments that no other may overlap."""
    relies_on_layouts: bool
    """Whether the arguments must be row-major."""


def is_write(program: Program, op: Operation) -> bool:
    schema = program.schema_of(op)
    return schema is not None and bool(written_operands(schema, op))


def hides_aliasing(composite: Schema) -> bool:
    """Whether to expand it first, so that its writes are `ms.inplace_copy`s and its views known."""
    definition = composite.definition
    if definition.effects.view is not None:
        return not is_described(composite)
    return definition.writes_arguments and definition.op_name != COPY


def remove_writes(
    program: Program,
    body: Block,
    verb: str,
    copies_back: bool = True,
    shares: CallFilter = lambda call: False,
) -> Removal:
    """An operator other than `ms.inplace_copy` goes on writing, but a clone that nothing else sees.

    Without `copies_back` the arguments keep their elements. `verb` says in an error what cannot
    be done, and `shares` tells the calls whose results may be their operands, or views of them.
    """
    if not any(is_write(program, op) for op in body.walk()):
        return Removal({}, {}, [], False)
    analysis = Analysis(program, body, verb, shares)
    if copies_back:
        analysis.require_known_arguments()
    rewriting = Rewriting(program, analysis, body)
    rewriting.run(copies_back)
    disjoint = analysis.arguments_that_must_not_overlap()
    writers = {index: alias.storage.first_writer for index, alias in analysis.arguments.items()}
    writes = {index: writer for index, writer in writers.items() if writer is not None}
    return Removal(rewriting.writers, writes, disjoint, analysis.relies_on_layouts())

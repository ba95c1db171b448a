"""Definitions into a module, and back out of one."""

from collections.abc import Iterable, Iterator, Mapping

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.irdl import irdl
from xdsl.ir import Block, Operation, Region
from xdsl.rewriter import InsertPoint, Rewriter

from opdialect.diagnostics import Report
from opdialect.dialects.opdef import OperatorOp
from opdialect.dialects.opdef.regions import applications
from opdialect.model.definition import Definition
from opdialect.model.validation import mistakes
from opdialect.operators.context import (
    OperatorContext,
    remember_kernels,
    report_conflict,
    schema_from_ir,
    schema_named,
)
from opdialect.operators.irdl.writing import irdl_operation
from opdialect.operators.operations import top_level
from opdialect.operators.operator import Schema


def declare_all(
    definitions: Iterable[Definition],
    context: OperatorContext,
    report: Report,
    like: str | None = None,
) -> ModuleOp:
    """What a frontend ends with. Definitions with mistakes are reported and left out."""
    schemas: Iterable[Schema] = map(Schema, definitions)
    if like is not None:
        from opdialect.operators.likeness import likened

        schemas = likened(schemas, like, report)
    return declare(declarations_of(schemas, report), context, report)


def declare(ops: list[Operation], context: OperatorContext, report: Report) -> ModuleOp:
    module = ModuleOp(ops)
    for op in ops:
        context.declare(op, report)
    return module


def undeclared_schemas(context: OperatorContext, module: ModuleOp) -> list[Schema]:
    """The operators that `module` uses, and that neither it nor a loaded dialect defines."""
    if not (context.has_adopted and (adopted := context.adopt(module))):
        return []
    declared = {schema.definition.op_name for schema in declared_schemas(module)}
    return [schema for schema in adopted if schema.definition.op_name not in declared]


def declare_used(context: OperatorContext, module: ModuleOp) -> None:
    """Adds the definitions that `module` lacks, so that it stands alone once its uses are lowered
    or printed."""
    if not (schemas := undeclared_schemas(context, module)):
        return
    report, names = Report(), {schema.definition.op_name for schema in schemas}
    for schema in schemas:
        declarations_of([schema], report)  # Compiling its regions finds the operators they call.
        for name, callee in schema.applied.items():
            if name not in names and not callee.library.is_built_in:
                names.add(name)
                schemas.append(callee.schema)
    report.raise_errors()
    Rewriter.insert_op(declarations_of(schemas, report), InsertPoint.at_start(module.body.block))
    drop_repeats(module)


def declarations_of(schemas: Iterable[Schema], report: Report) -> list[Operation]:
    """One `irdl.dialect` for each dialect, then the `opdef.operator`s."""
    dialects: dict[str, list[Operation]] = {}
    siblings: list[Operation] = []
    distinct = {
        schema.definition.op_name: schema
        for schema in _distinct(_with_callees(schemas, report), report)
    }
    for schema in distinct.values():
        definition = schema.definition
        with report.collecting():
            gradient = _unambiguous_gradient(schema, distinct, report)
            if not schema.is_built_in:
                _ = schema.rule  # Deriving it finds the mistakes in a body's calls.
            regions = [each and each.clone() for each in (schema.own_rule, gradient, schema.body)]
            if not schema.is_plain or any(regions):
                siblings.append(sibling := OperatorOp.of(definition, *regions))
                remember_kernels(sibling, schema.kernels)
            operation = (
                schema.signature.op.clone() if schema.signature else irdl_operation(definition)
            )
            dialects.setdefault(definition.dialect, []).append(operation)
    return [
        *(irdl.DialectOp(name, Region(Block(ops))) for name, ops in dialects.items()),
        *siblings,
    ]


def _with_callees(schemas: Iterable[Schema], report: Report) -> list[Schema]:
    """A body needs the operators that it calls, unless every context knows them."""
    found = list(schemas)
    seen = set(found)
    for schema in found:
        with report.collecting():
            for callee in schema.callees:
                if callee not in seen and not callee.is_built_in:
                    seen.add(callee)
                    found.append(callee)
    return found


def _unambiguous_gradient(
    schema: Schema, declared: Mapping[str, Schema], report: Report
) -> Region | None:
    """In IR an operator is only a name, which here could come to mean another library's."""
    gradient = schema.gradient
    for name in {call.operator for call in applications(gradient)} & {*schema.applied}:
        if name in declared and declared[name] is not schema.callee(name):
            report.warning(
                schema.definition.location,
                f"the gradient of '{schema.definition.name}' is left out, because it calls the "
                f"'{name}' of another library; give this dialect a name of its own",
            )
            return None
    return gradient


def _distinct(schemas: Iterable[Schema], report: Report) -> Iterator[Schema]:
    by_symbol: dict[str, Schema] = {}
    for schema in schemas:
        definition = schema.definition
        found = [*mistakes(definition)]
        for location, message in found:
            report.error(location, message)
        first = by_symbol.setdefault(definition.op_name, schema)
        if first is schema:
            if not found:
                yield schema
        else:
            report_repeat(first, schema, report)


def report_repeat(first: Schema, second: Schema, report: Report) -> None:
    """Two definitions may have one name in the IR only if they are the same."""
    earlier, later = first.definition, second.definition
    if earlier.dialect != later.dialect:
        return
    if earlier.name != later.name:
        clash = f"'{earlier.name}' and '{later.name}' are both '{later.op_name}' in the IR"
        report.error(earlier.location, clash)
        report.error(later.location, clash)
    elif earlier.same_as(later) and _rule_text(first) == _rule_text(second):
        report.warning(later.location, f"'{later.name}' is defined again, as at {earlier.location}")
    else:
        report_conflict(report, later.name, earlier.location, later.location)


def _rule_text(schema: Schema) -> str:
    rule, body = (each and each.clone() for each in (schema.own_rule, schema.body))
    return str(OperatorOp.of(schema.definition, rule, body=body).clone(clone_name_hints=False))


def declared_schemas(module: ModuleOp, context: Context | None = None) -> list[Schema]:
    """The operators that a module defines, in order. Their bodies may call those of `context`."""
    siblings: dict[str, OperatorOp] = {}
    operations: list[tuple[str, irdl.OperationOp]] = []
    for op in top_level(module):
        if isinstance(op, OperatorOp):
            siblings[op.payload.data.op_name] = op
        elif isinstance(op, irdl.DialectOp):
            members = (member for member in op.body.ops if isinstance(member, irdl.OperationOp))
            operations += ((op.sym_name.data, member) for member in members)
    schemas: list[Schema] = []
    by_name: dict[str, Schema] = {}

    def neighbour(name: str) -> Schema | None:
        return by_name.get(name) or (context and schema_named(context, name))

    for dialect, operation in operations:
        name = f"{dialect}.{operation.sym_name.data}"
        schemas.append(schema_from_ir(dialect, operation, siblings.get(name), neighbour))
        by_name[name] = schemas[-1]
    return schemas


def drop_repeats(module: ModuleOp) -> None:
    """Leaves one `irdl.dialect` of each name and one definition of each operator.

    The context has already reported the repeats that differ.
    """
    dialects: dict[str, irdl.DialectOp] = {}
    seen: set[tuple[str, ...]] = set()

    def is_new(*key: str) -> bool:
        return key not in seen and not seen.add(key)

    for op in [op for block in module.body.blocks for op in block.ops]:
        if isinstance(op, OperatorOp) and not is_new(op.payload.data.op_name):
            op.detach()
        elif isinstance(op, irdl.DialectOp) and op.body.blocks:
            first = dialects.setdefault(op.sym_name.data, op)
            for member in list(op.body.ops):
                name = getattr(member, "sym_name", None)
                is_kept = name is None or is_new(op.sym_name.data, name.data)
                if first is not op or not is_kept:
                    member.detach()
                    if is_kept:
                        first.body.block.add_op(member)
            if first is not op:
                op.detach()

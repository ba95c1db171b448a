"""`like="ms"`: an imported operator takes its meaning from the built-in one of the same name."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from xdsl.ir import Block, Region

from opdialect.diagnostics import Report
from opdialect.dialects.opdef.regions import ApplyOp, body_signature
from opdialect.dialects.shapecalc.regions import YieldOp, name_value
from opdialect.model.built_in import BUILT_IN, built_in_library
from opdialect.model.definition import Argument, Definition
from opdialect.model.errors import UsageError, choose
from opdialect.operators.operator import Schema


def likened(schemas: Iterable[Schema], like: str, report: Report) -> Iterator[Schema]:
    """An operator whose namesake has another signature stays as it is, with a warning."""
    choose("value of 'like'", like, {BUILT_IN: None})
    library = built_in_library(like)
    for schema in schemas:
        definition = schema.definition
        if definition.dialect == like:
            raise UsageError(f"operators that are like '{like}' need a dialect of another name")
        if definition.name not in library:
            yield schema
            continue
        model: Schema = library[definition.name].schema
        if difference := next(_differences(definition, model.definition), None):
            message = f"'{definition.name}' gets nothing from '{model.definition.op_name}'"
            report.warning(definition.location, f"{message}, because {difference}")
            yield schema
        else:
            yield _like(definition, model)


def _differences(own: Definition, model: Definition) -> Iterator[str]:
    def contrast(subject: str, ours: object, theirs: object) -> Iterator[str]:
        if ours != theirs:
            yield f"{subject} {ours} here, and {theirs} there"

    def listed(words: Iterable[str]) -> str:
        return f"({', '.join(words)})"

    sides = own, model
    yield from contrast("it takes", *(listed(a.name for a in each.arguments) for each in sides))
    for ours, theirs in zip(own.arguments, model.arguments, strict=True):
        yield from contrast(f"'{ours.name}' is", _declared(ours), _declared(theirs))
    yield from contrast("it gives", *(listed(r.type_name for r in each.results) for each in sides))
    groups = (listed(sorted(listed(sorted(g)) for g in each.dtype_groups)) for each in sides)
    yield from contrast("it promotes", *groups)


def _declared(argument: Argument) -> str:
    """All of an argument that a source without rules can say."""
    text = " or ".join([argument.type_name, *sorted(argument.casts)])
    text += "" if argument.required else f" = {argument.default!r}"
    return f"{text} through {argument.handler}" if argument.handler else text


def _like(own: Definition, model: Schema) -> Schema:
    """It also takes the model's constraints, which the rule relies on, and the model's effects.

    The kernel comes as a body that calls the model, which serves every host and survives as text.
    """
    theirs = model.definition
    definition = replace(
        own,
        arguments=tuple(
            replace(taken, location=kept.location, mindspore=kept.mindspore)
            for kept, taken in zip(own.arguments, theirs.arguments, strict=True)
        ),
        results=tuple(
            replace(taken, name=kept.name, location=kept.location)
            for kept, taken in zip(own.results, theirs.results, strict=True)
        ),
        effects=theirs.effects,
        commutative=theirs.commutative,
        differentiable=own.differentiable and theirs.differentiable,
        labels=tuple({**dict(theirs.labels), **dict(own.labels)}.items()),
        doc=own.doc or theirs.doc,
    )
    has_gradient = definition.differentiable and model.has_own_gradient
    gradient = (lambda: model.gradient) if has_gradient else None
    return Schema(definition, lambda: model.rule, gradient, body=lambda: _call_of(theirs))


def _call_of(callee: Definition) -> Region:
    takes, gives = body_signature(callee)
    block = Block(arg_types=takes)
    for value, argument in zip(block.args, callee.arguments, strict=True):
        name_value(value, argument.name)
    call = ApplyOp.of(block.args, gives, operator=callee.op_name, writes=callee.writes_arguments)
    block.add_ops([call, YieldOp.of(call.results)])
    return Region(block)

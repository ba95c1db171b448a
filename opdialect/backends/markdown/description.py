"""What the reference and `opdialect show` say of an operator.

`quote` marks a name or a value that came from the user, as the output needs it.
"""

from collections.abc import Callable, Iterable, Iterator

from opdialect.dialects.opdef.regions import applications
from opdialect.model.definition import Argument, Definition, Port, Result
from opdialect.model.python_text import python_literal
from opdialect.operators.operator import Schema

Quote = Callable[[str], str]

_LINE_LENGTH = 100


def signature(definition: Definition) -> list[str]:
    arguments = [*map(_port, definition.arguments)]
    end = f") -> ({', '.join(map(_port, definition.results))})" if definition.results else ")"
    if len(line := f"{definition.name}({', '.join(arguments)}{end}") <= _LINE_LENGTH:
        return [line]
    return [f"{definition.name}(", *(f"    {argument}," for argument in arguments), end]


def summary(definition: Definition) -> str:
    """The first paragraph of its documentation, on one line."""
    return " ".join(definition.doc.strip().partition("\n\n")[0].split())


def _port(port: Port) -> str:
    text = f"{port.name}: {port.type_name}"
    if isinstance(port, Argument) and not port.required:
        text += f" = {python_literal(port.default)}"  # pyright: ignore[reportArgumentType]
    return text


def constraints(port: Port, quote: Quote) -> str:
    """A sentence, or an empty string for a port that its type describes in full."""
    text = "; ".join(_constraints(port, quote))
    return text and f"{text[0].upper()}{text[1:]}."


def _constraints(port: Port, quote: Quote) -> Iterator[str]:
    if port.dtypes:
        yield f"{'dtype' if port.is_operand else 'one of'} {', '.join(port.dtypes)}"
    if port.ranks:
        yield f"rank {' or '.join(map(str, port.ranks))}"
    if isinstance(port, Argument):
        if port.choices:
            yield f"one of {_listed(port.choices, quote)}"
        if port.minimum is not None:
            yield f"at least {port.minimum}"
        if port.maximum is not None:
            yield f"at most {port.maximum}"
        if port.handler:
            yield f"goes through {quote(port.handler)}"
    if port.casts:
        yield f"also takes {_listed(port.casts, quote)}"
    if isinstance(port, Result) and port.inplace:
        yield f"is the argument {quote(port.inplace)}"


def facts(schema: Schema, quote: Quote) -> Iterator[tuple[str, str]]:
    """Each with its heading."""
    definition = schema.definition
    yield "Effects", "; ".join(_effects(schema, quote)) or "none"
    if calls := sorted({call.operator for call in applications(schema.own_body)}):
        yield "Composite of", _listed(calls, quote)
    elif schema.is_composite:
        yield "Composite of", "no other operator"
    if definition.aliases:
        yield "Aliases", _listed(definition.aliases, quote)
    if definition.symbol != definition.name:
        yield "In the IR", quote(definition.op_name)
    for group in definition.dtype_groups:
        yield "Promoted to one dtype", _listed(group, quote)
    if definition.regions:
        yield "Regions", _listed((port.name for port in definition.regions), quote)
    if definition.mxnet.count:
        yield "Count of inputs", f"{quote(definition.mxnet.count)}, which bindings fill in"
    if not definition.dispatch:
        yield "Stub", "none"
    for device, kernel in definition.devices:
        yield "Device", f"{quote(device)} has {quote(kernel) if kernel else 'no kernel'}"
    if not definition.differentiable:
        yield "Gradient", "none, by design"
    if definition.labels:
        labels = (f"{key}={python_literal(value)}" for key, value in definition.labels)
        yield "Labels", _listed(labels, quote)


def _effects(schema: Schema, quote: Quote) -> Iterator[str]:
    definition = schema.definition
    if written := [argument.name for argument in definition.arguments if argument.written]:
        yield f"writes {_listed(written, quote)} in place"
    if definition.effects.view:
        yield f"gives a view of {quote(definition.effects.view)}"
    if schema.is_plain:
        yield "unknown"
    elif definition.target:
        yield f"{'others are ' * bool(written)}up to {definition.target}"
    elif definition.effects.collective:
        yield "communicates with other processes"
    elif schema.has_hidden_effects:
        yield "has side effects"


def shape_rule(schema: Schema) -> list[str]:
    if schema.own_rule is None:
        return []
    from opdialect.backends.markdown.rules import rule_lines

    return rule_lines(schema.own_rule, [argument.name for argument in schema.definition.arguments])


def own_irdl(schema: Schema) -> list[str]:
    """The `irdl.operation`, if it was written by hand and so may constrain more."""
    if schema.own_irdl is None:
        return []
    from opdialect.text.printer import print_module

    return print_module(schema.own_irdl.op).splitlines()


def _listed(names: Iterable[str], quote: Quote) -> str:
    return ", ".join(map(quote, names))

"""A package's `functional.py`: its public names, on any host."""

from collections.abc import Callable, Mapping, Sequence

from opdialect.backends.cpp.bindings import Binding
from opdialect.backends.cpp.syntax import NOTICE
from opdialect.backends.python.choices import ChoiceHost, ChoiceWriter
from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.dialects.pyboost import ChoiceOp
from opdialect.model.python_text import python_identifiers

FUNCTIONAL = "functional"
METHODS = "__methods__"
"""The global that holds the methods of tensors. No public function can have such a name."""


def write_functional(
    bindings: Sequence[Binding],
    names: Sequence[str],
    choices: Sequence[ChoiceOp],
    host: Callable[[ModuleSource], ChoiceHost],
    with_methods: bool = False,
    inner: Mapping[str, str] = {},
) -> str:
    """`names` are those of the package's functions, one for each of `bindings`.

    `inner` names what such a function only passes its arguments on to.
    """
    wrappers = {each.stub.wrapper: each.stub.operator for each in bindings if each.stub.wrapper}
    public = [*dict.fromkeys([*wrappers, *(name for each in choices for name in each.functions)])]
    variables = dict(zip(public, python_identifiers(public), strict=True))
    module = ModuleSource(variables.values(), ())
    wanted = {*wrappers.values(), *(each.operator for op in choices for each in op.signatures)}
    stubs = {
        binding.stub.operator: module.refer(name, ".")
        for binding, name in zip(bindings, names, strict=True)
        if binding.stub.operator in wanted
    }
    quicker = {name: module.refer(inner[name], ".") for name in stubs if name in inner}
    functions = {wrapper: stubs[operator] for wrapper, operator in wrappers.items()}
    methods: dict[str, str] = {}
    for choice in choices:
        if not (choice.functions or with_methods):
            continue
        if function := ChoiceWriter(module, host(module), stubs, quicker).function_of(choice):
            functions |= dict.fromkeys(choice.functions, function)
            methods |= dict.fromkeys(choice.methods, function)
    section = FunctionSource(module, ())
    section.add(*(f"{variables[name]} = {function}" for name, function in functions.items()))
    section.wrapped("__all__ = [", [repr(variables[name]) for name in functions], "]")
    if with_methods:
        section.wrapped(f"{METHODS} = {{", [f"{k!r}: {v}" for k, v in methods.items()], "}")
    module.sections.append(section.lines)
    return module.text(f"The public names of the operators. {NOTICE}")

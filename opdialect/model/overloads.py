"""Public names that stand for several operators, and the signatures that callers see."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from opdialect.model.choices import (
    ANY,
    SCALAR_FORMS,
    Forms,
    Parameter,
    Passing,
    Signature,
    list_forms,
    shadowing,
)
from opdialect.model.definition import Argument, Definition
from opdialect.model.errors import suggest
from opdialect.model.kinds import Kind
from opdialect.model.location import Location

_FORMS: dict[str, Forms] = {
    Kind.TENSOR: ("tensor",),
    Kind.BOOL: ("bool",),
    Kind.INT: ("int",),
    Kind.FLOAT: ("int", "float"),
    Kind.NUMBER: ("bool", "int", "float"),
    Kind.STRING: ("string",),
    Kind.DTYPE: ("string", "dtype"),
    Kind.VALUE: (ANY,),
    Kind.ANY: (ANY,),
}

_RECEIVERS = ("input", "x", "input_x")
"""A method is called on the tensor that has one of these names, or else on the first argument."""


@dataclass(frozen=True)
class Overload:
    operator: str
    """Its name in the IR, with its dialect."""
    keyword_only: tuple[str, ...] = ()
    """As in Python, the arguments after one of these are keyword-only too."""
    variadic: str | None = None
    """A list whose members a caller may also give one by one."""
    is_function: bool = True
    is_method: bool = False
    location: Location | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class OverloadSet:
    """A call of the public name runs the first of its overloads that fits."""

    dialect: str
    name: str
    overloads: tuple[Overload, ...]
    aliases: tuple[str, ...] = ()
    doc: str = ""
    location: Location | None = field(default=None, compare=False, repr=False)

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)

    @property
    def functions(self) -> tuple[Overload, ...]:
        return tuple(overload for overload in self.overloads if overload.is_function)

    @property
    def methods(self) -> tuple[Overload, ...]:
        return tuple(overload for overload in self.overloads if overload.is_method)

    def signature(self, overload: Overload, definition: Definition, as_method: bool) -> Signature:
        arguments = list(definition.parameters)
        order: tuple[int, ...] = ()
        if as_method and (receiver := _receiver(definition)):
            arguments.insert(0, arguments.pop(receiver))
            order = tuple(map(arguments.index, definition.parameters))
        parameters, passing = [], Passing.POSITIONAL
        for argument in arguments:
            if argument.name in overload.keyword_only:
                passing = Passing.KEYWORD
            is_variadic = argument.name == overload.variadic and passing is Passing.POSITIONAL
            accepts = accepted_forms(argument)
            own_passing = Passing.VARIADIC if is_variadic else passing
            parameters.append(Parameter(argument.name, accepts, argument.default, own_passing))
        return Signature(overload.operator, tuple(parameters), order)


def accepted_forms(argument: Argument) -> Forms:
    """The forms that the argument's conversion may take. It can still refuse the value."""
    own = _forms_of(argument.kind)
    if ANY in own and not argument.depth:
        return own
    bare, members = set[str](), set[str]()
    for cast in argument.accepted_casts:
        _, bracket, member = cast.removesuffix("]").rpartition("[")
        if cast == Kind.FLOAT and argument.kind == Kind.TENSOR:
            bare.add("float")  # As in MindSpore, an int is left to the later overloads.
        elif member in [*Kind]:
            (members if bracket else bare).update(_forms_of(Kind(member)))
    if argument.depth:
        members |= {*own, *bare}
        if argument.handler or bare - {"tensor"}:
            bare.update(own)
    else:
        bare.update(own)
    nested = _in_order(members)
    for _ in range(max(argument.depth, 1)):
        nested = list_forms(nested)
    return (*_in_order(bare), *nested, *(["none"] if argument.optional else []))


def _forms_of(kind: Kind) -> Forms:
    return _FORMS.get(kind) or _FORMS[kind.base]


def _in_order(forms: set[str]) -> Forms:
    return tuple(form for form in (*SCALAR_FORMS, ANY) if form in forms)


def _receiver(definition: Definition) -> int | None:
    """The position of the tensor that a method is called on, if there is one."""
    tensors = [
        (argument.name not in _RECEIVERS, position)
        for position, argument in enumerate(definition.parameters)
        if argument.kind is Kind.TENSOR
        and not argument.depth
        and (argument.name in _RECEIVERS or position == 0)
    ]
    return min(tensors)[1] if tensors else None


def can_be_method(definition: Definition) -> bool:
    return _receiver(definition) is not None


def wrapper_name(definition: Definition) -> str | None:
    """MindSpore offers `add_ext` to users as `add`."""
    function = definition.function_name
    if definition.mindspore.has_function and (
        function.endswith("_ext") or definition.name.endswith("_ext")
    ):
        return function.removesuffix("_ext")
    return None


def wrapper_sets(definitions: Iterable[Definition]) -> list[OverloadSet]:
    """The public names that operators have by themselves. Several may share one."""
    wrapped: dict[tuple[str, str], list[Overload]] = {}
    for definition in definitions:
        if name := wrapper_name(definition):
            overload = Overload(definition.op_name, location=definition.location)
            wrapped.setdefault((definition.dialect, name), []).append(overload)
    return [OverloadSet(*key, tuple(overloads)) for key, overloads in wrapped.items()]


def function_sets(
    declared: Iterable[OverloadSet], wrappers: Iterable[OverloadSet]
) -> list[OverloadSet]:
    """What `functional` offers, each name once.

    A declared function comes before a wrapper. A name that has only methods is offered as a
    function too, if neither has it, since most hosts' tensors cannot be given methods.
    """
    declared = list(declared)
    functions = [replace(each, overloads=each.functions) for each in declared if each.functions]
    methods = [each for each in declared if not each.functions]
    offered: list[OverloadSet] = []
    taken: set[tuple[str, str]] = set()
    for each in (*functions, *wrappers, *methods):
        free = [name for name in each.names if (each.dialect, name) not in taken]
        if names := [name for name in free if not (name.startswith("__") and name.endswith("__"))]:
            offered.append(replace(each, name=names[0], aliases=tuple(names[1:])))
            taken.update((each.dialect, name) for name in names)
    return offered


def overload_mistakes(overload: Overload, definition: Definition) -> Iterator[str]:
    arguments = {argument.name: argument for argument in definition.parameters}
    for name in (*overload.keyword_only, overload.variadic):
        if name is not None and name not in arguments:
            yield f"'{name}' is no argument of '{definition.name}'{suggest(name, arguments)}"
    if (variadic := arguments.get(overload.variadic or "")) and not variadic.depth:
        yield f"'{variadic.name}' of '{definition.name}' is no list, so it cannot be variadic"
    if overload.variadic in overload.keyword_only:
        yield f"'{overload.variadic}' cannot be both variadic and keyword-only"
    if overload.is_method and not can_be_method(definition):
        yield f"'{definition.name}' has no tensor that a method could be called on"
    if not (overload.is_function or overload.is_method):
        yield f"'{definition.name}' is neither a function nor a method"


def never_chosen(
    overloads: OverloadSet, definitions: Mapping[str, Definition]
) -> Iterator[tuple[Overload, list[str]]]:
    """Each overload that no call can reach, with the operators that take its calls."""
    earlier: dict[bool, list[Signature]] = {False: [], True: []}
    for overload in overloads.overloads:
        takers: list[list[Signature]] = []
        for as_method, signatures in earlier.items():
            if overload.is_method if as_method else overload.is_function:
                signature = overloads.signature(overload, definitions[overload.operator], as_method)
                takers.append(shadowing(signature, signatures))
                signatures.append(signature)
        if all(takers):
            yield overload, [*dict.fromkeys(each.operator for some in takers for each in some)]

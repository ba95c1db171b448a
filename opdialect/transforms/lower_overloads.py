"""The part of `--lower-pyboost` that makes a `pyboost.choice` of each public name."""

from collections.abc import Container, Iterable, Mapping, Sequence

from opdialect.diagnostics.locations import located
from opdialect.dialects.pyboost import ChoiceOp
from opdialect.model.choices import Signature
from opdialect.model.definition import Definition
from opdialect.model.overloads import Overload, OverloadSet, function_sets, wrapper_sets


def build_choices(
    declared: Sequence[OverloadSet], definitions: Mapping[str, Definition], stubbed: Container[str]
) -> list[ChoiceOp]:
    """A wrapper that has its name to itself needs none: its stub says what it is called.

    A name gets two if its function and its method differ.
    """
    wrappers = wrapper_sets(each for name, each in definitions.items() if name in stubbed)
    lone_wrappers = {each for each in wrappers if len(each.overloads) == 1} - {*declared}
    functions = {
        (each.dialect, each.name): each
        for each in function_sets(declared, wrappers)
        if each not in lone_wrappers
    }
    choices: list[ChoiceOp] = []
    for each in declared:
        methods = _signatures(each, each.methods, definitions, as_method=True)
        function = functions.get((each.dialect, each.name))
        if function and methods == _signatures(function, function.overloads, definitions):
            del functions[each.dialect, each.name]
            choices.append(_choice(each, methods, functions=function.names, methods=each.names))
        elif methods:
            choices.append(_choice(each, methods, methods=each.names))
    return [*(build_function(each, definitions) for each in functions.values()), *choices]


def build_function(overloads: OverloadSet, definitions: Mapping[str, Definition]) -> ChoiceOp:
    """The choice of one of `function_sets`."""
    signatures = _signatures(overloads, overloads.overloads, definitions)
    return _choice(overloads, signatures, functions=overloads.names)


def _signatures(
    owner: OverloadSet,
    overloads: Iterable[Overload],
    definitions: Mapping[str, Definition],
    as_method: bool = False,
) -> list[Signature]:
    return [owner.signature(each, definitions[each.operator], as_method) for each in overloads]


def _choice(owner: OverloadSet, signatures: list[Signature], **names: tuple[str, ...]) -> ChoiceOp:
    choice = ChoiceOp.among(signatures, dialect=owner.dialect, **names, doc=owner.doc)
    return located(choice, owner.location)

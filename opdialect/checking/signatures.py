"""The differences between two declarations of an operator that break a caller of the old one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from xdsl.dialects.irdl import irdl
from xdsl.ir import SSAValue

from opdialect.model.conversions import accept
from opdialect.model.definition import Argument, Definition, Port
from opdialect.model.dtypes import DTYPES
from opdialect.model.errors import OperatorError, counted
from opdialect.model.kinds import INT_KINDS, Kind
from opdialect.operators.irdl.constraints import listed_options, mismatch, referenced_name
from opdialect.operators.irdl.reading import Signature

_WIDER_KINDS = {
    Kind.BOOL: (Kind.NUMBER,),
    **dict.fromkeys(INT_KINDS, (Kind.INT, Kind.FLOAT, Kind.NUMBER)),
    Kind.FLOAT: (Kind.NUMBER,),
    Kind.ENUM: (Kind.STRING,),
    Kind.STRING: (Kind.ENUM,),
}
"""A string may become an enum: whether that narrows it is a matter of the enum's choices."""

_SCALAR_HANDLERS = ("to_pair", "to_2d_paddings")
"""These leave a list as it is, so adding one changes no call that gave a list."""


class Difference(NamedTuple):
    kind: str
    message: str
    argument: str | None = None
    """By its old name."""
    refusal: str = ""
    """How the message of a call that is refused for this reason goes on after that name."""


def counterparts(old: Definition, new: Definition) -> dict[int, int]:
    """The new position of each old argument: that of its name, or its own if it was renamed."""
    old_names, new_names = ([each.name for each in side.arguments] for side in (old, new))
    return {
        at: new_names.index(name) if name in new_names else at
        for at, name in enumerate(old_names)
        if name in new_names or (at < len(new_names) and new_names[at] not in old_names)
    }


def differences(old: Definition, new: Definition) -> Iterator[Difference]:
    places = counterparts(old, new)
    for at, argument in enumerate(old.arguments):
        name = argument.name
        if at not in places:
            yield Difference("argument", f"the argument '{name}' is removed", name)
            continue
        successor = new.arguments[places[at]]
        if successor.name != name:
            yield Difference("argument", f"'{name}' is renamed to '{successor.name}'", name)
        elif places[at] != at and places.get(at - 1) != places[at] - 1:
            yield Difference("argument", _move(old, new, places, at), name)
        for change in _argument_changes(argument, successor):
            yield change._replace(message=f"'{name}' {change.message}", argument=name)
    for at, argument in enumerate(new.arguments):
        if argument.required and at not in places.values():
            yield Difference("argument", f"the new argument '{argument.name}' is required")
    for kind, messages in (
        ("result", _result_changes(old, new)),
        ("effect", _effect_changes(old, new)),
        ("name", _name_changes(old, new)),
        ("device", _device_changes(old, new)),
    ):
        yield from (Difference(kind, message) for message in messages)


def _move(old: Definition, new: Definition, places: dict[int, int], first: int) -> str:
    """One message for an argument that moves, and for those that it pushes or pulls along."""
    text = f"'{old.arguments[first].name}' moves from position {first + 1} to {places[first] + 1}"
    last = first
    while places.get(last + 1) == places[last] + 1:
        last += 1
    if last == first:
        return text
    text += f", with the {counted(last - first, 'argument')} after it"
    before = range(places.get(first - 1, -1) + 1, places[first])
    if inserted := [f"'{new.arguments[at].name}'" for at in before if at not in places.values()]:
        text += f", to make room for the new {_listed(inserted)}"
    return text


def same_signature(first: Definition, second: Definition) -> bool:
    def signature(definition: Definition) -> object:
        arguments = [(each.name, each.type_name) for each in definition.arguments]
        return arguments, [each.type_name for each in definition.results]

    return signature(first) == signature(second)


def _argument_changes(old: Argument, new: Argument) -> Iterator[Difference]:
    is_wider = new.kind in (old.kind, *_WIDER_KINDS.get(old.kind, ())) and (
        new.depth == old.depth or (not old.depth and old.kind in new.accepted_casts)
    )
    takes_anything = new.kind is Kind.ANY and not new.depth and not old.is_operand
    if not (is_wider or takes_anything) or old.optional > new.optional:
        yield Difference("type", f"changes from {old.type_name} to {new.type_name}")
    elif not takes_anything:
        for message, refusal in _narrowings(old, new):
            yield Difference("constraint", message, refusal=refusal)
    if new.required and not old.required:
        yield Difference("default", f"loses its default of {old.default!r}")
    elif not old.required and not _are_equal(_meaning(old), _meaning(new)):
        yield Difference("default", f"changes its default from {old.default!r} to {new.default!r}")
    if old.written != new.written:
        yield Difference("effect", f"is {'now' if new.written else 'no longer'} written in place")
    if old.mindspore.prim_init != new.mindspore.prim_init:
        way = "to" if new.mindspore.prim_init else "out of"
        yield Difference("argument", f"moves {way} the primitive's constructor")


def _narrowings(old: Argument, new: Argument) -> Iterator[tuple[str, str]]:
    """Each with the start of its refusal."""
    wrong_dtype = "must have dtype" if new.is_operand else "must be one of"
    for noun, before, after, refusal in (
        ("dtypes", old.dtypes or DTYPES, new.dtypes, wrong_dtype),
        ("ranks", old.ranks, new.ranks, "must have rank"),
        ("values", old.choices, new.choices, "must be one of"),
    ):
        if after and not before:
            yield f"now takes only the {noun} {_listed(after)}", refusal
        elif lost := [each for each in before if after and each not in after]:
            yield f"no longer takes the {noun} {_listed(lost)}", refusal
    lowest = old.kind.lowest if old.minimum is None else old.minimum
    if new.minimum is not None and (lowest is None or new.minimum > lowest):
        yield f"must now be at least {new.minimum}", "must be at least"
    if new.maximum is not None and (old.maximum is None or new.maximum < old.maximum):
        yield f"must now be at most {new.maximum}", "must be at most"
    if lost := [cast for cast in old.accepted_casts if cast not in new.accepted_casts]:
        yield f"can no longer be given as {_listed(lost)}", "must be a "
    if old.handler != new.handler and (old.handler or new.handler not in _SCALAR_HANDLERS):
        yield f"changes its handler from {old.handler} to {new.handler}", "must be a "


def _meaning(argument: Argument) -> Any:
    """The default as a kernel gets it, so that `1` and `(1,)` are the same for a list."""
    if not argument.is_operand:
        with suppress(OperatorError):
            return accept(argument, argument.default)
    return argument.default


def _are_equal(first: Any, second: Any) -> bool:
    """NaN equals itself here."""
    return first == second or repr(first) == repr(second)


def _result_changes(old: Definition, new: Definition) -> Iterator[str]:
    for noun, before, after in (
        ("results", old.results, new.results),
        ("regions", old.regions, new.regions),
    ):
        if _ports_text(before) != _ports_text(after):
            yield f"the {noun} change from {_ports_text(before)} to {_ports_text(after)}"
    for before, after in zip(old.results, new.results, strict=False):
        if after.dtypes and (lost := [d for d in before.dtypes or DTYPES if d not in after.dtypes]):
            yield f"the result '{before.name}' can no longer have the dtypes {_listed(lost)}"


def _effect_changes(old: Definition, new: Definition) -> Iterator[str]:
    renamed = {
        old.arguments[a].name: new.arguments[b].name for a, b in counterparts(old, new).items()
    }
    if renamed.get(old.effects.view or "") != new.effects.view:
        before, after = _view_text(old.effects.view), _view_text(new.effects.view)
        yield f"its results were {before}, and are now {after}"
    for before, after in zip(old.results, new.results, strict=False):
        if renamed.get(before.inplace or "") != after.inplace:
            was, now = (f"'{r.inplace}'" if r.inplace else "a new tensor" for r in (before, after))
            yield f"the result '{before.name}' was {was}, and is now {now}"
    if old.effects.collective != new.effects.collective:
        yield f"it is {'now' if new.effects.collective else 'no longer'} a collective"
    elif len(old.results) == len(new.results) and _has_effects(old) != _has_effects(new):
        yield f"it {'now has' if _has_effects(new) else 'no longer has'} side effects"
    if old.differentiable and not new.differentiable:
        yield "it is no longer differentiable"


def _has_effects(definition: Definition) -> bool:
    """Other than writes, which are compared one by one."""
    return definition.has_hidden_effects and not definition.writes_arguments


def _name_changes(old: Definition, new: Definition) -> Iterator[str]:
    """The ways to reach the operator that are gone."""
    if old.dispatch and not new.dispatch:
        yield "it no longer has a stub"
    has_class = new.mindspore.has_class and new.class_name == old.class_name
    if old.mindspore.has_class and not has_class:
        yield f"the class '{old.class_name}' is gone"
    has_function = new.mindspore.has_function and new.function_name == old.function_name
    if old.mindspore.has_function and not has_function:
        yield f"the function '{old.function_name}' is gone"
    yield from (f"the alias '{alias}' is gone" for alias in old.aliases if alias not in new.aliases)


def _device_changes(old: Definition, new: Definition) -> Iterator[str]:
    """Without a stub it ran nowhere. That it has lost its stub is told by itself."""
    for device, kernel in new.devices if old.dispatch and new.dispatch else ():
        if kernel is None and (device, None) not in old.devices:
            yield f"it no longer runs on {device}"


def _listed(items: Sequence[Any]) -> str:
    return ", ".join(map(str, items))


def _ports_text(ports: Sequence[Port]) -> str:
    return f"({_listed([f'{port.name}: {port.type_name}' for port in ports])})"


def _view_text(base: str | None) -> str:
    return "new tensors" if base is None else f"views of '{base}'"


def irdl_differences(old: Signature, new: Signature) -> Iterator[Difference]:
    """What IRDL that a user wrote constrains beyond the definition."""
    attributes = {slot.name: slot for slot in new.attributes}
    pairs = [
        *zip(old.operands, new.operands, strict=False),
        *zip(old.results, new.results, strict=False),
        *[(slot, attributes[slot.name]) for slot in old.attributes if slot.name in attributes],
    ]
    for at, (before, after) in enumerate(pairs):
        name = before.name
        if not _covers(after.constraint, before.constraint):
            yield Difference("constraint", f"'{name}' has a narrower IRDL constraint", name)
        elif len(listed_options(before.constraint) or ()) != 1:
            for other, now in pairs[:at]:
                if now.constraint is after.constraint and other.constraint is not before.constraint:
                    yield Difference("constraint", f"'{name}' must now match '{other.name}'", name)
                    break


def _covers(wide: SSAValue, narrow: SSAValue) -> bool:
    """Whether all that satisfies `narrow` is known to satisfy `wide`."""
    match outer := wide.owner, inner := narrow.owner:
        case irdl.AnyOp(), _:
            return True
        case _, irdl.IsOp() as listed:
            return mismatch(wide, listed.expected, {}) is None
        case _, irdl.AnyOfOp() as union:
            return all(_covers(wide, option) for option in union.args)
        case irdl.AllOfOp() as intersection, _:
            return all(_covers(part, narrow) for part in intersection.args)
        case _, irdl.AllOfOp() as parts if any(_covers(wide, part) for part in parts.args):
            return True
        case irdl.AnyOfOp() as union, _:
            return any(_covers(option, narrow) for option in union.args)
        case irdl.ParametricOp() as first, irdl.ParametricOp() as second:
            is_alike = _base_of(first) == _base_of(second) and len(first.args) == len(second.args)
            return is_alike and all(map(_covers, first.args, second.args))
        case _:
            return isinstance(outer, irdl.BaseOp) and _base_of(outer) == _base_of(inner)


def _base_of(op: Any) -> str | None:
    """Without its dialect, as operators are matched."""
    if isinstance(op, irdl.BaseOp) and op.base_name is not None:
        return op.base_name.data.partition(".")[2]
    reference = getattr(op, "base_ref", None) or getattr(op, "base_type", None)
    return reference and referenced_name(reference, op).partition(".")[2]

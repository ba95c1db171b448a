"""How an operation that computes one value is declared."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from opdialect.dialects.shapecalc.types import ListType, OptionalType
from opdialect.dialects.step import Step
from opdialect.model.definition import Value

Types = Sequence[Attribute]

T: Attribute = StringAttr("T")
"""In a signature, any one type. The first operand decides which."""


class Signature(NamedTuple):
    takes: tuple[Attribute, ...]
    gives: Attribute

    def __str__(self) -> str:
        text = f"({', '.join(map(str, self.takes))}) -> {self.gives}"
        return text.replace("!shapecalc.", "").replace(str(T), "T")


class ValueOp(Step):
    """An operation with one result. One that can fail is not `Pure`, so that DCE keeps it.

    Its `SIGNATURE` and its `MEANING` are all that stubs, inference, the passes and the reference
    need. They treat one specially only to say more of unknown operands, or to write better code.
    """

    SIGNATURE: ClassVar[Signature | str]
    """Text is for the message of an operation that overrides `result_type` or `accepts`."""
    MEANING: ClassVar[Callable[..., Any] | None] = None
    """A function of `model.checked` on the operands, which takes `of` too if any is `blamed`."""
    BLAMED: ClassVar[slice] = slice(None)

    @property
    def meaning(self) -> Callable[..., Any]:
        if (function := type(self).MEANING) is None:
            raise NotImplementedError(f"{self.name} has no MEANING, so it needs a case of its own")
        return function

    @property
    def blamed(self) -> Sequence[SSAValue]:
        """The message of a failure names the arguments that these operands come from."""
        return () if self.has_trait(Pure) else self.operands[self.BLAMED]

    @classmethod
    def result_type(cls, operands: Types) -> Attribute | None:
        """The type that follows from these operand types, or None if they do not fit."""
        takes, gives = _instance(cls, *operands[:1])
        return gives if takes == tuple(operands) else None

    def accepts(self, operands: Types, result: Attribute) -> bool:
        return self.result_type(operands) == result

    @classmethod
    def on(cls, *inputs: SSAValue, type: Attribute | None = None, **options: Value) -> Self:
        type = type or cls.result_type([value.type for value in inputs])
        assert type is not None, f"{cls.name} needs {cls.SIGNATURE}"
        return cls.of(inputs, (type,), (), **options)

    def verify_step(self) -> None:
        if len(self.results) != 1 or not self.accepts(self.operand_types, self.results[0].type):
            raise VerifyException(f"{self.name} has the form {self.SIGNATURE}")


@cache
def _instance(cls: type[ValueOp], first: Attribute = T) -> Signature:
    """The signature of `cls`, with what a first operand of this type makes of `T`."""
    signature = cls.SIGNATURE
    assert isinstance(signature, Signature)
    is_wrapped = signature.takes[:1] in ((ListType(T),), (OptionalType(T),))
    element = first.element if is_wrapped and isinstance(first, ListType | OptionalType) else first

    def filled(type: Attribute) -> Attribute:
        if isinstance(type, ListType | OptionalType):
            return type.__class__(filled(type.element))
        return element if type == T else type

    return Signature(tuple(map(filled, signature.takes)), filled(signature.gives))

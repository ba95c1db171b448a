"""Reads `name{key=value},other`, which is how passes and targets are given their options."""

import re
from typing import TypeVar

from xdsl.utils.arg_spec import ArgSpec, ArgSpecConvertible, parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from opdialect.model.errors import UsageError

_Configurable = TypeVar("_Configurable", bound=ArgSpecConvertible)


def parse_specs(text: str, noun: str) -> list[ArgSpec]:
    try:
        return list(parse_pipeline(_with_names_quoted(_bare(text))))
    except ArgSpecParseError as error:
        reason = str(error).strip().splitlines()[-1].strip()
        raise UsageError(f"cannot read the {noun} '{text}': {reason}") from None


def configured(cls: type[_Configurable], spec: ArgSpec, noun: str) -> _Configurable:
    try:
        return cls.from_spec(spec)
    except ValueError as error:
        raise UsageError(f"{noun} '{spec.name}': {error}") from None


def _bare(pipeline: str) -> str:
    """Without what mlir-opt's users write around passes: `builtin.module(cse, dce)`."""
    anchored = re.fullmatch(r"(?s)\s*builtin\.module\((.*)\)\s*", pipeline)
    text = anchored[1] if anchored else pipeline
    return re.sub(r'(\{(?:"[^"]*"|[^"{}])*\})|\s*(,)\s*', r"\1\2", text.strip())


def _with_names_quoted(pipeline: str) -> str:
    """xDSL reads an operator's name, as in `decompose{keep=my.gelu}`, only as a string."""
    string_or_name = r'"[^"]*"|(?<=[=,])([A-Za-z_]\w*(?:\.\w+)+)'
    return re.sub(string_or_name, lambda found: f'"{found[1]}"' if found[1] else found[0], pipeline)

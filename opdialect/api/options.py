"""Reads `name{key=value}`, which is how our frontends and targets are given their options."""

import re
from collections.abc import Container, Iterable, Mapping

from opdialect.model.errors import UsageError, choose


def is_ours(text: str, ours: Container[str]) -> bool:
    """Any other name is a plug-in's, which reads its options in xDSL's way."""
    return text.partition("{")[0] in ours


def name_and_options(text: str, noun: str) -> tuple[str, dict[str, str]]:
    spec = re.fullmatch(r"([^{}]+)(?:\{((?:\s*+[^\s={}]++=[^\s{}]*+)*+)\s*\})?", text)
    if spec is None:
        raise UsageError(f"cannot read the {noun} '{text}'; write name or name{{key=value}}")
    return spec[1], dict(re.findall(r"([^\s=]+)=(\S*)", spec[2] or ""))


def check_options(name: str, noun: str, given: Iterable[str], known: Iterable[str]) -> None:
    choices = dict.fromkeys(known)
    for option in given:
        if not choices:
            raise UsageError(f"the {name} {noun} takes no options")
        choose(f"{name} option", option, choices)


def as_flags(options: Mapping[str, str]) -> dict[str, bool]:
    truths = {"true": True, "false": False}
    return {key: choose(f"value of '{key}'", value, truths) for key, value in options.items()}

"""The option `-f NAME{key=value}`."""

import re

from opdialect.api.registry import FRONTENDS
from opdialect.model.errors import UsageError, choose

FRONTEND_HELP = (
    f"{', '.join(FRONTENDS)}, with any options as name{{key=value}}; "
    "by default each input's extension chooses"
)


def parse_frontend(text: str | None) -> tuple[str | None, dict[str, str]]:
    if text is None:
        return None, {}
    spec = re.fullmatch(r"([^{}]+)(?:\{((?:\s*+[^\s={}]++=[^\s{}]*+)*+)\s*\})?", text)
    if spec is None:
        raise UsageError(f"cannot read the frontend '{text}'; write name or name{{key=value}}")
    choose("frontend", spec[1], FRONTENDS)
    return spec[1], dict(re.findall(r"([^\s=]+)=(\S*)", spec[2] or ""))

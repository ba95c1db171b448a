"""The option `-f NAME{key=value}`."""

from opdialect.api.options import name_and_options
from opdialect.api.registry import FRONTENDS
from opdialect.model.errors import choose

FRONTEND_HELP = (
    f"{', '.join(FRONTENDS)}, with any options as name{{key=value}}; "
    "by default each input's extension chooses"
)


def parse_frontend(text: str | None) -> tuple[str | None, dict[str, str]]:
    if text is None:
        return None, {}
    name, options = name_and_options(text, "frontend")
    choose("frontend", name, FRONTENDS)
    return name, options

"""Where in the model's source a node came from."""

import re
from functools import lru_cache

from xdsl.dialects.builtin import LocationAttr, NameLoc, StringAttr

from opdialect.diagnostics import Location
from opdialect.diagnostics.locations import location_attribute
from opdialect.frontends.torch.records import Record, field

_FRAME = re.compile(r'^ *File "([^"<\n][^"\n]*)", line (\d{1,9})\b', re.MULTILINE)
"""Generated code, whose files have names such as `<eval_with_key>`, does not count."""
_IN_PYTORCH = re.compile(r"[/\\]torch[/\\](nn|_\w+|fx|export|utils|functional)\b")


def node_location(node: Record, file: LocationAttr) -> LocationAttr:
    trace = field(field(node, "metadata", dict, {}), "stack_trace", str, "")
    name = field(node, "name", str, field(node, "target", str))
    return _innermost(trace) or NameLoc(StringAttr(name), file)


@lru_cache(maxsize=256)
def _innermost(trace: str) -> LocationAttr | None:
    """The line that calls `nn.Linear` tells more than the one inside it."""
    frames = _FRAME.findall(trace)
    if not (frames := [each for each in frames if not _IN_PYTORCH.search(each[0])] or frames):
        return None
    file, line = frames[-1]
    return location_attribute(Location(file, int(line), 0))

"""Reads the JSON inside a file of weights or a model, within a limit on memory."""

import json
from typing import Any

from opdialect.model.errors import OperatorError
from opdialect.model.limits import JSON_VALUES


def parse_json(data: bytes | memoryview, subject: str) -> Any:
    """Raises `OperatorError`, with a message that starts with `subject`."""
    text = bytes(data)
    # Three bytes such as `{},` take 70 in memory, so a limit on the length is not enough.
    if sum(map(text.count, (b",", b"[", b"{"))) > JSON_VALUES:
        raise OperatorError(f"{subject} has more than {JSON_VALUES:,} values")
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise OperatorError(f"{subject} is damaged, and is no JSON: {error}") from None

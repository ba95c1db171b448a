"""The message for a package that only an extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtraError(ImportError):
    """A feature needs a package that is not installed."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wraps the imports that `pip install 'opdialect[extra]'` would satisfy."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{purpose} needs the module '{error.name}', which comes with the extra '{extra}': "
            f"pip install 'opdialect[{extra}]'"
        ) from None

"""One shape region, ready to be run on whatever is known of its arguments."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from xdsl.ir import Region

from opdialect.rules.analysis import Origins
from opdialect.rules.partial import is_known


class Runner:
    def __init__(self, region: Region, names: Sequence[str]) -> None:
        """`names` are what messages call the region's arguments."""
        self.region = region
        self.names = names
        self.origins = Origins(region, names)

    @cached_property
    def compiled(self) -> Callable[..., tuple[Any, ...]]:
        """For known arguments only. A size that depends on the data comes out as None."""
        from opdialect.rules.python import compile_region

        return compile_region(self.region, self.names)

    def interpret(self, arguments: Sequence[Any]) -> Sequence[Any]:
        from opdialect.rules.interpreter import interpret

        return interpret(self.region, arguments, self.origins)

    def __call__(self, *arguments: Any) -> Sequence[Any]:
        return self.compiled(*arguments) if is_known(arguments) else self.interpret(arguments)

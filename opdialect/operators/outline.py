"""The fast way to infer static shapes that have not been seen before.

Converting, promoting and checking arguments reads only dtypes, ranks and attributes: a call's
outline. That work is done once for each outline, and only the compiled rule runs for each call.
"""

from collections.abc import Callable, Sequence
from typing import Any

from opdialect.model.vocabulary import Tensor


class Outline:
    def __init__(
        self, rule: Callable[..., Sequence[Any]], prepared: list[Any], open: Sequence[int]
    ) -> None:
        """`open` has the positions of the arguments that were given as tensors or tensor lists."""
        self._rule = rule
        self._prepared = prepared
        self._dtypes = [
            (at, value.dtype if type(value := prepared[at]) is Tensor else [t.dtype for t in value])
            for at in open
        ]

    def results(self, shapes: Sequence[Any]) -> Sequence[Any]:
        """`shapes` has the shape of each given tensor, in the order of the arguments."""
        values, following = self._prepared.copy(), iter(shapes).__next__
        for at, dtype in self._dtypes:
            if type(dtype) is str:
                values[at] = Tensor(following(), dtype)
            else:
                values[at] = tuple([Tensor(following(), each) for each in dtype])
        return self._rule(*values)

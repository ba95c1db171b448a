"""The names in `torch.ops`, and which operator has each.

A name goes to the latest definition. The one that had it moves to a name of its own, so that
functions which were made from it keep their meaning.
"""

import hashlib
from itertools import count
from typing import NamedTuple, Protocol

import torch
from torch._ops import OpOverload
from torch.library import Library

from opdialect.model.errors import OperatorError
from opdialect.runtime.torch.description import Description

_RETIRED = "opdialect_retired"
_TAG = " opdialect:"


class Owner(Protocol):
    description: Description

    def retire(self, qualified: str) -> None:
        """Drops what it has registered, and registers again under this name."""


class _Entry(NamedTuple):
    owner: Owner
    declaration: tuple[object, ...]
    library: Library
    digest: str


_entries: dict[str, _Entry] = {}
_numbers = count()


def owner_of(qualified: str) -> Owner | None:
    return entry.owner if (entry := _entries.get(qualified)) else None


def claim(qualified: str, owner: Owner, digest: str) -> OpOverload:
    """Defines the operator, with no kernels yet. `digest` stands for its generated code."""
    description = owner.description
    namespace, _, name = qualified.partition("::")
    declaration = description.schema, description.is_random, description.has_side_effects
    library = None
    if earlier := _entries.pop(qualified, None):
        earlier.owner.retire(f"{_RETIRED}::{name}_{next(_numbers)}")
        # Graphs that hold the operator stay valid for as long as its definition stands.
        if earlier.declaration == declaration:
            library = earlier.library
        else:
            earlier.library._destroy()
    elif torch._C._jit_get_schemas_for_operator(qualified):
        message = f"torch.ops.{namespace}.{name} is taken; give the dialect another name"
        raise OperatorError(message).within(description.name)
    _entries[qualified] = _Entry(owner, declaration, library or _define(qualified, owner), digest)
    _mark_compiler_caches()
    return getattr(getattr(torch.ops, namespace), name).default


def _define(qualified: str, owner: Owner) -> Library:
    description = owner.description
    namespace, _, name = qualified.partition("::")
    tags = [torch.Tag.pt2_compliant_tag]
    if description.is_random:
        tags.append(torch.Tag.nondeterministic_seeded)
    library = Library(namespace, "FRAGMENT")
    library.define(name + description.schema, tags=tags)
    if description.has_side_effects:
        library._register_effectful_op(qualified, torch.library.EffectType.ORDERED)  # pyright: ignore[reportPrivateImportUsage]
    return library


def _mark_compiler_caches() -> None:
    """`torch.compile` finds graphs on disk by the names of their operators. Without a mark it
    would go on using a body or a gradient rule that has been edited since."""
    digests = " ".join(sorted({entry.digest for entry in _entries.values()}))
    config = torch.compiler.config
    users = config.cache_key_tag.partition(_TAG)[0]
    config.cache_key_tag = f"{users}{_TAG}{hashlib.sha256(digests.encode()).hexdigest()}"

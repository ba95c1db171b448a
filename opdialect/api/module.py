"""A module whose `str` is its whole text, and which shows itself in a notebook."""

from typing import Any, Self

from xdsl.dialects.builtin import ModuleOp

from opdialect.operators.packing import pickle_as_module


class Module(ModuleOp):
    """xDSL's `str` leaves out the bytes of resources, and writes bools that MLIR refuses."""

    @classmethod
    def taking(cls, module: ModuleOp) -> Self:
        """Moves everything out of `module`."""
        return cls.create(
            properties=module.properties,
            attributes=module.attributes,
            regions=[module.detach_region(0)],
            location=module.location,
        )

    def __str__(self) -> str:
        from opdialect.text.printer import print_module

        return print_module(self).removesuffix("\n")

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        from opdialect.api.notebooks import module_display

        return module_display(self)


pickle_as_module(Module)

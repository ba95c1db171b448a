"""Complex numbers and their parts. What PyTorch gives as a view is a copy here."""

from opdialect.api import broadcast, require
from opdialect.libraries.aten.base import Floating, Value, ms, overload
from opdialect.libraries.aten.promotion import inexact
from opdialect.libraries.ms.rules import require_dtype
from opdialect.model.dtypes import COMPLEXES


@overload("view_as_real", view="self")
def view_as_real(self: Value) -> Value:
    """The real and the imaginary part of each element, along a new last dimension."""
    return ms.complex_to_pairs(self)


@overload("view_as_complex", view="self")
def view_as_complex(self: Value) -> Value:
    """The inverse of `view_as_real`."""
    return ms.pairs_to_complex(self)


@overload("real", view="self")
def real_part(self: Value) -> Value:
    """The real part of each element."""
    return ms.complex_to_pairs(self)[..., 0] if self.dtype in COMPLEXES else self


@overload("imag", view="self")
def imaginary_part(self: Value) -> Value:
    """The imaginary part of each element."""
    return ms.complex_to_pairs(self)[..., 1]


@overload("complex")
def from_parts(real: Floating, imag: Floating) -> Value:
    """The complex numbers with the given parts."""
    require_dtype(imag, real.dtype, "imag")
    both = broadcast(real.shape, imag.shape)
    parts = ms.broadcast_to(real, both), ms.broadcast_to(imag, both)
    return ms.pairs_to_complex(ms.stack_ext(parts, -1))


@overload("polar")
def polar(abs: Floating, angle: Floating) -> Value:
    """The complex numbers with the given magnitudes and angles."""
    require(abs.dtype == angle.dtype, f"'angle' must have dtype {abs.dtype}, got {angle.dtype}")
    return from_parts(abs * ms.cos(angle), abs * ms.sin(angle))


@overload("conj", "_conj", view="self")
@overload("conj_physical")
def conjugate(self: Value) -> Value:
    """Each element, with its imaginary part negated."""
    if self.dtype not in COMPLEXES:
        return self
    return from_parts(real_part(self), -imaginary_part(self))


@overload("angle")
def angle_of(self: Value) -> Value:
    """The angle of each element in the complex plane."""
    if self.dtype in COMPLEXES:
        return ms.atan2_ext(imaginary_part(self), real_part(self))
    # Adding zero makes a negative zero positive.
    return ms.atan2_ext(ms.zeros_like_ext(inexact(self)), inexact(self) + 0.0)

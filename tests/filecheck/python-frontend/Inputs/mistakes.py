# ruff: noqa
import opdialect
from opdialect import Tensor, data_dependent, require

my = opdialect.Dialect("my")


@my.operator
def signature(
    x,  # expected-error {{'x' needs a type annotation}}
    table: dict,  # expected-error {{'table' has the type dict, which no operator takes}}
    *rest: int,  # expected-error {{'rest' cannot be variadic}}
) -> Tensor: ...


@my.operator
def defaults(
    x: Tensor,
    axis: int = 0.5,  # expected-error {{bad default: 'axis' must be an int, got 0.5}}
) -> Tensor: ...


@my.operator(veiw="x")  # expected-error {{unknown option 'veiw'; did you mean 'view'?}}
def option(x: Tensor) -> Tensor: ...


@my.operator(name="twice")  # expected-error {{'twice' is defined here, and differently at}}
def first(x: Tensor) -> Tensor: ...


@my.operator(name="twice")  # expected-error {{'twice' is defined here, and differently at}}
def second(y: Tensor) -> Tensor: ...


@my.operator
def looping(x: Tensor) -> Tensor:
    while x.ndim:  # expected-error {{a rule cannot use 'while x.ndim:'}}
        pass
    return x

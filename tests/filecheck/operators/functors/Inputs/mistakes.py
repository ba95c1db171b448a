from opdialect import Dialect, Shape, Tensor, functor

my = Dialect("my")


@functor
def inputs(
    x: Tensor,  # expected-error {{'x' is an input, so it is a Shape, an int or a tuple of those}}
    k: int = 0,  # expected-error {{put a parameter after '*'}}
    *,
    t: Tensor,  # expected-error {{'t' is a parameter, so it is a bool, a number, a string}}
    n: int = 0.5,  # expected-error {{the default of 'n' must be an int}}
):
    return x.shape


@functor
def outputs(x: Shape):  # expected-error {{a functor returns ints and int lists}}
    return len(x) / 2


@functor
def head(x: Shape, *, count: int):  # expected-note@-1 {{it is first defined here}}
    return x[:count]


@functor(name="head")  # expected-error {{redefinition of symbol '@head'}}
def other(x: Shape):
    return x


@my.operator
def missing(x: Tensor) -> Tensor:
    return Tensor(head(x), x.dtype)  # expected-error {{head() needs 'count'}}


@my.operator
def positional(x: Tensor) -> Tensor:
    return Tensor(head(x, 1), x.dtype)  # expected-error {{give parameters by keyword}}


@my.operator
def misspelt(x: Tensor) -> Tensor:
    return Tensor(head(x, cont=1), x.dtype)  # expected-error {{did you mean 'count'?}}

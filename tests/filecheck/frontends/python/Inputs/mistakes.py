# ruff: noqa
import opdialect
from opdialect import Tensor, data_dependent, require

my = opdialect.Dialect("my")
ms = opdialect.load("ms").operators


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


@my.operator
def misspelt(x: Tensor) -> Tensor:
    return Tensor(x.shap, x.dtype)  # expected-error {{did you mean 'shape'?}}


@my.operator
def undefined(x: Tensor) -> Tensor:
    requier(x.ndim > 0, "")  # expected-error {{'requier' is not defined; did you mean 'require'?}}
    return x


@my.operator
def foreign(x: Tensor) -> Tensor:
    print(x)  # expected-error {{a rule cannot call 'print'}}
    return x


@my.operator
def fractional(x: Tensor) -> Tensor:
    return Tensor((x.size / 2,), x.dtype)  # expected-error {{convert it with int()}}


@my.operator
def dtype(x: Tensor) -> Tensor:
    return Tensor((), "flaot32")  # expected-error {{did you mean 'float32'?}}


@my.operator
def one_branch(x: Tensor) -> Tensor:
    if x.ndim:
        size = 1
    return Tensor((size,), x.dtype)  # expected-error {{assigned in only one branch}}


@my.operator
def aliased(x: Tensor) -> Tensor:
    shape = list(x.shape)
    other = shape
    other.append(1)  # expected-error {{'other' is a tuple or is shared}}
    return Tensor(shape, x.dtype)


def depth(n):
    return depth(n - 1) if n else 0  # expected-error {{nests or recurses more than}}


@my.operator
def recursive(x: Tensor) -> Tensor:
    return Tensor((depth(x.ndim),), x.dtype)


@my.operator
def computed(x: Tensor) -> Tensor:
    return Tensor((data_dependent() + 1,), x.dtype)  # expected-error {{depends on the data}}


@my.operator
def silent(x: Tensor) -> Tensor:  # expected-error {{must return its result}}
    require(x.ndim == 1, "'x' must be a vector")


@my.operator
def pair(x: Tensor, y: Tensor) -> Tensor:
    return x


@pair.gradient
def _(dout):  # expected-error {{the rule must return 2 gradients}}
    return dout


@my.operator
def never_equal(x: Tensor) -> Tensor:
    require(x.dtype in ("flaot32", "int8"))  # expected-error {{did you mean 'float32'?}}
    return x


@my.operator
def doubled(x: Tensor) -> Tensor:
    return x


@doubled.gradient
def _(dout):
    ms.inplace_muls(ms.clone(dout), 2)
    flat = ms.reshape(dout, (-1,)) if dout.ndim else ms.clone(dout)
    return ms.inplace_muls(flat, 2)  # expected-error {{write a tensor that the rule is given}}


@my.operator
def first_row(x: Tensor) -> Tensor:
    return x


@first_row.gradient
def _(x, dout):
    whole = ms.zeros_like_ext(x)
    row = ms.select_ext(whole, 0, 0)
    row += ms.select_ext(dout, 0, 0)  # expected-error {{has a view or a second name}}
    return whole


@my.operator
def stray(x: Tensor) -> Tensor: ...


@stray.rule  # expected-error {{parameter 'z' is no argument of the operator}}
def _(x, z):
    return x

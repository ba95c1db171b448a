"""The built-in `aten` library: PyTorch's operators, with bodies in `ms`. It needs no PyTorch.

`base` has what they are written with, and `promotion` has PyTorch's rules for dtypes. Each other
module holds one family.
"""

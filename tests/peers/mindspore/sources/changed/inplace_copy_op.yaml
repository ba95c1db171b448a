# The signature that MindSpore 2.10 has, under other argument names.
inplace_copy:
  args:
    target:
      dtype: tensor
    source:
      dtype: tensor
    non_blocking:
      dtype: bool
      default: False
  args_signature:
    rw_write: target
  returns:
    output:
      dtype: tensor
      inplace: target
  dispatch:
    enable: True

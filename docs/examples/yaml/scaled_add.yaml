scaled_add:
  args:
    input:
      dtype: tensor
    other:
      dtype: tensor
      type_cast: number
    alpha:
      dtype: float
      default: 1.0
    rounding:
      dtype: int
      default: "'none'"
      arg_handler: str_to_enum
  args_signature:
    dtype_group: (input, other)
  returns:
    output:
      dtype: tensor
  dispatch:
    enable: True

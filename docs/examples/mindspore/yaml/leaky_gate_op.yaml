leaky_gate:
  args:
    x:
      dtype: tensor
    gate:
      dtype: tensor
    slope:
      dtype: float
      default: 0.125
  args_signature:
    dtype_group: (x, gate)
  returns:
    output:
      dtype: tensor

scale_by_numbers:
  args:
    by: {dtype: "tuple[int]"}
    input: {dtype: tensor}
    shift: {dtype: float, default: 0.0}
  returns:
    output: {dtype: tensor}
  dispatch: {enable: True}

scale_by_tensor:
  args:
    input: {dtype: tensor}
    by: {dtype: tensor}
  returns:
    output: {dtype: tensor}
  dispatch: {enable: True}

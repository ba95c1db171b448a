scale:
  args:
    x: {dtype: tensor}
    factor: {dtype: int, default: 1if}
  returns:

scale:
  args:
    x: {dtype: tensor}
  returns:
    y: {dtype: tensor}

scale:
  args:
    x: {dtype: "tensor}
  returns: {}

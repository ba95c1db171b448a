scale:
  args:
	x: {dtype: tensor}

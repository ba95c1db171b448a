scale:
  args:
    x: {}
  returns: {y: {dtype: tensor}}
  dispach: {enable: True}
scale:
  args: {x: {dtype: int}}
  returns: {y: {dtype: tensor}}

# expected-error @+1 {{MindSpore cannot run 'opaque': the argument 'x' has no type that MindSpore can pass}}
opaque:
  args:
    x: {dtype: any}
  returns:
    output: {dtype: tensor}
  dispatch: {enable: True}
# expected-error @+1 {{MindSpore cannot run 'count': one of its results is no tensor}}
count:
  args:
    x: {dtype: tensor}
  returns:
    output: {dtype: int}
  dispatch: {enable: True}

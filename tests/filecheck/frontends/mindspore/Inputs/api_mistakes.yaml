twice:
  args:
    input: {dtype: tensor}
  returns:
    output: {dtype: tensor}
first:
  # expected-error @below {{first: expected function, tensor or both}}
  - {op_yaml: twice_op.yaml, interface: method}
  # expected-error @below {{first: the overload has no 'interface'}}
  - {op_yaml: twice_op.yaml}
  # expected-error @below {{first: unknown key 'kwonlyarg'; did you mean 'kwonlyargs'?}}
  - {op_yaml: twice_op.yaml, interface: tensor, kwonlyarg: input}
second:
  # expected-warning @below {{the alias 'second' is left out, because there is no 'third'}}
  alias: third

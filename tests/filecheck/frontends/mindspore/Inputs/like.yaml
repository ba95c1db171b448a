relu:
  args: {input: {dtype: tensor}}
  returns: {output: {dtype: tensor}}
  dispatch: {enable: True}
# expected-warning @below {{'tanh' gets nothing from 'ms.tanh', because it takes (x) here, and (input) there}}
tanh:
  args: {x: {dtype: tensor}}
  returns: {output: {dtype: tensor}}
# expected-warning @below {{'exp' gets nothing from 'ms.exp', because 'input' is list<tensor> here, and tensor there}}
exp:
  args: {input: {dtype: 'tuple[tensor]'}}
  returns: {output: {dtype: tensor}}

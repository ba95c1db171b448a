scale:
  - op_yaml: scale_op.yaml
    interface: function, tensor
  - op_yaml: deprecated/scale_method.yaml
    interface: tensor
  - op_yaml: scale_by_numbers_op.yaml
    kwonlyargs: shift
    varargs: by
    interface: tensor
times:
  alias: scale

my_norm:
  args:
    x: {dtype: tensor}
    bias: {dtype: tensor, default: None}
    others: {dtype: "tuple[tensor]"}
    eps: {dtype: float, default: 1e-5}
    sizes: {dtype: "tuple[float]", default: ()}
    kind: {dtype: TypeId, default: mstype.int32}
    limit: {dtype: int, default: None}
  returns: {y: {dtype: tensor}}
plus:
  args: {a: {dtype: tensor}, b: {dtype: tensor}}
  returns: {y: {dtype: tensor}}
  labels: {type: Add}
relu:
  args: {input: {dtype: tensor}}
  returns: {output: {dtype: tensor}}

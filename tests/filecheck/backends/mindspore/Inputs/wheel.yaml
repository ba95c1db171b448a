add_ext:
  args:
    input: {dtype: tensor, type_cast: number}
    other: {dtype: tensor, type_cast: number}
    alpha: {dtype: number, default: 1}
  args_signature:
    dtype_group: (input, other)
  returns:
    output: {dtype: tensor}
  dispatch: {enable: True}
split:
  args:
    input: {dtype: tensor}
    sizes: {dtype: "tuple[int]", arg_handler: to_pair}
    register: {dtype: int, default: 0}
    from: {dtype: TypeId, arg_handler: dtype_to_type_id}
  returns:
    output: {dtype: "tuple[tensor]"}
  view: True
  dispatch: {enable: True}
reduce:
  args:
    input: {dtype: tensor}
    group: {dtype: str, default: None}
  args_signature: {rw_write: input}
  returns:
    output: {dtype: tensor, inplace: input}
  dispatch: {enable: True, is_comm_op: True}
---
add_ext:
  description: Adds """alpha""" times \other.

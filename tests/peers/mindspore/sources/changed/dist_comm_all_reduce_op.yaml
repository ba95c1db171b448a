dist_comm_all_reduce:
  args:
    input:
      dtype: tensor
    op_type:
      dtype: str
    group:
      dtype: str
    async_op:
      dtype: bool
      default: True
  args_signature:
    rw_write: input
  returns:
    output:
      dtype: tensor
      inplace: input
  dispatch:
    enable: True
    is_comm_op: True

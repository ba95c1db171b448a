first:
  args:
    x:  # expected-error {{first: the argument 'x' has no 'dtype'}}
      default: 1
    y:
      dtpye: tensor  # expected-error {{unknown key 'dtpye'; did you mean 'dtype'?}}
    z:
      dtype: tensr  # expected-error {{unknown type 'tensr'; did you mean 'tensor'?}}
      type_cast: numbr  # expected-error {{unknown type 'numbr'; did you mean 'number'?}}
    mode:
      dtype: int
      arg_handler: str_to_enun  # expected-error {{did you mean 'str_to_enum'?}}
      default: "'mean'"
    window:
      dtype: int
      arg_handler: to_pair  # expected-error {{the handler 'to_pair' needs a tuple of numbers}}
    axis:
      dtype: int
      prim_init: maybe  # expected-error {{expected True or False}}
      default: 0.5  # expected-error {{bad default: 'axis' must be an int, got 0.5}}
    bare: tensor  # expected-error {{expected a mapping, such as 'dtype: ...'}}
  args_signature:
    rw_write: windw  # expected-error {{'windw' is no argument; did you mean 'window'?}}
    dtype_group: x, y  # expected-error {{expected groups in parentheses}}
  returns:
    out:
      dtype: [tensor]  # expected-error {{expected text, not a list or a mapping}}
  dispatch:
    enabled: True  # expected-error {{unknown key 'enabled'; did you mean 'enable'?}}

no_results:  # expected-error {{the operator has no 'returns'}}
  args: {n: {dtype: int}}
  view: True  # expected-error {{a view needs a tensor argument as its base}}

repeated_key:
  args: {}
  returns: {}
  returns: {}  # expected-warning {{'returns' is repeated; this one replaces that of line 37}}

frist:  # expected-warning {{the doc entry 'frist' names no operator; did you mean 'first'?}}
  description: A doc.

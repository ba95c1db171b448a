"""MindSpore as a host of the native core. `runtime.mindspore` is its Python half."""

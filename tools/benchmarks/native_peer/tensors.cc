// The kernel on PyTorch's tensors: as a bare function, and as an operator with C++ autograd.
#include <torch/extension.h>

#include "gate.h"

namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

at::Tensor leaky_gate(const at::Tensor& x, const at::Tensor& gate, double slope) {
  TORCH_CHECK(gate.sizes() == x.sizes(), "'gate' must have the shape of 'x'");
  const at::Tensor values = x.contiguous(), gates = gate.contiguous();
  at::Tensor output = at::empty(x.sizes(), x.options());
  leaky_gate_loop(values.const_data_ptr<float>(), gates.const_data_ptr<float>(), slope,
                  output.mutable_data_ptr<float>(), x.numel());
  return output;
}

at::Tensor dispatched(const at::Tensor& x, const at::Tensor& gate, double slope) {
  static const auto op = c10::Dispatcher::singleton()
                             .findSchemaOrThrow("peer::leaky_gate", "")
                             .typed<decltype(leaky_gate)>();
  return op.call(x, gate, slope);
}

struct LeakyGate : torch::autograd::Function<LeakyGate> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& gate,
                            double slope) {
    context->save_for_backward({gate});
    context->saved_data["slope"] = slope;
    const at::AutoDispatchBelowADInplaceOrView below;
    return dispatched(x, gate, slope);
  }

  static variable_list backward(AutogradContext* context, variable_list cotangents) {
    const at::Tensor gate = context->get_saved_variables()[0];
    return {dispatched(cotangents[0], gate, context->saved_data["slope"].toDouble()), {}, {}};
  }
};

at::Tensor recorded(const at::Tensor& x, const at::Tensor& gate, double slope) {
  return LeakyGate::apply(x, gate, slope);
}

}  // namespace

TORCH_LIBRARY(peer, library) {
  library.def("leaky_gate(Tensor x, Tensor gate, float slope) -> Tensor");
  library.impl("leaky_gate", c10::DispatchKey::CPU, leaky_gate);
  library.impl("leaky_gate", c10::DispatchKey::Autograd, recorded);
}

PYBIND11_MODULE(peer_tensors, module) { module.def("leaky_gate", leaky_gate); }

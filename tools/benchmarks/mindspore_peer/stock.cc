// The tutorial's operator on MindSpore's stock runner, for float32 and without checks.
#include "custom_op_api.h"

class LeakyGate : public ms::pynative::PyboostRunner {
 public:
  explicit LeakyGate(float slope) : PyboostRunner("LeakyGate"), slope_(slope) {}

  void LaunchKernel() override {
    const float *values = inputs()[0].data_ptr<float>(), *gates = inputs()[1].data_ptr<float>();
    float* results = outputs()[0].data_ptr<float>();
    for (size_t i = 0, count = inputs()[0].numel(); i < count; ++i) {
      results[i] = gates[i] > 0 ? values[i] : slope_ * values[i];
    }
  }

 private:
  float slope_;
};

ms::Tensor leaky_gate(const ms::Tensor& x, const ms::Tensor& gate, float slope) {
  const ms::Tensor output(x.data_type(), x.shape());
  std::make_shared<LeakyGate>(slope)->Run({x, gate}, {output});
  return output;
}

PYBIND11_MODULE(MS_EXTENSION_NAME, module) {
  module.def("leaky_gate", PYBOOST_CALLER(1, leaky_gate));
}

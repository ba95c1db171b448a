#include "kernels.h"

void kernels::leaky_gate(Tensor x, Tensor gate, double slope, Output output) {
  for_dtype<float, double>(x, [&](auto zero) {
    using T = decltype(zero);
    const T *values = x.data<T>(), *gates = gate.data<T>();
    T* results = output.data<T>();
    for (int64_t i = 0, count = x.size(); i < count; ++i) {
      results[i] = gates[i] > 0 ? values[i] : static_cast<T>(slope) * values[i];
    }
  });
}

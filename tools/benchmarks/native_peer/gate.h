// The kernel of docs/examples/mindspore/kernels.cc, for the peers to bind.
#pragma once

#include <cstdint>

inline void leaky_gate_loop(const float* values, const float* gates, double slope, float* results,
                            int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    results[i] = gates[i] > 0 ? values[i] : static_cast<float>(slope) * values[i];
  }
}

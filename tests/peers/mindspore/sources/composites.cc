// Each kernel adds 1000 to its body's first result, so that a test can tell which of them ran.
#include "kernels.h"

void kernels::fused_product(Tensor x, Tensor y, double scale, Output out) {
  for (int64_t i = 0; i < out.size(); ++i) {
    out.data<float>()[i] = 1000 + x.data<float>()[i] * y.data<float>()[i % y.size()] * scale;
  }
}

void kernels::fused_sums(const std::vector<Tensor>& terms, std::optional<Tensor> bias, Output sum,
                         Output square) {
  for (int64_t i = 0; i < sum.size(); ++i) {
    float total = bias ? bias->data<float>()[i] : 0;
    for (const Tensor& term : terms) total += term.data<float>()[i];
    sum.data<float>()[i] = 1000 + total;
    square.data<float>()[i] = total * total;
  }
}

void kernels::fused_repeat(Tensor x, Tensor counts, Output out) {
  for (int64_t i = 0; i < out.size(); ++i) {
    out.data<float>()[i] = 1000 + x.data<float>()[i] * counts.data<int64_t>()[i];
  }
}

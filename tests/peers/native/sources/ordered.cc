#include "kernels.h"

void kernels::ordered(Tensor, Tensor, int64_t count, Output out) {
  for_dtype<float, double>(out, [&](auto zero) {
    for (int64_t i = 0; i < out.size(); ++i) out.data<decltype(zero)>()[i] = count;
  });
}

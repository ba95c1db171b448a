#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "kernels.h"

namespace {

// Doubles the first `count` elements, and then calls `fault(values, results, size)`.
template <class Fault>
void doubled(opdialect::Tensor x, opdialect::Output out, int64_t count, Fault fault) {
  opdialect::for_dtype<opdialect::BFloat16, float, double>(x, [&](auto zero) {
    using T = decltype(zero);
    for (int64_t i = 0; i < count; ++i) out.data<T>()[i] = x.data<T>()[i * x.stride(0)] * 2;
    fault(x.data<T>(), out.data<T>(), x.size());
  });
}

}  // namespace

#define PLANT(name, fault)                                                    \
  void kernels::name(Tensor x, Output out) {                                  \
    doubled(x, out, x.size(), [&](auto values, auto results, int64_t size) {  \
      using T [[maybe_unused]] = std::remove_pointer_t<decltype(results)>;    \
      fault;                                                                  \
    });                                                                       \
  }

PLANT(sound, )
PLANT(has_no_reference, )
PLANT(writes_past_end, if (size > 2) results[size] = 0)
PLANT(writes_before_start, results[-3] = 1)
PLANT(writes_far_off, if (size > 1) results[500000] = 1)
PLANT(reads_past_end, if (size && values[size] > 1e30) results[0] = 0)
PLANT(changes_input, if (size) const_cast<T*>(values)[0] = 7)
PLANT(overruns_workspace, Workspace<T> copy(size); if (size > 1) copy[size] = 1)
PLANT(reads_workspace, Workspace<T> bias(1); if (size) results[0] += bias[0])
PLANT(ignores_strides, if (x.stride(0) > 0 && size > 1) results[1] = values[1] * 2)
PLANT(crashes, if (size > 4) *static_cast<volatile int*>(nullptr) = 1)
PLANT(aborts, if (size > 1) std::abort())
PLANT(hangs, for (volatile int64_t left = size; left > 4;) {})
PLANT(throws, if (size > 1) throw std::out_of_range("planted"))
PLANT(wrong_when_negative, if (size > 1 && values[1] < 0) results[1] = 0)
PLANT(wrong_in_bfloat16, if (size && sizeof(T) == 2) results[0] = values[0] * 3 + 1)
PLANT(wrong_when_long, if (size > 512) results[512] += 9)
PLANT(differs_from_body, if (size > 2) results[2] = values[2])
PLANT(shares_between_parts, int64_t next = 0; parallel_for(0, size, 4096, [&](auto first, auto past) {
        for (int64_t i = first; i < past; ++i) results[next++] = values[i] * 2;
      }))

void kernels::skips_last(Tensor x, Output out) {
  doubled(x, out, x.size() / 4 * 4, [](auto...) {});
}

void kernels::adds_to_output(Tensor x, Output out) {
  doubled(x, out, 0, [](auto values, auto results, int64_t size) {
    for (int64_t i = 0; i < size; ++i) results[i] += values[i] * 2;
  });
}

void kernels::writes_the_gaps(Output x) {
  for_dtype<BFloat16, float, double>(x, [&](auto zero) {
    for (int64_t i = 0; i < x.size(); ++i) x.data<decltype(zero)>()[i * x.stride(0)] = 0;
    if (x.size() > 1 && x.stride(0) > 1) x.data<decltype(zero)>()[1] = 0;
  });
}

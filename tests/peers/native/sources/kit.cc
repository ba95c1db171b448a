#include <pthread.h>

#include <algorithm>

#include "kernels.h"

void kernels::convert(Tensor x, std::string_view, Output out) {
  for_dtype<Float16, BFloat16, float, double>(x, [&](auto from) {
    for_dtype<Float16, BFloat16, float, double>(out, [&](auto to) {
      const auto* values = x.data<decltype(from)>();
      const auto cast = [](auto value) { return static_cast<decltype(to)>(value); };
      std::transform(values, values + x.size(), out.data<decltype(to)>(), cast);
    });
  });
}

void kernels::limits(std::string_view, Output out) {
  for_dtype<Float16, BFloat16>(out, [&](auto zero) {
    using T = decltype(zero);
    using Limits = std::numeric_limits<T>;
    const T all[] = {Limits::lowest(), Limits::min(), Limits::denorm_min(), Limits::max(),
                     Limits::epsilon()};
    std::copy_n(all, 5, out.data<T>());
  });
}

void kernels::leaky(Tensor x, double slope, Output out) {
  for_dtype<Float16, BFloat16, float, double>(x, [&](auto zero) {
    using T = decltype(zero);
    const T* values = x.data<T>();
    T* results = out.data<T>();
    for (int64_t i = 0, count = x.size(); i < count; ++i) {
      results[i] = values[i] > 0 ? values[i] : static_cast<T>(slope) * values[i];
    }
  });
}

void kernels::threads_of(int64_t count, int64_t grain, int64_t fail_at, Output threads,
                         Output visits) {
  std::fill_n(visits.data<int64_t>(), count, 0);
  parallel_for(0, count, grain, [&](int64_t first, int64_t past) {
    parallel_for(first, past, grain, [&](int64_t inner_first, int64_t inner_past) {
      for (int64_t i = inner_first; i < inner_past; ++i) {
        if (i == fail_at) refuse("the loop was told to fail");
        threads.data<int64_t>()[i] = pthread_self();
        ++visits.data<int64_t>()[i];
      }
    });
  });
}

void kernels::reverse(Tensor x, Output out) {
  Workspace<float> copy(x.size());
  if (reinterpret_cast<uintptr_t>(copy.data()) % 64) refuse("the workspace is not aligned");
  std::copy_n(x.data<float>(), x.size(), copy.data());
  std::reverse_copy(copy.begin(), copy.end(), out.data<float>());
}

void kernels::layout(Tensor x, Output copy, Output facts) {
  float* next = copy.data<float>();
  for (int64_t row = 0; row < x.size(0); ++row) {
    for (int64_t column = 0; column < x.size(1); ++column) {
      *next++ = x.data<float>()[row * x.stride(0) + column * x.stride(-1)];
    }
  }
  std::copy_n(x.strides().data(), 2, facts.data<int64_t>());
  facts.data<int64_t>()[2] = reinterpret_cast<int64_t>(x.data<float>());
}

void kernels::add_(Output x, Tensor y) {
  for (int64_t row = 0; row < x.size(0); ++row) {
    for (int64_t column = 0; column < x.size(1); ++column) {
      x.data<float>()[row * x.stride(0) + column * x.stride(1)] +=
          y.data<float>()[row * y.stride(0) + column * y.stride(1)];
    }
  }
}

void kernels::flat(Tensor x, Output out) {
  std::copy_n(x.data<float>(), x.size(), out.data<float>());
}

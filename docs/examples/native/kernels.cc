#include "kernels.h"

void kernels::rope(Tensor x, Tensor positions, double base, bool inverse, Output output) {
  const int64_t heads = x.size(1), half = x.size(2) / 2, step = x.stride(2);
  for_dtype<BFloat16, float, double>(x, [&](auto zero) {
    using T = decltype(zero);
    parallel_for(0, x.size(0), /*grain=*/16, [&](int64_t first, int64_t past) {
      Workspace<Wide<T>> cos(half), sin(half);
      for (int64_t token = first; token < past; ++token) {
        for (int64_t i = 0; i < half; ++i) {
          const double angle = positions.data<int64_t>()[token] * std::pow(base, -1.0 * i / half);
          cos[i] = std::cos(angle);
          sin[i] = std::sin(inverse ? -angle : angle);
        }
        for (int64_t head = 0; head < heads; ++head) {
          const T* from = x.data<T>() + token * x.stride(0) + head * x.stride(1);
          T* to = output.data<T>() + (token * heads + head) * 2 * half;
          for (int64_t i = 0; i < half; ++i) {
            const Wide<T> low = from[i * step], high = from[(i + half) * step];
            to[i] = low * cos[i] - high * sin[i];
            to[i + half] = high * cos[i] + low * sin[i];
          }
        }
      }
    });
  });
}

void kernels::write_kv(Tensor keys, Output key_cache, Tensor slots, std::optional<Tensor> values,
                       std::optional<Output> value_cache) {
  const int64_t* slot = slots.data<int64_t>();
  for (int64_t token = 0; token < slots.size(); ++token) {
    if (slot[token] >= key_cache.size(0) * key_cache.size(1)) {
      refuse("a slot lies past the end of the cache");
    }
  }
  const auto store = [&](Tensor rows, Output cache) {
    for_dtype<BFloat16, float, double>(rows, [&](auto zero) {
      using T = decltype(zero);
      const int64_t step = rows.stride(2);
      for (int64_t token = 0; token < slots.size(); ++token) {
        if (slot[token] < 0) continue;
        T* to = cache.data<T>() + slot[token] * cache.stride(1);
        for (int64_t head = 0; head < rows.size(1); ++head) {
          const T* from = rows.data<T>() + token * rows.stride(0) + head * rows.stride(1);
          for (int64_t i = 0; i < rows.size(2); ++i) *to++ = from[i * step];
        }
      }
    });
  };
  store(keys, key_cache);
  if (values) store(*values, *value_cache);
}

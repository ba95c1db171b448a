// `parallel_for` and `Workspace`.
#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "opdialect/host.h"

namespace opdialect {
namespace {

constexpr std::align_val_t kAlignment{64};
constexpr int64_t kInspectedParts = 3;

thread_local bool is_in_parallel_for = false;

// A range in parts whose lengths differ by at most 1.
struct Split {
  int64_t begin, length, parts;

  int64_t start(int64_t part) const {
    return begin + length / parts * part + std::min(part, length % parts);
  }
};

struct ParallelLoop : Tasks {
  ParallelLoop(Split split, RangeBody body) : split(split), body(body) {}

  void run(size_t part) noexcept override {
    is_in_parallel_for = true;
    try {
      body.call(body.closure, split.start(part), split.start(part + 1));
    } catch (...) {
      if (!has_failed.exchange(true)) error = std::current_exception();
    }
    is_in_parallel_for = false;
  }

  const Split split;
  const RangeBody body;
  std::atomic<bool> has_failed = false;
  std::exception_ptr error;
};

}  // namespace

void run_in_parts(int64_t begin, int64_t end, int64_t grain, RangeBody body) {
  if (begin >= end) return;
  const int64_t length = end - begin;
  if (inspector) {
    // The calls of a check are small. Split anyway, or no check would see a kernel's parts.
    const Split split{begin, length, std::min(length, kInspectedParts)};
    for (int64_t part = split.parts; part-- > 0;) {
      body.call(body.closure, split.start(part), split.start(part + 1));
    }
    return;
  }
  const int64_t most_parts = is_in_parallel_for ? 1 : length / std::max<int64_t>(grain, 1);
  const int64_t parts = most_parts > 1 ? std::min<int64_t>(most_parts, host::thread_count()) : 1;
  if (parts <= 1) return body.call(body.closure, begin, end);
  ParallelLoop loop({begin, length, parts}, body);
  host::run_tasks(loop, parts);
  if (loop.error) std::rethrow_exception(loop.error);
}

Scratch::Scratch(int64_t count, size_t element_bytes) : is_own_(!inspector) {
  int64_t bytes;
  if (count < 0 || __builtin_mul_overflow(count, element_bytes, &bytes)) {
    refuse("the kernel asks for a workspace of " + std::to_string(count) + " elements");
  }
  memory_ = is_own_ ? ::operator new(bytes, kAlignment) : inspector->workspace(bytes);
}

Scratch::~Scratch() {
  if (is_own_) ::operator delete(memory_, kAlignment);
}

}  // namespace opdialect

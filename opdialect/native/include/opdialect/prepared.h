// Calls on a host whose kernels run at once, on tensors that are plain memory.
//
// A stub's steps depend only on a call's `Signature`. They give a `PreparedCall`, which then needs
// nothing but memory for its tensors. So `Plans` can keep it for the next call that is alike.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>

#include "opdialect/host.h"

namespace opdialect {

// A vector of trivial values, of which the first `N` need no allocation.
template <class T, size_t N>
class InlineVector {
 public:
  InlineVector() {}
  InlineVector(const InlineVector&) = delete;
  ~InlineVector() {
    if (items_ != first_) delete[] items_;
  }

  void push_back(const T& item) {
    if (size_ == capacity_) grow();
    items_[size_++] = item;
  }

  size_t size() const { return size_; }
  T* begin() const { return items_; }
  T* end() const { return items_ + size_; }
  T& operator[](size_t at) const { return items_[at]; }

 private:
  [[gnu::noinline]] void grow() {
    T* larger = new T[capacity_ *= 2];
    std::copy_n(items_, size_, larger);
    if (items_ != first_) delete[] items_;
    items_ = larger;
  }

  T first_[N];
  T* items_ = first_;
  size_t size_ = 0, capacity_ = N;
};

// The shapes and dtypes of a call's tensors and the values of its other arguments, as words.
class Signature {
 public:
  void add_scalar(Value scalar) {  // Or None.
    start(scalar.tag, 0);
    add(scalar.integer);
  }

  void add_text(std::string_view text) {
    start(Tag::Text, text.size());
    for (size_t at = 0; at < text.size(); at += 8) {
      int64_t word = 0;
      std::memcpy(&word, text.data() + at, std::min<size_t>(8, text.size() - at));
      add(word);
    }
  }

  void start_list(size_t length) { start(Tag::List, length); }  // Its members come next.

  void add_tensor(size_t dtype, const int64_t* sizes, size_t rank) {
    start(Tag::Tensor, rank << 8 | dtype);
    for (size_t axis = 0; axis < rank; ++axis) add(sizes[axis]);
  }

  // Fills in the frame's arguments. The slots of the tensors count up from 0.
  void fill(Frame& frame) const {
    const int64_t* next = words_.begin();
    size_t slot = 0;
    for (size_t at = 0; at < frame.stub.arguments.size(); ++at) {
      frame.operands[at] = decode(next, slot, frame.rule);
    }
  }

 private:
  friend class Plans;

  void start(Tag tag, size_t detail) { add(detail << 8 | static_cast<uint8_t>(tag)); }

  void add(int64_t word) {
    words_.push_back(word);
    hash_ = (hash_ << 7 | hash_ >> 57) + word;
  }

  static Value decode(const int64_t*& next, size_t& slot, Arena& arena) {
    const auto tag = static_cast<Tag>(*next & 0xff);
    const size_t detail = *next++ >> 8;
    switch (tag) {
      case Tag::Text: {
        const Value text = arena.text(reinterpret_cast<const char*>(next), detail);
        next += (detail + 7) / 8;
        return text;
      }
      case Tag::List: {
        Value* members = arena.values(detail);
        for (size_t at = 0; at < detail; ++at) members[at] = decode(next, slot, arena);
        return List(members, detail);
      }
      case Tag::Tensor: {
        const size_t rank = detail >> 8;
        const Value tensor =
            arena.tensor(arena.shape(next, rank), Text(kDtypes[detail & 0xff].name));
        tensor.tensor->slot = slot++;
        next += rank;
        return tensor;
      }
      default: return {tag, 0, {*next++}};
    }
  }

  InlineVector<int64_t, 64> words_;
  uint64_t hash_ = 0;
};

// A call that has passed its stub's checks and its shape rule.
class PreparedCall {
 public:
  struct Slot {
    TensorValue* value;
    const Argument* argument;  // Null for a result.
    size_t dtype;              // In kDtypes, after promotion.
  };

  PreparedCall(const Stub& stub, const Signature& signature) : frame(stub) {
    signature.fill(frame);
    frame.promote_and_check();
    frame.calc_results();
    frame.for_arguments(
        [&](const Argument& argument, TensorValue& value) { add(value, &argument); });
    argument_count = slots.size();
    frame.for_fresh_results([&](TensorValue& value) { add(value, nullptr); });
  }

  // Whether other Python threads should run meanwhile. They must if the kernel allocates.
  bool is_long() const { return elements_ > kBriefElements || !is_sized; }

  void check_allocated() const {
    for (size_t at = argument_count; !is_sized && at < slots.size(); ++at) {
      if (!is_static(slots[at].value->shape)) {
        refuse("the kernel must call allocate() on a result whose size it decides");
      }
    }
  }

  Frame frame;
  InlineVector<Slot, 8> slots;  // The tensors among the arguments, and then the new results.
  size_t argument_count;
  bool is_sized = true;  // Whether the rule gives every size of the results.

 private:
  static constexpr double kBriefElements = 16384;

  void add(TensorValue& value, const Argument* argument) {
    value.slot = slots.size();
    slots.push_back({&value, argument, *dtype_index(value.dtype)});
    is_sized &= is_static(value.shape);
    double elements = 1;
    for (Value size : value.shape) elements *= size.integer;
    elements_ += elements;
  }

  double elements_ = 0;
};

// The prepared calls of one stub that have come more than once. Use it only with the GIL.
class Plans {
 public:
  // Gives what `run` does with the prepared call, or what `refused` gives if the steps refuse it.
  template <class Run, class Refused>
  auto with_call(const Stub& stub, const Signature& signature, Run run, Refused refused) {
    const uint64_t hash = signature.hash_ * 0x9e3779b97f4a7c15;
    Set& set = sets_[hash >> (64 - kSetBits)];
    Plan* plan = set.find(hash, signature);
    std::optional<PreparedCall> once;
    try {
      if (!plan && set.has_come_before(hash)) plan = set.add(hash, stub, signature);
      if (!plan) once.emplace(stub, signature);
    } catch (const Refusal&) {
      return refused();
    }
    bool unused;
    const Busy busy(plan ? plan->is_busy : unused);
    return run(plan ? plan->call : *once);
  }

 private:
  static constexpr int kSetBits = 6;
  static constexpr size_t kWays = 4, kMostWords = 256, kMostTensors = 64;

  struct Plan {
    Plan(const Stub& stub, const Signature& signature)
        : words(signature.words_.begin(), signature.words_.end()), call(stub, signature) {}

    const std::vector<int64_t> words;
    bool is_busy = false;  // Another thread, or a finalizer, may call the stub in mid-call.
    PreparedCall call;
  };

  struct Busy {
    explicit Busy(bool& flag) : flag(flag) { flag = true; }
    ~Busy() { flag = false; }
    bool& flag;
  };

  class Set {
   public:
    Plan* find(uint64_t hash, const Signature& signature) const {
      for (size_t way = 0; way < kWays; ++way) {
        Plan* plan = hashes_[way] == hash ? plans_[way].get() : nullptr;
        if (plan && !plan->is_busy &&
            std::equal(plan->words.begin(), plan->words.end(), signature.words_.begin(),
                       signature.words_.end())) {
          return plan;
        }
      }
      return nullptr;
    }

    // A signature earns its plan by coming twice, so shapes that never repeat allocate nothing.
    bool has_come_before(uint64_t hash) {
      if (std::find(seen_.begin(), seen_.end(), hash) != seen_.end()) return true;
      seen_[next_seen_++ % kWays] = hash;
      return false;
    }

    Plan* add(uint64_t hash, const Stub& stub, const Signature& signature) {
      const size_t way = next_way_++ % kWays;
      const bool is_taken = plans_[way] && plans_[way]->is_busy;
      if (is_taken || signature.words_.size() > kMostWords) return nullptr;
      auto plan = std::make_unique<Plan>(stub, signature);
      // A kernel that decides a size changes the frame.
      if (!plan->call.is_sized || plan->call.slots.size() > kMostTensors) return nullptr;
      hashes_[way] = hash;
      return (plans_[way] = std::move(plan)).get();
    }

   private:
    std::array<uint64_t, kWays> hashes_{}, seen_{};
    std::array<std::unique_ptr<Plan>, kWays> plans_;
    uint8_t next_seen_ = 0, next_way_ = 0;
  };

  std::array<Set, 1 << kSetBits> sets_;
};

// The addresses between a tensor's lowest and highest byte.
struct Span {
  const char* first;
  const char* past;

  // `strides` times `unit` is in bytes.
  static Span of(const void* data, size_t rank, const int64_t* sizes, const int64_t* strides,
                 int64_t unit, int64_t element_bytes) {
    Span span{static_cast<const char*>(data), static_cast<const char*>(data) + element_bytes};
    for (size_t axis = 0; axis < rank; ++axis) {
      if (!sizes[axis]) return {nullptr, nullptr};
      (strides[axis] < 0 ? span.first : span.past) += (sizes[axis] - 1) * strides[axis] * unit;
    }
    return span;
  }

  bool meets(Span other) const { return first < other.past && other.first < past; }
};

// Whether a write of the call may change the argument in `slot`, which then needs a copy.
template <class SpanOf>
bool may_be_overwritten(const PreparedCall& call, size_t slot, const SpanOf& span_of) {
  if (!call.frame.stub.writes || call.slots[slot].argument->written) return false;
  for (size_t other = 0; other < call.argument_count; ++other) {
    if (call.slots[other].argument->written && span_of(other).meets(span_of(slot))) return true;
  }
  return false;
}

}  // namespace opdialect

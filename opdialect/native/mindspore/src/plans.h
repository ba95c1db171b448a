// The shortcut for a small call of a user's kernel that is like an earlier one.
//
// A stub's steps depend on nothing but the shapes and dtypes of its tensors and the values of its
// other arguments. So the frame of an earlier call with the same signature already holds what they
// would find, and only its tensors' memory has to be replaced.
#pragma once

#include <array>

#include "wheel.h"

namespace opdialect {

class Signature {
 public:
  static constexpr size_t kMostTensors = 12;  // Results included.
  using Tensors = std::array<TensorPtr, kMostTensors>;

  // False for a call that is too long, or has an argument that must be converted or copied.
  bool read(const Stub& stub, PyObject* const* arguments, size_t count);

 private:
  friend class Plans;

  bool read_argument(Base kind, int depth, PyObject* given);
  bool read_tensor(PyObject* given);
  bool add(int64_t word);

  std::array<int64_t, 96> words_;
  size_t word_count_ = 0;
  uint64_t hash_ = 0;
  Tensors tensors_;
  size_t tensor_count_ = 0;
};

// Only the thread that holds the GIL uses these, and only while MindSpore's queues are idle.
class Plans {
 public:
  // Null if there is no plan for the signature.
  py::object run(Signature& signature) const;

  // `call` has taken every step, and its kernel has run.
  void remember(const Signature& signature, const Call& call);

 private:
  struct Plan;
  struct Place {
    uint64_t last_hash = 0;
    std::shared_ptr<const Plan> plan;
  };

  static constexpr int kPlaceBits = 8;
  static size_t place_of(const Signature& signature) {
    return signature.hash_ >> (64 - kPlaceBits);
  }

  std::array<Place, 1 << kPlaceBits> places_;
};

}  // namespace opdialect

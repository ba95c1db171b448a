// All that the core offers to a host, which is the framework whose tensors a package works on.
//
// A host supplies:
// - Registration. It calls `register_package`, and offers each `Stub` to Python.
// - Tensors. For a call it fills the arguments of a `Frame`, each as its `Argument` says. A tensor
//   is a `TensorValue`: a shape, a dtype, and a `slot` by which the host finds its own.
// - Allocation. It gives `data` to each tensor, in the dtype that the frame's steps have chosen,
//   and contiguous if its `Argument` asks for that. Its `Allocator` serves the results whose size
//   only the kernel knows.
// - Threads. It defines the two functions of namespace `host`.
// - Autograd. It records the call by the stub's `view`, `writes` and `differentiable`.
// - Errors. It turns a `Refusal` into an OperatorError.
// - Flags for the compiler and the linker, through `Host` in native/host.py.
//
// prepared.h, cpython.h and direct.h do most of this for a host whose kernels run at once.
#pragma once

#include <stdexcept>

#include "opdialect/kernel.h"

namespace opdialect {

// An invalid call. It reaches Python as an OperatorError.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Tasks {
  virtual void run(size_t task) noexcept = 0;
};

namespace host {
size_t thread_count();
void run_tasks(Tasks& tasks, size_t count);  // Returns when all have run.
}  // namespace host

// Watches a kernel for `opdialect check`. Meanwhile `parallel_for` keeps to one thread.
struct Inspector {
  virtual void* workspace(size_t bytes) = 0;
};

inline thread_local Inspector* inspector = nullptr;

struct Inspection {
  explicit Inspection(Inspector& watching) { inspector = &watching; }
  ~Inspection() { inspector = nullptr; }
};

inline std::string_view view(Value text) { return {text.characters, text.length}; }
inline Value Text(std::string_view text) { return Text(text.data(), text.size()); }

// Two dtypes are mostly one text, from the same table.
inline bool same_text(Value left, Value right) {
  return left.length == right.length &&
         (left.characters == right.characters || view(left) == view(right));
}

// As Python's `str` and `repr` spell the same value.
std::string str(Value value);
std::string repr(Value value);
std::string named(const Argument& argument);  // In quotes, for a message.

std::optional<size_t> dtype_index(Value dtype);  // In kDtypes.
Value scalar_dtype(Value number);

// `Use.UNKNOWN` of core/scalars.py, which must also be decided where there is no Python: what the
// argument `name` is as an element of `dtype`. Only a float may round, and only within the range.
Value for_any_kernel(const char* name, Value number, Value dtype);

// The common dtype of some dtypes and numbers, as `model.dtypes.promote_all` finds it.
class Promotion {
 public:
  void add(Value dtype_or_number);
  Value common() const;

 private:
  Value tensors_ = None;
  Value scalars_ = None;
};

// Visits the tensors of an argument or a result, through lists and None.
template <class Visit>
void for_tensors(Value value, const Visit& visit);

// Kept apart, so that the recursion does not stop the compiler from inlining the usual case.
template <class Visit>
[[gnu::noinline]] void for_listed_tensors(Value list, const Visit& visit) {
  for (Value item : list) for_tensors(item, visit);
}

template <class Visit>
inline void for_tensors(Value value, const Visit& visit) {
  if (value.is(Tag::Tensor)) visit(*value.tensor);
  if (value.is(Tag::List)) for_listed_tensors(value, visit);
}

bool is_static(Value shape);

// Whether a scalar is of the kind as it stands, and whether an argument takes it for a tensor.
bool is_of_kind(Value scalar, const KindFacts& kind);
bool takes_number(const Argument& argument, Value number);

// The values of one call: its arguments, and then its results.
struct Frame {
  explicit Frame(const Stub& stub)
      : stub(stub), operands(rule.values(stub.arguments.size() + stub.results.size())) {}

  Value arguments() const { return List(operands, stub.arguments.size()); }
  Value results() const { return List(operands + stub.arguments.size(), stub.results.size()); }

  // A host calls these in this order. Only the last needs the tensors' data.
  void promote_and_check() const;  // A promoted tensor gets its new dtype, and the host casts it.
  void fit_numbers() const;        // Those that stand for tensors.
  void calc_results();
  void call_kernel(Allocator& allocator) const;

  // The promotions alone, for a host that casts before it knows sizes.
  void promote() const;

  // The checks that need no tensor, for a host that learns of shapes and dtypes later.
  void check_attributes() const;

  // Visits each tensor among the arguments, with its `Argument`.
  template <class Visit>
  void for_arguments(const Visit& visit) const {
    const Value* operand = operands;
    for (const Argument& argument : stub.arguments) {
      for_tensors(*operand++, [&](TensorValue& tensor) { visit(argument, tensor); });
    }
  }

  // Visits each tensor among the results that is no argument.
  template <class Visit>
  void for_fresh_results(const Visit& visit) const {
    for (size_t at = 0; at < stub.results.size(); ++at) {
      if (stub.results[at].inplace < 0) for_tensors(results().items[at], visit);
    }
  }

  const Stub& stub;
  Rule rule;
  Value* operands;
};

}  // namespace opdialect

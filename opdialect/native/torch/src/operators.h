// What the parts of the host for PyTorch share. They are compiled together, once.
#pragma once

#include "opdialect/direct.h"
// Python.h has to come first.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/python_variable.h>

namespace opdialect {

using IValues = c10::ArrayRef<c10::IValue>;

// A stub, with what Python attaches to it. Operators live as long as the process.
struct Operator {
  // The direct path, as `DirectFunction` wants it.
  Object call(PyObject* const* given);
  static void set_error() noexcept;

  const Stub& stub;
  PyObject* validate = nullptr;  // Takes the arguments, and raises if the call is invalid.
  PyObject* backward = nullptr;  // Takes what is needed, the arguments, results and cotangents.
  std::vector<bool> is_saved;    // Whether `backward` reads each argument and each result.
  std::vector<c10::RegistrationHandleRAII> registrations;
  Plans plans;
};

constexpr int kUnsupportedDtype = -1;
int dtype_index_of(c10::ScalarType type);
c10::ScalarType scalar_type(size_t dtype);

// One call of a kernel, from the caller's tensors to the results. It needs no GIL.
class Launch : Allocator {
 public:
  // `given` must outlive the launch.
  void add_argument(const at::Tensor& given) { given_.push_back(&given); }
  const at::Tensor& given(size_t slot) const { return *given_[slot]; }

  void run(PreparedCall& call);

  // An argument as it was given, or a new result.
  const at::Tensor& tensor(size_t slot) const {
    return slot < given_.size() ? given(slot) : made_[slot];
  }
  at::Tensor take(size_t slot) {
    return slot < given_.size() ? given(slot) : std::move(made_[slot]);
  }
  c10::IValue boxed(Value value) const;

 private:
  void pass_argument(size_t slot);
  void pass_result(size_t slot);
  void allocate(TensorValue& result, const Shape& shape) override;

  PreparedCall* call_ = nullptr;
  InlineVector<const at::Tensor*, 8> given_;
  c10::SmallVector<at::Tensor, 8> made_;  // By slot: the copy of an argument, or a result.
};

template <class Visit>
void for_tensors(const c10::IValue& value, const Visit& visit) {
  if (value.isTensor() && value.toTensor().defined()) visit(value.toTensor());
  if (!value.isList()) return;
  for (const c10::IValue& member : value.toListRef()) {
    if (member.isTensor()) visit(member.toTensor());
  }
}

// Gives the results a node that calls the operator's gradient rule.
void record(const Operator& op, IValues arguments, IValues results);

// Puts the operator's kernels into the dispatcher, under a name such as `my::rope`.
void register_kernels(Operator& op, const std::string& name);

inline Object python_tensor(const at::Tensor& tensor) { return own(THPVariable_Wrap(tensor)); }

template <class MakeMember>
Object python_tuple(size_t length, const MakeMember& member) {
  Object tuple = own(PyTuple_New(length));
  for (size_t at = 0; at < length; ++at) PyTuple_SET_ITEM(tuple.get(), at, member(at).release());
  return tuple;
}

// As a rule takes it, with tuples for lists and names for dtypes.
Object python_argument(const Argument& argument, const c10::IValue& value);

// These carry an error through PyTorch's C++. The first takes over Python's error indicator.
[[noreturn]] void throw_python_error();
[[noreturn]] void throw_operator_error(const Stub& stub, const std::string& message);

}  // namespace opdialect

// The extension module `_stubs` of a package, and the direct path, which skips the dispatcher.
// opdialect/runtime/torch/extension.py is its other half.
#include <ATen/PythonTorchFunctionTLS.h>
#include <torch/csrc/autograd/functions/utils.h>

#include "operators.h"

namespace opdialect {
namespace {

using c10::DispatchKey;

bool is_within(c10::DispatchKeySet keys, c10::DispatchKeySet allowed) {
  return !(keys.raw_repr() & ~allowed.raw_repr());
}

// Whether a mode, a transform, a tracer, autocast or the profiler would see this thread's calls.
bool is_watched(const c10::impl::LocalDispatchKeySet& local) {
  return !is_within(local.included_, c10::default_included_set) ||
         !local.excluded_.has(DispatchKey::AutocastCPU) ||
         at::impl::torch_function_mode_enabled() || at::hasCallbacks();
}

// Takes only tensors on which the dispatcher would do nothing but autograd.
class PlainTensors {
 public:
  bool read(const Argument& argument, PyObject* given, Signature& signature) {
    constexpr c10::DispatchKeySet kPlain({DispatchKey::CPU, DispatchKey::ADInplaceOrView,
                                          DispatchKey::AutogradCPU, DispatchKey::AutocastCPU});
    if (!THPVariable_CheckExact(given)) return false;
    const at::Tensor& tensor = THPVariable_Unpack(given);
    if (!is_within(tensor.key_set(), kPlain) || !tensor.has_storage()) return false;
    const int dtype = dtype_index_of(tensor.scalar_type());
    if (dtype == kUnsupportedDtype) return false;
    if (tensor.unsafeGetTensorImpl()->autograd_meta()) {
      if (tensor._fw_grad(/*level=*/0).defined()) return false;
      requires_grad |= tensor.requires_grad();
    }
    // A list may lose its member while the kernel runs.
    if (argument.depth) members_.push_back(share(given));
    const c10::IntArrayRef sizes = tensor.sizes();
    signature.add_tensor(dtype, sizes.data(), sizes.size());
    launch.add_argument(tensor);
    return true;
  }

  Launch launch;
  bool requires_grad = false;

 private:
  std::vector<Object> members_;
};

bool casts_an_argument(const PreparedCall& call, const Launch& launch) {
  for (size_t slot = 0; slot < call.argument_count; ++slot) {
    if (launch.given(slot).scalar_type() != scalar_type(call.slots[slot].dtype)) return true;
  }
  return false;
}

void record_direct(const Operator& op, const Frame& frame, const Launch& launch) {
  c10::SmallVector<c10::IValue, 8> values;
  for (Value argument : frame.arguments()) values.push_back(launch.boxed(argument));
  for (Value result : frame.results()) values.push_back(launch.boxed(result));
  const size_t count = op.stub.arguments.size();
  record(op, IValues(values).slice(0, count), IValues(values).slice(count));
}

}  // namespace

Object Operator::call(PyObject* const* given) {
  const c10::impl::LocalDispatchKeySet local = c10::impl::tls_local_dispatch_key_set();
  if (is_watched(local)) return nullptr;
  Signature signature;
  PlainTensors tensors;
  if (!PlainReader(signature, tensors).read_arguments(stub, given)) return nullptr;
  const bool sees_gradients = tensors.requires_grad && at::GradMode::is_enabled() &&
                              !local.excluded_.has(DispatchKey::AutogradFunctionality);
  if (sees_gradients && stub.writes) return nullptr;
  const bool is_recorded = sees_gradients && stub.differentiable;
  Launch& launch = tensors.launch;
  const auto run = [&](PreparedCall& call) -> Object {
    if (is_recorded && casts_an_argument(call, launch)) return nullptr;
    for (size_t slot = 0; stub.writes && slot < call.argument_count; ++slot) {
      if (call.slots[slot].argument->written)
        torch::autograd::impl::bump_version(launch.given(slot));
    }
    {
      const WithoutGil others_run(call.is_long());
      launch.run(call);
    }
    if (is_recorded) record_direct(*this, call.frame, launch);
    return python_results(call.frame,
                          [&](size_t slot) { return own(THPVariable_Wrap(launch.take(slot))); });
  };
  return plans.with_call(stub, signature, run, [] { return Object(); });
}

// Checkpointing ends its second forward pass with an exception, which must keep its class.
void Operator::set_error() noexcept {
  torch::translate_exception_to_python(std::current_exception());
}

namespace {

Operator& operator_named(const std::string& name) try {
  static auto& operators = *new std::unordered_map<std::string, Operator*>;
  Operator*& op = operators[name];
  if (!op) op = new Operator{stub_named(name)};
  return *op;
} catch (const PythonError&) {
  throw py::error_already_set();
}

// `saved` has the positions, among the arguments and results, of the tensors that `backward` reads.
void attach(const std::string& name, py::object validate, py::object backward,
            const std::vector<size_t>& saved) {
  Operator& op = operator_named(name);
  op.validate = validate.release().ptr();
  op.backward = backward.is_none() ? nullptr : backward.release().ptr();
  op.is_saved.assign(op.stub.arguments.size() + op.stub.results.size(), false);
  for (size_t position : saved) op.is_saved.at(position) = true;
}

// Takes its kernels away from the name that they had in the dispatcher, if any.
void register_as(const std::string& name, const std::string& qualified) {
  Operator& op = operator_named(name);
  op.registrations.clear();
  register_kernels(op, qualified);
}

py::object direct(const std::string& name, py::object general, py::tuple names,
                  py::tuple defaults) {
  Object function = DirectFunction<Operator>::make(operator_named(name), general.ptr(), names.ptr(),
                                                   defaults.ptr());
  return py::reinterpret_steal<py::object>(function.release());
}

}  // namespace
}  // namespace opdialect

PYBIND11_MODULE(_stubs, module) {
  using namespace opdialect;
  module.def("attach", attach);
  module.def("register_as", register_as);
  module.def("direct", direct);
}

// The kernels that PyTorch's dispatcher calls: for the CPU, and for autograd above that.
#include <torch/csrc/autograd/functions/utils.h>

#include "operators.h"

namespace opdialect {
namespace {

using torch::jit::Stack;

enum class Reading {
  Everything,
  OnlyTypes,  // Sizes and numbers may be symbolic, and reading one would fix its value.
};

class BoxedReader {
 public:
  BoxedReader(const Stub& stub, IValues arguments, Reading reading) : reading_(reading) {
    for (size_t at = 0; at < arguments.size(); ++at) read(stub.arguments[at], arguments[at]);
  }

  Signature signature;

 private:
  void read(const Argument& argument, const c10::IValue& value) {
    if (value.isNone() || (value.isTensor() && !value.toTensor().defined())) {
      if (!argument.optional) refuse(named(argument) + " must be a tensor, got None");
      signature.add_scalar(None);
    } else if (value.isList()) {
      signature.start_list(value.toListRef().size());
      for (const c10::IValue& member : value.toListRef()) read(argument, member);
    } else if (value.isTensor()) {
      const at::Tensor& tensor = value.toTensor();
      const auto sizes = reading_ == Reading::Everything ? tensor.sizes() : c10::IntArrayRef();
      signature.add_tensor(supported(argument, tensor.scalar_type()), sizes.data(), sizes.size());
    } else if (value.isString()) {
      signature.add_text(value.toStringRef());
    } else if (argument.kind.base == Base::String) {
      signature.add_text(kDtypes[supported(argument, value.toScalarType())].name);
    } else {
      signature.add_scalar(number(argument, value.toScalar()));
    }
  }

  Value number(const Argument& argument, const c10::Scalar& scalar) const {
    if (scalar.isComplex()) refuse(named(argument) + " must be a real number");
    if (reading_ == Reading::OnlyTypes) {
      return scalar.isBoolean() ? Bool(false) : scalar.isFloatingPoint() ? Float(0) : Int(0);
    }
    if (scalar.isBoolean()) return Bool(scalar.toBool());
    if (scalar.isFloatingPoint()) return Float(scalar.toDouble());
    const Value whole = Int(scalar.toLong());
    if (argument.kind.base == Base::Int && !is_of_kind(whole, argument.kind)) {
      refuse(named(argument) + " must be between " + str(Int(argument.kind.lowest)) + " and " +
             str(Int(INT64_MAX)) + ", got " + str(whole));
    }
    return whole;
  }

  static size_t supported(const Argument& argument, c10::ScalarType type) {
    const int index = dtype_index_of(type);
    if (index != kUnsupportedDtype) return index;
    const std::string name(c10::getDtypeNames(type).first);
    refuse(named(argument) + " has the unsupported dtype " + name);
  }

  const Reading reading_;
};

class BoxedKernel : public c10::OperatorKernel {
 public:
  explicit BoxedKernel(const Operator& op) : op_(op), count_(op.stub.arguments.size()) {}

 protected:
  IValues arguments(const Stack& stack) const { return torch::jit::last(stack, count_); }

  const Operator& op_;
  const size_t count_;
};

struct CpuKernel : BoxedKernel {
  using BoxedKernel::BoxedKernel;

  void operator()(const c10::OperatorHandle&, c10::DispatchKeySet, Stack* stack) try {
    PreparedCall call = prepare(arguments(*stack));
    Launch launch;
    for (const c10::IValue& argument : arguments(*stack)) {
      for_tensors(argument, [&](const at::Tensor& tensor) { launch.add_argument(tensor); });
    }
    launch.run(call);
    // A schema has no results that are written arguments.
    torch::jit::drop(*stack, count_);
    for (size_t at = 0; at < op_.stub.results.size(); ++at) {
      if (op_.stub.results[at].inplace < 0) {
        stack->push_back(launch.boxed(call.frame.results().items[at]));
      }
    }
  } catch (const Refusal& refusal) {
    throw_operator_error(op_.stub, refusal.what());
  }

 private:
  PreparedCall prepare(IValues arguments) const {
    const BoxedReader reader(op_.stub, arguments, Reading::Everything);
    try {
      return PreparedCall(op_.stub, reader.signature);
    } catch (const Refusal&) {
      refuse_in_python(arguments);
      throw;
    }
  }

  // So that a mistake has the very words that it has on fake tensors and on other devices.
  void refuse_in_python(IValues arguments) const {
    const WithGil gil;
    try {
      const Object values = python_tuple(count_, [&](size_t at) {
        return python_argument(op_.stub.arguments[at], arguments[at]);
      });
      own(PyObject_CallObject(op_.validate, values.get()));
    } catch (const PythonError&) {
      throw_python_error();
    }
  }
};

// Serves only operators that write nothing.
struct AutogradKernel : BoxedKernel {
  using BoxedKernel::BoxedKernel;

  void operator()(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, Stack* stack) {
    std::vector<c10::IValue> recorded;
    if (op_.stub.differentiable && needs_gradient(arguments(*stack))) {
      promote(stack->data() + stack->size() - count_);
      recorded = arguments(*stack).vec();
    }
    {
      const at::AutoDispatchBelowADInplaceOrView below;
      handle.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
    }
    if (!recorded.empty()) record(op_, recorded, torch::jit::last(*stack, op_.stub.results.size()));
  }

 private:
  bool needs_gradient(IValues arguments) const {
    bool any = false;
    for (const c10::IValue& argument : arguments) {
      for_tensors(argument, [&](const at::Tensor& tensor) {
        if (torch::autograd::isFwGradDefined(tensor)) {
          throw_operator_error(op_.stub, "forward-mode differentiation is not supported");
        }
        any |= tensor.requires_grad();
      });
    }
    return any && at::GradMode::is_enabled();
  }

  // Casts where autograd sees it, so that the gradient rule gets what the kernel got.
  void promote(c10::IValue* arguments) const try {
    const auto promotes = [](const Step& step) { return step.action == Step::Action::Promote; };
    if (std::none_of(op_.stub.steps.begin(), op_.stub.steps.end(), promotes)) return;
    Frame frame(op_.stub);
    BoxedReader(op_.stub, {arguments, count_}, Reading::OnlyTypes).signature.fill(frame);
    frame.promote();
    for (size_t at = 0; at < count_; ++at) arguments[at] = cast(arguments[at], frame.operands[at]);
  } catch (const Refusal& refusal) {
    throw_operator_error(op_.stub, refusal.what());
  }

  static c10::IValue cast(const c10::IValue& given, Value promoted) {
    if (promoted.is(Tag::Tensor)) {
      const c10::ScalarType type = scalar_type(*dtype_index(promoted.tensor->dtype));
      return given.toTensor().scalar_type() == type ? given : given.toTensor().to(type);
    }
    if (!given.isTensorList()) return given;
    c10::List<at::Tensor> members;
    for (size_t at = 0; at < promoted.length; ++at) {
      members.push_back(cast(given.toListRef()[at], promoted.items[at]).toTensor());
    }
    return members;
  }
};

// The dispatcher takes the device from a call's tensors, so a call that has none needs this.
void select_cpu(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, Stack* stack) {
  const c10::DispatchKeySet later(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect);
  handle.redispatchBoxed((keys & later) | c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
}

}  // namespace

void register_kernels(Operator& op, const std::string& name) {
  using c10::DispatchKey, c10::KernelFunction;
  const auto add = [&](DispatchKey key, KernelFunction kernel) {
    op.registrations.push_back(c10::Dispatcher::singleton().registerImpl(
        {name, ""}, key, std::move(kernel), std::nullopt, nullptr, "a package built by opdialect"));
  };
  add(DispatchKey::CPU, KernelFunction::makeFromBoxedFunctor(std::make_unique<CpuKernel>(op)));
  if (!op.stub.writes) {
    add(DispatchKey::AutogradCPU,
        KernelFunction::makeFromBoxedFunctor(std::make_unique<AutogradKernel>(op)));
  }
  const auto is_always_a_tensor = [](const Argument& argument) {
    return argument.kind.base == Base::Tensor && !argument.optional && !argument.depth;
  };
  if (std::none_of(op.stub.arguments.begin(), op.stub.arguments.end(), is_always_a_tensor)) {
    add(DispatchKey::BackendSelect, KernelFunction::makeFromBoxedFunction<select_cpu>());
  }
}

}  // namespace opdialect

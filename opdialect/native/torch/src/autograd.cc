// The node that a call leaves in PyTorch's autograd graph. It runs the gradient rule in Python.
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/saved_variable.h>

#include "operators.h"

namespace opdialect {
namespace {

using torch::autograd::variable_list;

// Its edges are the tensors among the arguments, and its inputs those among the results.
class Backward : public torch::autograd::Node {
 public:
  explicit Backward(const Operator& op) : op_(op), stub_(op.stub) {}

  void add_argument(const c10::IValue& value) {
    if (stub_.arguments[ports_.size()].kind.base != Base::Tensor) {
      ports_.push_back({Port::Form::Constant, 0, value});
      return;
    }
    add_tensors(value, /*is_output=*/false, [&](const at::Tensor& tensor) {
      add_next_edge(torch::autograd::impl::gradient_edge(tensor));
    });
  }

  void add_result(const c10::IValue& value) {
    add_tensors(value, /*is_output=*/true, [&](const at::Tensor& tensor) {
      const uint32_t number = add_input_metadata(tensor);
      if (torch::autograd::isDifferentiableType(tensor.scalar_type())) {
        torch::autograd::impl::set_gradient_edge(tensor, {getptr(), number});
      }
    });
  }

  std::string name() const override { return std::string(stub_.class_name) + "Backward"; }

  void release_variables() override {
    const std::lock_guard lock(mutex_);
    for (auto& saved : saved_) saved.reset_data();
  }

 protected:
  variable_list apply(variable_list&& cotangents) override {
    const auto is_defined = [](const at::Tensor& tensor) { return tensor.defined(); };
    if (std::none_of(cotangents.begin(), cotangents.end(), is_defined)) {
      return variable_list(num_outputs());
    }
    if (!op_.backward) {
      throw_operator_error(stub_, "it has no gradient rule; attach one with @operator.gradient");
    }
    for (size_t at = 0; at < cotangents.size(); ++at) {
      if (!cotangents[at].defined()) {
        cotangents[at] = input_metadata(at).zeros_like();
      } else if (cotangents[at].is_complex()) {
        // A rule is written for real numbers, and conjugates nothing.
        throw_operator_error(stub_, "no gradient can pass a complex result");
      }
    }
    c10::SmallVector<at::Tensor, 4> saved;
    {
      const std::lock_guard lock(mutex_);
      for (const auto& each : saved_) saved.push_back(each.unpack(getptr()));
    }
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    const WithGil gil;
    try {
      return gradients_in(call_rule(saved.data(), cotangents.data()).get());
    } catch (const PythonError&) {
      throw_python_error();
    }
  }

 private:
  // An argument or a result.
  struct Port {
    enum class Form { Constant, Absent, Tensor, List } form;
    size_t tensors;
    c10::IValue constant;
  };

  template <class Connect>
  void add_tensors(const c10::IValue& value, bool is_output, const Connect& connect) {
    const bool is_saved = op_.is_saved[ports_.size()];
    size_t count = 0;
    for_tensors(value, [&](const at::Tensor& tensor) {
      connect(tensor);
      if (is_saved) saved_.emplace_back(tensor, is_output);
      ++count;
    });
    using enum Port::Form;
    ports_.push_back({value.isList() ? List : count ? Tensor : Absent, count});
  }

  // Takes the port's tensors from `next`.
  static Object python_tensors(const Port& port, const at::Tensor*& next) {
    if (port.form == Port::Form::Absent) return share(Py_None);
    if (port.form == Port::Form::Tensor) return python_tensor(*next++);
    return python_tuple(port.tensors, [&](size_t) { return python_tensor(*next++); });
  }

  Object call_rule(const at::Tensor* saved, const at::Tensor* cotangents) const {
    const size_t argument_count = stub_.arguments.size();
    const Object values = python_tuple(1 + ports_.size() + stub_.results.size(), [&](size_t at) {
      if (at-- == 0) return needed();
      if (at >= ports_.size()) {
        return python_tensors(ports_[at - ports_.size() + argument_count], cotangents);
      }
      if (ports_[at].form == Port::Form::Constant) {
        return python_argument(stub_.arguments[at], ports_[at].constant);
      }
      return op_.is_saved[at] ? python_tensors(ports_[at], saved) : share(Py_None);
    });
    return own(PyObject_CallObject(op_.backward, values.get()));
  }

  // Visits the ports of the tensor arguments, each with its first edge.
  template <class Visit>
  void for_tensor_arguments(const Visit& visit) const {
    size_t edge = 0;
    for (size_t at = 0; at < stub_.arguments.size(); ++at) {
      if (ports_[at].form != Port::Form::Constant) visit(ports_[at], edge);
      edge += ports_[at].tensors;
    }
  }

  // For each tensor argument, whether this backward pass wants its gradient.
  Object needed() const {
    c10::SmallVector<bool, 8> flags;
    for_tensor_arguments([&](const Port& port, size_t edge) {
      flags.push_back(task_should_compute_output({{edge, edge + port.tensors}}));
    });
    return python_tuple(flags.size(), [&](size_t at) { return own(PyBool_FromLong(flags[at])); });
  }

  // The engine sums them over broadcast axes, and casts them.
  variable_list gradients_in(PyObject* returned) const {
    variable_list gradients(num_outputs());
    const auto store = [&](size_t edge, PyObject* gradient) {
      if (THPVariable_Check(gradient)) gradients[edge] = THPVariable_Unpack(gradient);
    };
    Py_ssize_t position = 0;
    for_tensor_arguments([&](const Port& port, size_t edge) {
      const Object entry = own(PySequence_GetItem(returned, position++));
      if (port.form == Port::Form::Tensor) store(edge, entry.get());
      if (port.form != Port::Form::List || entry.get() == Py_None) return;
      for (size_t at = 0; at < port.tensors; ++at) {
        store(edge + at, own(PySequence_GetItem(entry.get(), at)).get());
      }
    });
    return gradients;
  }

  const Operator& op_;
  const Stub& stub_;
  c10::SmallVector<Port, 5> ports_;
  std::vector<torch::autograd::SavedVariable> saved_;
};

}  // namespace

void record(const Operator& op, IValues arguments, IValues results) {
  const auto node = c10::make_intrusive<Backward>(op);
  for (const c10::IValue& argument : arguments) node->add_argument(argument);
  for (const c10::IValue& result : results) node->add_result(result);
}

}  // namespace opdialect

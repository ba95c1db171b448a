// The node that stands for a user's kernel in MindSpore's eager autograd.
//
// MindSpore's own `Function` tracks only bare tensors, and so misses optional ones and lists.
#include "wheel.h"

namespace opdialect {
namespace {

namespace autograd = pynative::autograd;

class KernelBackward : public autograd::CppFunctionNode<KernelBackward> {
 public:
  explicit KernelBackward(const Call& call)
      : CppFunctionNode(call.entry.stub.name), entry_(call.entry), frame_(call.frame) {}

  // The base class needs one, but `CallBackward` has the node's own members to work with.
  static TensorPtrs Backward(autograd::AutogradContext*, const TensorPtrs&) { return {}; }

  mindspore::ValuePtrList CallBackward(const mindspore::ValuePtrList& incoming) override {
    const TensorPtrs gradients =
        autograd::GradPreProcess(incoming, outputs_abstract_, false, name());
    const TensorPtrs saved = context_.GetSavedTensors();
    py::gil_scoped_acquire gil;
    auto next = saved.begin();
    const auto next_saved = [&](const TensorValue&) { return py::cast(*next++); };
    const py::object arguments = to_python(frame_->arguments(), next_saved);
    py::list outputs, douts;
    for (const TensorPtr& gradient : gradients) {
      outputs.append(py::cast(*next++));
      douts.append(gradient ? py::cast(gradient) : py::none());
    }
    const py::object layout = to_python(frame_->results(), [](auto&) { return py::bool_(true); });
    mindspore::ValuePtrList outgoing;
    for (py::handle each :
         entry_.backward(arguments, layout, py::tuple(outputs), py::tuple(douts))) {
      outgoing.push_back(each.is_none() ? ValuePtr(mindspore::kNone) : each.cast<TensorPtr>());
    }
    return outgoing;
  }

 private:
  const Entry& entry_;
  std::shared_ptr<Frame> frame_;
};

}  // namespace

void record(const Call& call, const TensorPtrs& saved, const TensorPtrs& inputs,
            TensorPtrs& outputs) {
  if (inputs.empty() || outputs.empty()) return;
  OperatorScope scope(call);
  const auto node = std::make_shared<KernelBackward>(call);
  for (const TensorPtr& output : outputs) {
    node->outputs_abstract_.push_back(output->ToAbstract());
    node->outputs_abstract_.back()->set_value(mindspore::kValueAny);
  }
  node->context_.SaveForBackward(saved);
  node->SetContextBackwardNode(node);
  node->SetOutputSize(outputs.size());
  CppFunctionDoGrad(&node->context_, inputs, &outputs);
}

}  // namespace opdialect

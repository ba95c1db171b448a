#include "plans.h"

namespace opdialect {

bool Signature::add(int64_t word) {
  if (word_count_ == words_.size()) return false;
  words_[word_count_++] = word;
  hash_ = (hash_ + (hash_ >> 32) + word) * 0x9e3779b97f4a7c15;
  return true;
}

bool Signature::read(const Stub& stub, PyObject* const* arguments, size_t count) {
  if (count != stub.arguments.size()) return false;
  for (const Argument& argument : stub.arguments) {
    if (!read_argument(argument.kind.base, argument.depth, *arguments++)) return false;
  }
  return true;
}

bool Signature::read_argument(Base kind, int depth, PyObject* given) {
  const auto start = [&](Tag tag, int64_t word) {
    return add(static_cast<int64_t>(tag)) && add(word);
  };
  if (given == Py_None) return start(Tag::None, 0);
  if (depth) {
    if (!PyTuple_CheckExact(given) && !PyList_CheckExact(given)) return false;
    // A list and a tuple differ, because a handler may take only one of them.
    if (!start(Tag::List, PySequence_Fast_GET_SIZE(given)) || !add(PyList_Check(given)))
      return false;
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(given); ++i) {
      if (!read_argument(kind, depth - 1, PySequence_Fast_GET_ITEM(given, i))) return false;
    }
    return true;
  }
  if (kind == Base::Tensor) return start(Tag::Tensor, 0) && read_tensor(given);
  if (Value number; read_number(given, number)) return start(number.tag, number.integer);
  if (!PyUnicode_CheckExact(given)) return false;
  const std::string_view text = utf8(given);
  return start(Tag::Text, text.size()) &&
         std::all_of(text.begin(), text.end(), [&](char character) { return add(character); });
}

bool Signature::read_tensor(PyObject* given) {
  const mindspore::tensor::TensorPy* held = held_tensor(given);
  if (!held || tensor_count_ == kMostTensors) return false;
  const mindspore::tensor::Tensor& tensor = *(tensors_[tensor_count_++] = held->GetTensor());
  const auto& memory = tensor.device_address();
  if (!memory || !memory->GetDevicePtr() || tensor.storage_info()) return false;
  const Shape& shape = tensor.shape();
  return add(static_cast<int64_t>(memory->GetDeviceType())) && add(tensor.data_type()) &&
         add(shape.size()) &&
         std::all_of(shape.begin(), shape.end(), [&](int64_t size) { return add(size); });
}

struct Plans::Plan {
  struct Spec {
    TypeId type;
    Shape shape;
  };

  std::vector<int64_t> words;
  std::shared_ptr<Frame> frame;
  std::vector<TensorValue*> slots;  // The arguments' tensors, and then the results'.
  std::vector<Spec> results;
};

py::object Plans::run(Signature& signature) const {
  // Making a Python object may let another thread in, which may replace the plan.
  const std::shared_ptr<const Plan> plan = places_[place_of(signature)].plan;
  const int64_t* words = signature.words_.data();
  if (!plan ||
      !std::equal(plan->words.begin(), plan->words.end(), words, words + signature.word_count_)) {
    return {};
  }
  Signature::Tensors& tensors = signature.tensors_;
  TensorPtr* next = tensors.data() + signature.tensor_count_;
  for (const auto& [type, shape] : plan->results) *next++ = cpu_tensor(type, shape);
  for (size_t slot = 0; slot < plan->slots.size(); ++slot) {
    plan->slots[slot]->data = tensors[slot]->device_address()->GetDevicePtr();
  }
  const Frame& frame = *plan->frame;
  Allocator unused;
  naming(frame.stub.name, [&] { frame.call_kernel(unused); });
  return python_results(frame, [&](const TensorValue& value) { return pack(tensors[value.slot]); });
}

void Plans::remember(const Signature& signature, const Call& call) {
  if (!call.ran_directly || call.slots.size() > Signature::kMostTensors) return;
  // A signature earns its plan by coming twice, so shapes that never repeat cost no more.
  Place& place = places_[place_of(signature)];
  if (std::exchange(place.last_hash, signature.hash_) != signature.hash_) return;
  const int64_t* words = signature.words_.data();
  Plan plan{{words, words + signature.word_count_}, call.frame};
  for (const auto& slot : call.slots) {
    if (plan.slots.size() >= signature.tensor_count_) {
      plan.results.push_back({slot.tensor->data_type(), slot.tensor->shape()});
    } else if (slot.tensor != signature.tensors_[plan.slots.size()]) {
      return;  // It was cast.
    }
    plan.slots.push_back(slot.value);
  }
  place.plan = std::make_shared<const Plan>(std::move(plan));
}

}  // namespace opdialect

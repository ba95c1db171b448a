#include "numbers.h"

namespace opdialect {
namespace {

constexpr size_t kRememberedNumbers = 1024;

// Where an operand holds a number, be it one that was given for a tensor.
Value* number_in(const Argument& argument, Value& operand) {
  if (operand.is(Tag::Tensor)) {
    return operand.tensor->scalar.known() ? &operand.tensor->scalar : nullptr;
  }
  return operand.is_number() && argument.kind.base == Base::Number ? &operand : nullptr;
}

// Every dtype holds these, and they are the usual defaults.
bool is_zero_or_one(Value operand) {
  return operand.is(Tag::Int) && (operand.integer == 0 || operand.integer == 1);
}

// The common dtype of the tensors that the numbers meet, or an empty text if there are none.
template <class DtypeOf>
Value partner_dtype(const Call& call, const DtypeOf& dtype_of) {
  Promotion promotion;
  bool has_tensor = false;
  for (size_t at : call.entry.numbers->partners) {
    for_tensors(call.frame->operands[at], [&](const TensorValue& tensor) {
      if (tensor.scalar.known()) return;
      promotion.add(dtype_of(tensor));
      has_tensor = true;
    });
  }
  return has_tensor ? promotion.common() : Text("");
}

Passing read_passing(const py::handle& answer) {
  Passing passing;
  if (PyUnicode_Check(answer.ptr())) {
    passing.refusal = utf8(answer.ptr());
    return passing;
  }
  for (py::handle number : answer.attr("numbers")) {
    // Only a uint64 can be past int64, and the cast to it brings the same bits back.
    if (Value& value = passing.numbers.emplace_back(); !read_number(number.ptr(), value)) {
      value = Int(static_cast<int64_t>(number.cast<uint64_t>()));
    }
  }
  passing.dtype = answer.attr("dtype").cast<std::string>();
  passing.result_dtype = answer.attr("result_dtype").cast<std::string>();
  passing.on_tensors = answer.attr("on_tensors").cast<bool>();
  return passing;
}

}  // namespace

std::shared_ptr<const Passings> Passings::of(const Call& call) {
  const auto& arguments = call.entry.stub.arguments;
  Value* operands = call.frame->operands;
  bool needs_answer = false;
  for (size_t at = 0; at < arguments.size(); ++at) {
    needs_answer |= number_in(arguments[at], operands[at]) && !is_zero_or_one(operands[at]);
  }
  if (!needs_answer) return nullptr;

  const Value dtype = partner_dtype(call, [&](const TensorValue& value) {
    const TensorPtr& tensor = call.slots[value.slot].tensor;
    return tensor && !call.precision ? dtype_name(tensor->data_type()) : Unknown;
  });
  // Python sees the numbers and the named dtypes, and None for every other argument.
  Value* shown = call.frame->rule.values(arguments.size());
  for (size_t at = 0; at < arguments.size(); ++at) {
    const Value* number = number_in(arguments[at], operands[at]);
    shown[at] = number ? *number : arguments[at].kind.name == "dtype" ? operands[at] : None;
  }
  std::vector<int64_t> key;
  key.reserve(32);
  encode(List(shown, arguments.size()), key);
  encode(dtype, key);
  NumberRule& rule = *call.entry.numbers;
  if (const auto found = rule.remembered.find(key); found != rule.remembered.end()) {
    return found->second;
  }

  const auto passings = std::make_shared<Passings>();
  for (size_t at = 0; at < arguments.size(); ++at) {
    if (number_in(arguments[at], operands[at])) passings->positions_.push_back(at);
  }
  const py::dict answers = rule.answer(to_python(List(shown, arguments.size())), to_python(dtype));
  for (const auto& [name, answer] : answers) {
    passings->by_dtype_[name.cast<std::string>()] = read_passing(answer);
  }
  if (rule.remembered.size() == kRememberedNumbers) rule.remembered.clear();
  return rule.remembered[key] = passings;
}

const Passing* Passings::apply(const Call& call) const {
  const Stub& stub = call.entry.stub;
  Value* operands = call.frame->operands;
  const Value met = partner_dtype(call, [](const TensorValue& tensor) { return tensor.dtype; });
  call.frame->promote_and_check();
  const auto found = by_dtype_.find(view(met));
  if (found == by_dtype_.end()) return nullptr;
  const Passing& passing = found->second;
  if (!passing.refusal.empty()) refuse(passing.refusal);
  for (size_t index = 0; index < positions_.size(); ++index) {
    const size_t at = positions_[index];
    if (passing.on_tensors && !operands[at].is(Tag::Tensor)) {
      operands[at] = call.frame->rule.Arena::tensor(List(nullptr, 0), Unknown);
      operands[at].tensor->scalar = passing.numbers[index];
    } else {
      *number_in(stub.arguments[at], operands[at]) = passing.numbers[index];
    }
  }
  if (passing.dtype.empty()) return &passing;
  const auto retype = [&](TensorValue& tensor) { tensor.dtype = Text(passing.dtype); };
  for (size_t at : positions_) for_tensors(operands[at], retype);
  for (size_t at : call.entry.numbers->partners) for_tensors(operands[at], retype);
  return &passing;
}

TensorPtr run_on_tensors(const Call& call) {
  const auto tensor = [&](size_t at) { return argument_as<TensorPtr>(call, at); };
  const auto bound = [&](size_t at) { return argument_as<std::optional<TensorPtr>>(call, at); };
  const std::string_view name = call.entry.stub.name;
  if (name == "add_ext") return pyboost::add(tensor(0), pyboost::mul(tensor(1), tensor(2)));
  if (name == "sub_ext") return pyboost::sub(tensor(0), pyboost::mul(tensor(1), tensor(2)));
  if (name == "muls") return pyboost::mul(tensor(0), tensor(1));
  if (name == "divs") return pyboost::div(tensor(0), tensor(1));
  if (name == "pow_tensor_scalar" || name == "pow_scalar_tensor") {
    return pyboost::pow(tensor(0), tensor(1));
  }
  if (name == "clamp_scalar") return pyboost::clamp_tensor(tensor(0), bound(1), bound(2));
  if (name == "masked_fill") return pyboost::select(tensor(1), tensor(2), tensor(0));
  throw OperatorError(std::string(name), Refusal("it has no form that takes only tensors"));
}

}  // namespace opdialect

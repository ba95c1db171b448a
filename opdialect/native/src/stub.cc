// The description of a stub, and those of its steps that every host shares.
// Messages are those of core/conversions.py.
#include <algorithm>

#include "opdialect/host.h"

namespace opdialect {

using Action = Step::Action;

void Package::add(const char* name, const char* class_name, void (*describe)(Stub&)) {
  describe(stubs.emplace_back(name, class_name));
}

size_t Stub::argument(const char* keyword) {
  arguments.push_back({keyword});
  return arguments.size() - 1;
}

void Stub::convert(size_t at, Kind kind, int depth, bool optional, Values casts) {
  arguments[at].kind = kKinds[static_cast<size_t>(kind)];
  arguments[at].depth = depth;
  arguments[at].optional = optional;
  arguments[at].casts = constants_.list(casts);
}

void Stub::check_dtypes(size_t at, Values dtypes) {
  steps.push_back({Action::CheckDtypes, {at}, constants_.list(dtypes)});
}

void Stub::check_ranks(size_t at, Values ranks) {
  steps.push_back({Action::CheckRanks, {at}, constants_.list(ranks)});
}

void Stub::check_choices(size_t at, Values choices) {
  steps.push_back({Action::CheckChoices, {at}, constants_.list(choices)});
}

void Stub::check_minimum(size_t at, Value x) { steps.push_back({Action::CheckMinimum, {at}, x}); }
void Stub::check_maximum(size_t at, Value x) { steps.push_back({Action::CheckMaximum, {at}, x}); }
void Stub::promote(std::initializer_list<size_t> all) { steps.push_back({Action::Promote, all}); }
void Stub::handle(size_t at, const char* handler) { arguments[at].handler = handler; }
void Stub::contiguous(size_t at) { arguments[at].contiguous = true; }
void Stub::calc(ShapeRule shape_rule) { rule = shape_rule; }
void Stub::dispatch(Builtin function) { builtin = function; }
void Stub::dispatch(Kernel function) { kernel = function; }
void Stub::dispatch_collective() { collective = true; }
void Stub::dispatch_body() { runs_body = true; }
void Stub::record_write(size_t at) { writes = arguments[at].written = true; }
void Stub::record_no_gradient() { differentiable = false; }
void Stub::returns(std::initializer_list<Result> all) { results = all; }

void Stub::record_view(size_t at) {
  view = static_cast<int>(at);
  // The IR leaves the layout of a view's base alone, but a kernel can only fill new memory.
  for (Argument& argument : arguments) argument.contiguous |= static_cast<bool>(kernel);
}

std::string named(const Argument& argument) { return std::string("'") + argument.name + "'"; }

namespace {

bool has_text(Value texts, Value text) {
  return std::any_of(texts.begin(), texts.end(), [&](Value t) { return same_text(t, text); });
}

std::string either(Value options) {
  std::string text;
  for (const Value& option : options) {
    text += (text.empty() ? "" : &option + 1 == options.end() ? " or " : ", ") + str(option);
  }
  return text;
}

bool at_most(Value left, Value right) {
  const bool is_real = left.is(Tag::Float) || right.is(Tag::Float);
  return is_real ? left.as_real() <= right.as_real() : left.integer <= right.integer;
}

void check_tensor(const Step& step, const Argument& argument, const TensorValue& tensor) {
  const Value limit = step.limit, dtype = tensor.dtype, rank = Int(tensor.shape.length);
  if (step.action == Action::CheckDtypes && dtype.known() && !has_text(limit, dtype)) {
    refuse(named(argument) + " must have dtype " + either(limit) + ", got " + str(dtype));
  }
  if (step.action != Action::CheckRanks || !tensor.shape.known()) return;
  const auto is_rank = [&](Value allowed) { return allowed.integer == rank.integer; };
  if (std::none_of(limit.begin(), limit.end(), is_rank)) {
    refuse(named(argument) + " must have rank " + either(limit) + ", got " + str(rank));
  }
}

void check(const Step& step, const Argument& argument, Value value) {
  const auto refuse_value = [&](const std::string& expected) {
    refuse(named(argument) + " must be " + expected + ", got " + repr(value));
  };
  if (!value.known() || value.is(Tag::None)) return;
  if (value.is(Tag::List)) {
    for (Value item : value) check(step, argument, item);
  } else if (value.is(Tag::Tensor)) {
    check_tensor(step, argument, *value.tensor);
  } else if (value.is(Tag::Text)) {
    if (!step.limit.is(Tag::List) || has_text(step.limit, value)) return;
    std::string listed;
    for (Value choice : step.limit) listed += (listed.empty() ? "" : ", ") + repr(choice);
    refuse_value("one of " + listed);
  } else if (step.action == Action::CheckMinimum && !at_most(step.limit, value)) {
    refuse_value("at least " + str(step.limit));
  } else if (step.action == Action::CheckMaximum && !at_most(value, step.limit)) {
    refuse_value("at most " + str(step.limit));
  }
}

void add_members(Promotion& promotion, Value value) {
  if (value.is(Tag::List)) {
    for (Value item : value) add_members(promotion, item);
  } else if (value.is(Tag::Tensor)) {
    promotion.add(value.tensor->scalar.known() ? value.tensor->scalar : value.tensor->dtype);
  } else if (value.is_number()) {
    promotion.add(value);
  }
}

void promote_group(const Stub& stub, const Positions& group, const Value* operands) {
  Promotion promotion;
  try {
    for (size_t at : group) add_members(promotion, operands[at]);
  } catch (const Refusal& refusal) {
    std::string names;
    for (size_t at : group) names += (names.empty() ? "" : " and ") + named(stub.arguments[at]);
    refuse(names + " cannot meet: " + refusal.what());
  }
  const Value common = promotion.common();
  for (size_t at : group) {
    for_tensors(operands[at], [&](TensorValue& tensor) {
      if (stub.arguments[at].written && common.known() && !same_text(tensor.dtype, common)) {
        refuse(named(stub.arguments[at]) + " is written in place, so its " + str(tensor.dtype) +
               " cannot be " + str(common));
      }
      tensor.dtype = common;
    });
  }
}

// A rule may yield an argument as it is, or one tensor twice; each result needs its own.
Value own_copy(Value result, Arena& arena) {
  if (result.is(Tag::Tensor)) return arena.tensor(result.tensor->shape, result.tensor->dtype);
  if (!result.is(Tag::List)) return result;
  Value* items = arena.values(result.length);
  std::transform(result.begin(), result.end(), items, [&](Value t) { return own_copy(t, arena); });
  return List(items, result.length);
}

}  // namespace

bool is_of_kind(Value scalar, const KindFacts& kind) {
  switch (kind.base) {
    case Base::Bool: return scalar.is(Tag::Bool);
    case Base::Int: return scalar.is(Tag::Int) && scalar.integer >= kind.lowest;
    case Base::Float: return scalar.is(Tag::Float);
    case Base::Number: return scalar.is_number();
    case Base::String: return scalar.is(Tag::Text);
    case Base::Tensor: break;
  }
  return false;
}

bool takes_number(const Argument& argument, Value number) {
  return std::any_of(kKinds, kKinds + kKindCount, [&](const KindFacts& kind) {
    return is_of_kind(number, kind) && has_text(argument.casts, Text(kind.name));
  });
}

void Frame::promote_and_check() const {
  for (const Step& step : stub.steps) {
    if (step.action == Action::Promote) {
      promote_group(stub, step.arguments, operands);
    } else {
      check(step, stub.arguments[step.arguments[0]], operands[step.arguments[0]]);
    }
  }
}

void Frame::promote() const {
  for (const Step& step : stub.steps) {
    if (step.action == Action::Promote) promote_group(stub, step.arguments, operands);
  }
}

void Frame::check_attributes() const {
  for (const Step& step : stub.steps) {
    if (step.action == Action::Promote) continue;
    const Argument& argument = stub.arguments[step.arguments[0]];
    if (argument.kind.base != Base::Tensor) check(step, argument, operands[step.arguments[0]]);
  }
}

void Frame::fit_numbers() const {
  for_arguments([](const Argument& argument, TensorValue& tensor) {
    if (!tensor.scalar.known() || !tensor.dtype.known()) return;
    tensor.scalar = for_any_kernel(argument.name, tensor.scalar, tensor.dtype);
  });
}

void Frame::calc_results() {
  Value* results = operands + stub.arguments.size();
  stub.rule(rule, operands, results);
  for (const Result& result : stub.results) {
    *results = result.inplace < 0 ? own_copy(*results, rule) : operands[result.inplace];
    ++results;
  }
}

void Frame::call_kernel(Allocator& allocator) const {
  if (!stub.writes) return stub.kernel(operands, allocator);
  Arena arena;
  Value* passed = arena.values(stub.arguments.size() + stub.results.size());
  Value* next = std::copy_n(operands, stub.arguments.size(), passed);
  const Value* result = operands + stub.arguments.size();
  for (const Result& declared : stub.results) {
    if (declared.inplace < 0) *next++ = *result;
    ++result;
  }
  stub.kernel(passed, allocator);
}

}  // namespace opdialect

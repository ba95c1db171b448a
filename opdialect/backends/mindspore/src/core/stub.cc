// The description of a stub, and those of its steps that eager calls and graphs share.
// Messages are those of core/conversions.py.
#include <algorithm>

#include "core/core.h"

namespace opdialect {

void Package::add(const char* name, const char* class_name, void (*describe)(Stub&)) {
  describe(stubs.emplace_back(name, class_name));
}

size_t Stub::argument(const char* keyword) {
  arguments.push_back({keyword});
  return arguments.size() - 1;
}

void Stub::convert(size_t at, Kind kind, int depth, bool optional, Values casts) {
  arguments[at].kind = kind;
  arguments[at].depth = depth;
  arguments[at].optional = optional;
  arguments[at].casts = constants_.list(casts);
}

void Stub::handle(size_t at, const char* handler) { arguments[at].handler = handler; }
void Stub::check_dtypes(size_t at, Values all) { arguments[at].dtypes = constants_.list(all); }
void Stub::check_ranks(size_t at, Values all) { arguments[at].ranks = constants_.list(all); }
void Stub::check_choices(size_t at, Values all) { arguments[at].choices = constants_.list(all); }
void Stub::check_minimum(size_t at, Value minimum) { arguments[at].minimum = minimum; }
void Stub::check_maximum(size_t at, Value maximum) { arguments[at].maximum = maximum; }
void Stub::contiguous(size_t at) { arguments[at].contiguous = true; }
void Stub::promote(std::initializer_list<size_t> group) { dtype_groups.emplace_back(group); }
void Stub::calc(ShapeRule shape_rule) { rule = shape_rule; }
void Stub::dispatch(Builtin function) { builtin = function; }
void Stub::dispatch(Kernel function) { kernel = function; }
void Stub::dispatch_collective() { collective = true; }
void Stub::record_view(size_t at) { view = static_cast<int>(at); }
void Stub::record_write(size_t at) { writes = arguments[at].written = true; }
void Stub::record_no_gradient() { differentiable = false; }
void Stub::returns(std::initializer_list<Result> all) { results = all; }

namespace {

std::string named(const Argument& argument) { return std::string("'") + argument.name + "'"; }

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

void check_attribute(const Argument& argument, Value value) {
  if (value.is(Tag::List)) {
    for (Value item : value) check_attribute(argument, item);
  } else if (value.is(Tag::Text)) {
    const Value choices = argument.choices.known() ? argument.choices : argument.dtypes;
    if (!choices.known() || has_text(choices, value)) return;
    std::string listed;
    for (Value choice : choices) listed += (listed.empty() ? "" : ", ") + repr(choice);
    refuse(named(argument) + " must be one of " + listed + ", got " + repr(value));
  } else if (value.known() && !value.is(Tag::None)) {
    const auto refuse_bound = [&](const char* side, Value bound) {
      refuse(named(argument) + " must be at " + side + " " + str(bound) + ", got " + repr(value));
    };
    const Value minimum = argument.minimum, maximum = argument.maximum;
    if (minimum.known() && !at_most(minimum, value)) refuse_bound("least", minimum);
    if (maximum.known() && !at_most(value, maximum)) refuse_bound("most", maximum);
  }
}

void check_tensor(const Argument& argument, const TensorValue& tensor) {
  const Value dtypes = argument.dtypes, ranks = argument.ranks;
  if (dtypes.known() && tensor.dtype.known() && !has_text(dtypes, tensor.dtype)) {
    refuse(named(argument) + " must have dtype " + either(dtypes) + ", got " + str(tensor.dtype));
  }
  const Value rank = Int(tensor.shape.length);
  const auto is_rank = [&](Value allowed) { return allowed.integer == rank.integer; };
  if (ranks.known() && tensor.shape.known() && std::none_of(ranks.begin(), ranks.end(), is_rank)) {
    refuse(named(argument) + " must have rank " + either(ranks) + ", got " + str(rank));
  }
}

void add_members(Promotion& promotion, Value value) {
  if (value.is(Tag::List)) {
    for (Value item : value) add_members(promotion, item);
  } else if (value.is(Tag::Tensor)) {
    promotion.add(value.tensor->scalar.known() ? value.tensor->scalar : value.tensor->dtype);
  } else if (value.is(Tag::Bool) || value.is(Tag::Int) || value.is(Tag::Float)) {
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

void check_attributes(const Stub& stub, const Value* operands) {
  for (const Argument& argument : stub.arguments) {
    if (argument.kind != Kind::Tensor) check_attribute(argument, *operands);
    ++operands;
  }
}

void promote_and_check(const Stub& stub, const Value* operands) {
  for (const Positions& group : stub.dtype_groups) promote_group(stub, group, operands);
  for (const Argument& argument : stub.arguments) {
    for_tensors(*operands++, [&](const TensorValue& tensor) { check_tensor(argument, tensor); });
  }
}

void fit_numbers(const Stub& stub, const Value* operands) {
  for (const Argument& argument : stub.arguments) {
    for_tensors(*operands++, [&](TensorValue& tensor) {
      if (!tensor.scalar.known() || !tensor.dtype.known()) return;
      tensor.scalar = for_any_kernel(argument.name, tensor.scalar, tensor.dtype);
    });
  }
}

void calc_results(const Stub& stub, Rule& rule, Value* operands) {
  Value* results = operands + stub.arguments.size();
  stub.rule(rule, operands, results);
  for (const Result& result : stub.results) {
    *results = result.inplace < 0 ? own_copy(*results, rule) : operands[result.inplace];
    ++results;
  }
}

void call_kernel(const Stub& stub, const Value* operands, Allocator& allocator) {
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

// Branches and loops of a shape region, on conditions and bounds that may be unknown.
#include <algorithm>

#include "opdialect/host.h"

namespace opdialect {
namespace {

constexpr uint64_t kRuleSteps = 1'000'000;  // RULE_STEPS of core/limits.py

bool identical(Value left, Value right) {
  if (left.tag != right.tag) return false;
  switch (left.tag) {
    case Tag::Text: return same_text(left, right);
    case Tag::List:
      return std::equal(left.begin(), left.end(), right.begin(), right.end(), identical);
    case Tag::Tensor:
      return identical(left.tensor->shape, right.tensor->shape) &&
             identical(left.tensor->dtype, right.tensor->dtype);
    default: return left.integer == right.integer;
  }
}

}  // namespace

Rule::Rule() : steps_left_(kRuleSteps) {}

bool Rule::spend(uint64_t steps) {
  if (steps > steps_left_) {
    fail({Text("the shape rule would loop more than 1,000,000 times")});
    return false;
  }
  steps_left_ -= steps;
  return true;
}

Value Rule::join(Value left, Value right) {
  if (identical(left, right)) return left;
  if (left.is(Tag::Tensor) && right.is(Tag::Tensor)) {
    return tensor(join(shape_of(left), shape_of(right)), join(dtype_of(left), dtype_of(right)));
  }
  if (!left.is(Tag::List) || !right.is(Tag::List) || left.length != right.length) return Unknown;
  Value* items = values(left.length);
  for (size_t i = 0; i < left.length; ++i) items[i] = join(left.items[i], right.items[i]);
  return List(items, left.length);
}

bool Branch::next() {
  const bool takes_both = !condition_.known();
  switch (side_) {
    case Side::NotEntered:
      if (takes_both) ++rule_.unknown_conditions_;
      side_ = takes_both || condition_.integer ? Side::Then : Side::Else;
      return true;
    case Side::Then: side_ = Side::Else; return takes_both;
    case Side::Else:
      if (takes_both) --rule_.unknown_conditions_;
  }
  return false;
}

void Branch::yield(Variables results, Values values) {
  const Value* value = values.begin();
  for (Value* result : results) {
    *result = condition_.known() || then() ? *value : rule_.join(*result, *value);
    ++value;
  }
}

Loop::Loop(Rule& rule, Value start, Value stop, Value step) : rule_(rule) {
  if (step.known() && step.integer <= 0) {
    step = rule.fail({Text("a loop's step must be positive, got "), step});
  }
  if (start.known() && stop.known() && step.known()) {
    const uint64_t span = static_cast<uint64_t>(stop.integer) - start.integer;
    passes_left_ = stop.integer > start.integer ? (span - 1) / step.integer + 1 : 0;
    if (rule.spend(passes_left_)) {
      index_ = start;
      step_ = step.integer;
      collected_ = List(nullptr, 0);
      return;
    }
  }
  passes_left_ = 1;
  ++rule.unknown_conditions_;
}

bool Loop::next() {
  if (!passes_left_) {
    if (!index_.known()) --rule_.unknown_conditions_;
    return false;
  }
  --passes_left_;
  if (std::exchange(started_, true)) index_.integer += step_;
  return true;
}

void Loop::carry(Variables carried, Values values) {
  const Value* value = values.begin();
  for (Value* variable : carried) {
    const Value next = index_.known() ? *value : rule_.join(*variable, *value);
    if (!index_.known() && !identical(next, *variable)) passes_left_ = 1;
    *variable = next;
    ++value;
  }
}

void Loop::append(Value element) {
  if (!collected_.known()) return;
  if (collected_.length == capacity_) {
    capacity_ = std::max<size_t>(2 * capacity_, passes_left_ + 1 + collected_.length);
    Value* larger = rule_.values(capacity_);
    std::copy(collected_.begin(), collected_.end(), larger);
    collected_.items = larger;
  }
  const_cast<Value*>(collected_.items)[collected_.length++] = element;
}

void Loop::extend(Value elements) {
  if (!elements.known()) collected_ = Unknown;
  for (Value element : elements) append(element);
}

}  // namespace opdialect

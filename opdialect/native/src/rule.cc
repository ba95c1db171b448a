// The operations of a shape region. Results and messages are those of core/checked.py.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "opdialect/host.h"

namespace opdialect {
namespace {

bool both_known(Value left, Value right) { return left.known() && right.known(); }
bool holds(Value condition) { return condition.known() && condition.integer; }
bool fails(Value condition) { return condition.known() && !condition.integer; }
bool is_one(Value size) { return size.known() && size.integer == 1; }

template <class T>
bool ordered(T left, Order order, T right) {
  switch (order) {
    case Order::Equal: return left == right;
    case Order::NotEqual: return left != right;
    case Order::Less: return left < right;
    case Order::LessOrEqual: return left <= right;
    case Order::Greater: return left > right;
    case Order::GreaterOrEqual: return left >= right;
  }
  return false;
}

// A bound of a slice, clamped as Python does.
int64_t slice_bound(int64_t bound, int64_t length, bool backwards) {
  return std::clamp<int64_t>(bound < 0 ? bound + length : bound, -backwards, length - backwards);
}

}  // namespace

Value Rule::fail(Values message, const char* of) {
  if (unknown_conditions_) return Unknown;
  std::string text;
  for (Value piece : message) text += str(piece);
  refuse(text + of);
}

Value Rule::past_int64(const char* of) { return fail({Text("a size is past int64")}, of); }

Value Rule::addi(Value left, Value right, const char* of) {
  if (!both_known(left, right)) return Unknown;
  int64_t sum;
  return __builtin_add_overflow(left.integer, right.integer, &sum) ? past_int64(of) : Int(sum);
}

Value Rule::subi(Value left, Value right, const char* of) {
  if (!both_known(left, right)) return Unknown;
  int64_t rest;
  return __builtin_sub_overflow(left.integer, right.integer, &rest) ? past_int64(of) : Int(rest);
}

Value Rule::muli(Value left, Value right, const char* of) {
  if (!both_known(left, right)) return Unknown;
  int64_t all;
  return __builtin_mul_overflow(left.integer, right.integer, &all) ? past_int64(of) : Int(all);
}

Value Rule::floordivsi(Value left, Value right, const char* of) {
  if (!mod(left, right, of).known()) return Unknown;
  if (right.integer == -1) return subi(Int(0), left, of);
  const int64_t rest = left.integer % right.integer;
  return Int(left.integer / right.integer - (rest != 0 && (rest < 0) != (right.integer < 0)));
}

Value Rule::mod(Value left, Value right, const char* of) {
  if (right.known() && right.integer == 0) return fail({Text("division by zero")}, of);
  if (!both_known(left, right)) return Unknown;
  const int64_t rest = right.integer == -1 ? 0 : left.integer % right.integer;
  return Int(rest != 0 && (rest < 0) != (right.integer < 0) ? rest + right.integer : rest);
}

Value Rule::minsi(Value left, Value right) {
  return both_known(left, right) ? Int(std::min(left.integer, right.integer)) : Unknown;
}

Value Rule::maxsi(Value left, Value right) {
  return both_known(left, right) ? Int(std::max(left.integer, right.integer)) : Unknown;
}

Value Rule::addf(Value left, Value right) {
  return both_known(left, right) ? Float(left.real + right.real) : Unknown;
}

Value Rule::subf(Value left, Value right) {
  return both_known(left, right) ? Float(left.real - right.real) : Unknown;
}

Value Rule::mulf(Value left, Value right) {
  return both_known(left, right) ? Float(left.real * right.real) : Unknown;
}

Value Rule::divf(Value left, Value right, const char* of) {
  if (right.known() && right.real == 0) return fail({Text("division by zero")}, of);
  return both_known(left, right) ? Float(left.real / right.real) : Unknown;
}

Value Rule::pow(Value base, Value exponent, const char* of) {
  if (!both_known(base, exponent)) return Unknown;
  const double power = std::pow(base.real, exponent.real);
  const bool from_finite = std::isfinite(base.real) && std::isfinite(exponent.real);
  if (std::isfinite(power) || !from_finite) return Float(power);
  char text[80];
  std::snprintf(text, sizeof text, "%g to the power %g is no finite float", base.real,
                exponent.real);
  return fail({Text(std::string_view(text))}, of);
}

Value Rule::andi(Value left, Value right) {
  if (fails(left) || fails(right)) return Bool(false);
  return both_known(left, right) ? Bool(true) : Unknown;
}

Value Rule::ori(Value left, Value right) {
  if (holds(left) || holds(right)) return Bool(true);
  return both_known(left, right) ? Bool(false) : Unknown;
}

Value Rule::xori(Value left, Value right) { return compare(left, Order::NotEqual, right); }

Value Rule::compare(Value left, Order order, Value right) {
  if (!both_known(left, right)) return Unknown;
  if (left.is(Tag::Float) || right.is(Tag::Float)) {
    return Bool(ordered(left.as_real(), order, right.as_real()));
  }
  return Bool(ordered(left.integer, order, right.integer));
}

Value Rule::select(Value condition, Value then, Value otherwise) {
  if (!condition.known()) return join(then, otherwise);
  return condition.integer ? then : otherwise;
}

Value Rule::to_int(Value number, Rounding rounding, const char* of) {
  if (!number.is(Tag::Float)) return number.known() ? Int(number.integer) : Unknown;
  if (!std::isfinite(number.real)) return fail({number, Text(" is no integer")}, of);
  const double whole = rounding == Rounding::Floor  ? std::floor(number.real)
                       : rounding == Rounding::Ceil ? std::ceil(number.real)
                                                    : std::trunc(number.real);
  return whole < -0x1p63 || whole >= 0x1p63 ? past_int64(of) : Int(static_cast<int64_t>(whole));
}

Value Rule::to_float(Value number) { return number.known() ? Float(number.as_real()) : Unknown; }

Value Rule::dtype_of(Value value) {
  if (!value.known()) return Unknown;
  return value.is(Tag::Tensor) ? value.tensor->dtype : scalar_dtype(value);
}

Value Rule::make_tensor(Value shape, Value dtype, const char* of) {
  for (Value size : shape) {
    if (size.known() && size.integer < 0) {
      shape = fail({Text("the result would have the negative size "), size}, of);
      break;
    }
  }
  if (dtype.known() && !dtype_index(dtype)) fail({Text("'"), dtype, Text("' is no dtype")});
  return tensor(shape, dtype);
}

Value Rule::broadcast(Value left, Value right, const char* of) {
  if (!both_known(left, right)) return Unknown;
  const size_t rank = std::max(left.length, right.length);
  Value* sizes = values(rank);
  for (size_t back = 1; back <= rank; ++back) {
    const Value a = back <= left.length ? left.end()[-static_cast<ptrdiff_t>(back)] : Int(1);
    const Value b = back <= right.length ? right.end()[-static_cast<ptrdiff_t>(back)] : Int(1);
    if (both_known(a, b) && a.integer != b.integer && !is_one(a) && !is_one(b)) {
      return fail({Text("shapes "), left, Text(" and "), right, Text(" do not broadcast")}, of);
    }
    sizes[rank - back] = is_one(a) || (!a.known() && !is_one(b)) ? b : a;
  }
  return List(sizes, rank);
}

Value Rule::promote(Values members) {
  try {
    Promotion promotion;
    for (Value member : members) promotion.add(member);
    return promotion.common();
  } catch (const Refusal& refusal) {
    return fail({}, refusal.what());
  }
}

Value Rule::out_of_range(Value items, Value index, const char* of) {
  const Value noun = items.length == 1 ? Text(" element") : Text(" elements");
  return fail({Text("index "), index, Text(" is out of range for "), length(items), noun}, of);
}

Value Rule::get(Value items, Value index, const char* of) {
  if (!items.known() || (!index.known() && !items.length)) return Unknown;
  if (!index.known()) {
    Value any = items.items[0];
    for (Value item : items) any = join(any, item);
    return any;
  }
  const int64_t at = index.integer < 0 ? index.integer + items.length : index.integer;
  return at < 0 || at >= items.length ? out_of_range(items, index, of) : items.items[at];
}

Value Rule::set(Value items, Value index, Value value, const char* of) {
  if (!items.known()) return Unknown;
  Value* changed = values(items.length);
  if (!index.known()) {
    std::transform(items.begin(), items.end(), changed,
                   [&](Value old) { return join(old, value); });
    return List(changed, items.length);
  }
  const int64_t at = index.integer < 0 ? index.integer + items.length : index.integer;
  if (at < 0 || at >= items.length) return out_of_range(items, index, of);
  std::copy(items.begin(), items.end(), changed);
  changed[at] = value;
  return List(changed, items.length);
}

Value Rule::slice(Value items, Value start, Value stop, int64_t step) {
  if (!items.known() || !both_known(start, stop)) return Unknown;
  const int64_t first = slice_bound(start.integer, items.length, step < 0);
  const int64_t span = slice_bound(stop.integer, items.length, step < 0) - first;
  const bool is_empty = step < 0 ? span >= 0 : span <= 0;
  const int64_t count = is_empty ? 0 : (span + (step < 0 ? 1 : -1)) / step + 1;
  if (step == 1) return List(items.items + first, count);
  Value* picked = values(count);
  for (int64_t i = 0; i < count; ++i) picked[i] = items.items[first + i * step];
  return List(picked, count);
}

Value Rule::concat(Value left, Value right) {
  const size_t count = size_t{left.length} + right.length;
  if (!both_known(left, right) || !spend(count / 256)) return Unknown;
  Value* joined = values(count);
  std::copy(right.begin(), right.end(), std::copy(left.begin(), left.end(), joined));
  return List(joined, count);
}

Value Rule::contains(Value items, Value value) {
  if (!items.known()) return Unknown;
  Value found = Bool(false);
  for (Value item : items) {
    found = ori(found, equal(item, value));
    if (holds(found)) break;
  }
  return found;
}

Value Rule::equal(Value left, Value right) {
  if (!both_known(left, right)) return Unknown;
  if (left.is(Tag::None) || right.is(Tag::None)) return Bool(left.tag == right.tag);
  if (left.is(Tag::Text)) return Bool(same_text(left, right));
  if (!left.is(Tag::List)) return compare(left, Order::Equal, right);
  if (left.length != right.length) return Bool(false);
  Value same = Bool(true);
  for (size_t i = 0; i < left.length; ++i) same = andi(same, equal(left.items[i], right.items[i]));
  return same;
}

Value Rule::sort(Value items, bool unique) {
  const bool has_unknowns = !is_static(items);
  if (!items.known() || (has_unknowns && unique && items.length > 1)) return Unknown;
  Value* first = values(items.length);
  Value* last = std::copy(items.begin(), items.end(), first);
  if (has_unknowns) {
    std::fill(first, last, Unknown);
  } else {
    std::sort(first, last, [](Value a, Value b) { return a.integer < b.integer; });
  }
  if (unique)
    last = std::unique(first, last, [](Value a, Value b) { return a.integer == b.integer; });
  return List(first, last - first);
}

Value Rule::encode(Value text) {
  if (!text.known()) return Unknown;
  Value* bytes = values(text.length);
  std::transform(text.characters, text.characters + text.length, bytes,
                 [](unsigned char byte) { return Int(byte); });
  return List(bytes, text.length);
}

Value Rule::sum(Value items, const char* of) {
  Value total = items.known() ? Int(0) : Unknown;
  for (Value item : items) total = addi(total, item, of);
  return total;
}

Value Rule::prod(Value items, const char* of) {
  if (holds(contains(items, Int(0)))) return Int(0);
  if (!is_static(items)) return Unknown;
  Value total = Int(1);
  for (Value item : items) total = muli(total, item, of);
  return total;
}

Value Rule::min(Value items, const char* of) { return extreme(items, Order::Less, of); }
Value Rule::max(Value items, const char* of) { return extreme(items, Order::Greater, of); }

Value Rule::extreme(Value items, Order order, const char* of) {
  if (!is_static(items)) return Unknown;
  if (!items.length) return fail({Text("an empty list has no least or greatest element")}, of);
  const auto before = [&](Value a, Value b) { return ordered(a.integer, order, b.integer); };
  return *std::min_element(items.begin(), items.end(), before);
}

Value Rule::unwrap(Value value, const char* of) {
  return value.is(Tag::None) ? fail({Text("a value is needed, but it is None")}, of) : value;
}

}  // namespace opdialect

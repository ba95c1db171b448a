// Element types and their promotion, by the tables that backends/cpp/tables.py writes.
#include <cmath>

#include "opdialect/host.h"

namespace opdialect {
namespace {

// The dtype at the crossing of two others in a square table, if it has one.
std::optional<Value> look_up(const char* const* table, Value left, Value right) {
  const std::optional<size_t> row = dtype_index(left), column = dtype_index(right);
  const char* found = row && column ? table[*row * kDtypeCount + *column] : nullptr;
  if (!found) return std::nullopt;
  return Text(std::string_view(found));
}

Value promote_tensors(Value left, Value right) {
  if (const auto common = look_up(kTensorPromotions, left, right)) return *common;
  refuse(str(left) + " and " + str(right) + " have no common dtype");
}

Value promote_scalar(Value tensor, Value scalar) {
  return look_up(kScalarPromotions, tensor, scalar).value_or(tensor);
}

// The nearest value with the dtype's digits. A long double holds every int64 and every double.
long double rounded(long double number, const DtypeFacts& dtype) {
  int exponent;
  std::frexp(std::fmax(std::fabs(number), dtype.smallest_normal), &exponent);
  const int spacing = exponent - dtype.digits;
  return std::ldexp(std::nearbyint(std::ldexp(number, -spacing)), spacing);
}

}  // namespace

std::optional<size_t> dtype_index(Value dtype) {
  // Mostly it is the table's own text, which its address tells.
  for (size_t index = 0; index < kDtypeCount; ++index) {
    if (kDtypes[index].name.data() == dtype.characters) return index;
  }
  for (size_t index = 0; index < kDtypeCount; ++index) {
    if (kDtypes[index].name == view(dtype)) return index;
  }
  return std::nullopt;
}

Value scalar_dtype(Value number) {
  if (number.is(Tag::Float)) return Text(kFloatDtype);
  return Text(number.is(Tag::Bool) ? kBoolDtype : kIntDtype);
}

Value for_any_kernel(const char* name, Value number, Value dtype) {
  const std::optional<size_t> index = dtype_index(dtype);
  if (!index || !std::isfinite(number.as_real())) return number;
  const DtypeFacts& facts = kDtypes[*index];
  const long double exact =
      number.is(Tag::Float) ? number.real : static_cast<long double>(number.integer);
  const long double nearest = facts.digits ? rounded(exact, facts) : std::trunc(exact);
  const bool may_round = number.is(Tag::Float) && std::fabs(nearest) >= facts.smallest_normal;
  if (nearest < facts.lowest || nearest > facts.highest || (nearest != exact && !may_round)) {
    refuse(std::string("'") + name + "' is " + repr(number) + ", which " + str(dtype) +
           " cannot hold; use a wider dtype");
  }
  return number.is(Tag::Float) ? Float(nearest) : number;
}

void Promotion::add(Value member) {
  if (!member.known() || !tensors_.known()) {
    tensors_ = Unknown;
  } else if (!member.is(Tag::Text)) {
    const Value dtype = scalar_dtype(member);
    scalars_ = scalars_.is(Tag::None) ? dtype : promote_scalar(scalars_, dtype);
  } else if (tensors_.is(Tag::None)) {
    tensors_ = member;
  } else if (!same_text(tensors_, member)) {
    tensors_ = promote_tensors(tensors_, member);
  }
}

Value Promotion::common() const {
  if (!tensors_.known()) return Unknown;
  if (scalars_.is(Tag::None)) return tensors_.is(Tag::None) ? Text("bool") : tensors_;
  return tensors_.is(Tag::None) ? scalars_ : promote_scalar(tensors_, scalars_);
}

}  // namespace opdialect

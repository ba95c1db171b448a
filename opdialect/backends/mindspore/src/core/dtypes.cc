// Element types and their promotion, as in core/dtypes.py.
#include <algorithm>

#include "core/core.h"

namespace opdialect {
namespace {

enum Category { kBool, kInteger, kFloat, kComplex, kForeign };

struct Dtype {
  std::string_view name;
  Category category;
  int width;  // Negative for the unsigned types that meet nothing but bool.
};

constexpr Dtype kDtypes[] = {
    {"float32", kFloat, 6},   {"int64", kInteger, 4},     {"bool", kBool, 0},
    {"float16", kFloat, 5},   {"bfloat16", kFloat, 5},    {"float64", kFloat, 7},
    {"uint8", kInteger, 0},   {"int8", kInteger, 1},      {"int16", kInteger, 2},
    {"int32", kInteger, 3},   {"uint16", kInteger, -1},   {"uint32", kInteger, -1},
    {"uint64", kInteger, -1}, {"complex64", kComplex, 8}, {"complex128", kComplex, 9},
};

constexpr std::string_view kMixed[][3] = {
    {"int8", "uint8", "int16"},
    {"bfloat16", "float16", "float32"},
    {"complex64", "float64", "complex128"},
};

Dtype dtype_named(std::string_view name) {
  for (const Dtype& dtype : kDtypes) {
    if (dtype.name == name) return dtype;
  }
  return {name, kForeign, -1};
}

std::string_view promote_tensors(std::string_view left_name, std::string_view right_name) {
  const Dtype left = dtype_named(left_name), right = dtype_named(right_name);
  if (left.category != kForeign && right.category != kForeign) {
    if (left.category == kBool) return right.name;
    if (right.category == kBool) return left.name;
  }
  if (left.width < 0 || right.width < 0) {
    refuse(std::string(left.name) + " and " + std::string(right.name) + " have no common dtype");
  }
  for (const auto& [first, second, common] : kMixed) {
    if (std::minmax(left.name, right.name) == std::minmax(first, second)) return common;
  }
  return left.width > right.width ? left.name : right.name;
}

Value promote_scalar(Value tensor, Value scalar) {
  return dtype_named(view(scalar)).category > dtype_named(view(tensor)).category ? scalar : tensor;
}

}  // namespace

bool is_dtype(std::string_view name) { return dtype_named(name).category != kForeign; }

Value scalar_dtype(Value number) {
  if (number.is(Tag::Float)) return Text("float32");
  return number.is(Tag::Bool) ? Text("bool") : Text("int64");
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
    tensors_ = Text(promote_tensors(view(tensors_), view(member)));
  }
}

Value Promotion::common() const {
  if (!tensors_.known()) return Unknown;
  if (scalars_.is(Tag::None)) return tensors_.is(Tag::None) ? Text("bool") : tensors_;
  return tensors_.is(Tag::None) ? scalars_ : promote_scalar(tensors_, scalars_);
}

}  // namespace opdialect

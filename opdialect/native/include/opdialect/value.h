// The values that stubs and shape rules compute with.
//
// A value is two words that own nothing, so generated code has no destructors to run and is cheap
// to compile. Whatever a value points to lives in an Arena.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace opdialect {

struct TensorValue;

struct Value {
  // Unknown stands for any value of any type: a dynamic size in a graph, and all that follows.
  enum class Tag : uint8_t { Unknown, None, Bool, Int, Float, Text, List, Tensor };

  Tag tag = Tag::Unknown;
  uint32_t length = 0;  // Of a text or a list.
  union {
    int64_t integer = 0;  // Also a bool.
    double real;
    const char* characters;
    const Value* items;
    TensorValue* tensor;
  };

  bool known() const { return tag != Tag::Unknown; }
  bool is(Tag wanted) const { return tag == wanted; }
  bool is_number() const { return is(Tag::Bool) || is(Tag::Int) || is(Tag::Float); }
  double as_real() const { return is(Tag::Float) ? real : static_cast<double>(integer); }
  const Value* begin() const { return items; }
  const Value* end() const { return items + length; }
};

using Tag = Value::Tag;
using Values = std::initializer_list<Value>;

struct TensorValue {
  Value shape;
  Value dtype;
  Value scalar;              // The Python number that was given in its place, if any.
  int64_t graph_number = 0;  // The host's code for that number, if only a run will tell it.
  void* data = nullptr;
  const int64_t* strides = nullptr;  // In elements. Null if it is contiguous.
  size_t slot = 0;                   // Its place among the tensors of its call.
};

inline constexpr Value Unknown{};
inline constexpr Value None{Tag::None};

constexpr Value Bool(bool value) { return {Tag::Bool, 0, {value}}; }
constexpr Value Int(int64_t value) { return {Tag::Int, 0, {value}}; }

inline Value Float(double real) {
  Value value{Tag::Float};
  value.real = real;
  return value;
}

inline Value Text(const char* characters, size_t length) {
  Value value{Tag::Text, static_cast<uint32_t>(length)};
  value.characters = characters;
  return value;
}

template <size_t N>
Value Text(const char (&literal)[N]) {
  return Text(literal, N - 1);
}

inline Value List(const Value* items, size_t length) {
  Value value{Tag::List, static_cast<uint32_t>(length)};
  value.items = items;
  return value;
}

// Memory that is freed all at once. A usual call fits the part that is inline.
class Arena {
 public:
  Arena() {}
  Arena(const Arena&) = delete;
  ~Arena();

  Value* values(size_t count) { return static_cast<Value*>(allocate(count * sizeof(Value))); }
  Value list(Values items);
  Value shape(const int64_t* sizes, size_t rank);  // A negative size is an unknown one.
  Value text(const char* characters, size_t length);
  Value tensor(Value shape, Value dtype);

 private:
  void* allocate(size_t bytes) {
    bytes = (bytes + 7) / 8 * 8;
    if (bytes > left_) grow(bytes);
    left_ -= bytes;
    return block_ + left_;
  }
  void grow(size_t bytes);

  alignas(8) char first_[896];
  char* block_ = first_;
  size_t left_ = sizeof first_;
  size_t heap_bytes_ = 0;
};

}  // namespace opdialect

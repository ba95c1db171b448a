// Memory for values, and their text.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "opdialect/host.h"

namespace opdialect {
namespace {

// Lists are never freed while a rule runs, so one that keeps copying them needs a bound.
constexpr size_t kArenaBytes = size_t{1} << 28;

std::string float_text(double real) {
  if (std::isnan(real)) return "nan";
  const double magnitude = std::fabs(real);
  const bool is_plain = magnitude == 0 || (magnitude >= 1e-4 && magnitude < 1e16);
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  char digits[32];
  std::string text(digits, std::to_chars(digits, std::end(digits), real, format).ptr);
  return is_plain && text.find('.') == text.npos ? text + ".0" : text;
}

std::string quoted(std::string_view text) {
  const bool has_single = text.find('\'') != text.npos;
  const char quote = has_single && text.find('"') == text.npos ? '"' : '\'';
  std::string spelled(1, quote);
  for (char character : text) {
    if (character == quote || character == '\\' || character == '\n') spelled += '\\';
    spelled += character == '\n' ? 'n' : character;
  }
  return spelled + quote;
}

}  // namespace

void refuse(const std::string& message) { throw Refusal(message); }

// Each block on the heap starts with the address of the one before it.
void Arena::grow(size_t bytes) {
  const size_t size = std::max({bytes, heap_bytes_, sizeof first_});
  if (size > kArenaBytes - heap_bytes_) refuse("the shape rule would need too much memory");
  auto header = static_cast<char**>(::operator new(sizeof(char*) + size));
  *header = block_;
  block_ = reinterpret_cast<char*>(header + 1);
  left_ = size;
  heap_bytes_ += size;
}

Arena::~Arena() {
  while (block_ != first_) {
    char** header = reinterpret_cast<char**>(block_) - 1;
    block_ = *header;
    ::operator delete(header);
  }
}

Value Arena::list(Values items) {
  Value* copy = values(items.size());
  std::copy(items.begin(), items.end(), copy);
  return List(copy, items.size());
}

Value Arena::shape(const int64_t* sizes, size_t rank) {
  Value* items = values(rank);
  std::transform(sizes, sizes + rank, items, [](int64_t n) { return n < 0 ? Unknown : Int(n); });
  return List(items, rank);
}

Value Arena::text(const char* characters, size_t length) {
  auto copy = static_cast<char*>(allocate(length));
  std::copy_n(characters, length, copy);
  return Text(copy, length);
}

Value Arena::tensor(Value shape, Value dtype) {
  Value value{Tag::Tensor};
  value.tensor = new (allocate(sizeof(TensorValue))) TensorValue{shape, dtype};
  return value;
}

bool is_static(Value shape) {
  return shape.known() &&
         std::all_of(shape.begin(), shape.end(), [](Value n) { return n.known(); });
}

std::string str(Value value) {
  return value.is(Tag::Text) ? std::string(view(value)) : repr(value);
}

std::string repr(Value value) {
  switch (value.tag) {
    case Tag::Unknown: return "?";
    case Tag::None: return "None";
    case Tag::Bool: return value.integer ? "True" : "False";
    case Tag::Int: return std::to_string(value.integer);
    case Tag::Float: return float_text(value.real);
    case Tag::Text: return quoted(view(value));
    case Tag::Tensor:
      return "Tensor(" + repr(value.tensor->shape) + ", " + repr(value.tensor->dtype) + ")";
    case Tag::List: break;
  }
  std::string text;
  for (Value item : value) text += (text.empty() ? "" : ", ") + repr(item);
  return "(" + text + (value.length == 1 ? ",)" : ")");
}

}  // namespace opdialect

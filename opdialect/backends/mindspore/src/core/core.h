// What the parts of the runtime share, short of MindSpore.
#pragma once

#include <stdexcept>

#include "opdialect/dtypes.h"
#include "opdialect/kernel.h"

namespace opdialect {

// An invalid call. It reaches Python as an OperatorError.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline std::string_view view(Value text) { return {text.characters, text.length}; }
inline Value Text(std::string_view text) { return Text(text.data(), text.size()); }

// Two dtypes are mostly one text, from the same table.
inline bool same_text(Value left, Value right) {
  return left.length == right.length &&
         (left.characters == right.characters || view(left) == view(right));
}

// As Python's `str` and `repr` spell the same value.
std::string str(Value value);
std::string repr(Value value);

std::optional<size_t> dtype_index(Value dtype);  // In kDtypes.
bool is_dtype(std::string_view name);
Value scalar_dtype(Value number);

// `Use.UNKNOWN` of core/scalars.py, which must also be decided where there is no Python: what the
// argument `name` is as an element of `dtype`. Only a float may round, and only within the range.
Value for_any_kernel(const char* name, Value number, Value dtype);

// The common dtype of some dtypes and numbers, as `model.dtypes.promote_all` finds it.
class Promotion {
 public:
  void add(Value dtype_or_number);
  Value common() const;

 private:
  Value tensors_ = None;
  Value scalars_ = None;
};

// Visits the tensors of an argument or a result, through lists and None.
template <class Visit>
void for_tensors(Value value, const Visit& visit);

// Kept apart, so that the recursion does not stop the compiler from inlining the usual case.
template <class Visit>
[[gnu::noinline]] void for_listed_tensors(Value list, const Visit& visit) {
  for (Value item : list) for_tensors(item, visit);
}

template <class Visit>
inline void for_tensors(Value value, const Visit& visit) {
  if (value.is(Tag::Tensor)) visit(*value.tensor);
  if (value.is(Tag::List)) for_listed_tensors(value, visit);
}

bool is_static(Value shape);

// The steps of a stub that follow conversion and need no data. `operands` has room for the results
// after the arguments. A promoted tensor gets its new dtype here, and is cast by the caller.
void check_attributes(const Stub& stub, const Value* operands);
void promote_and_check(const Stub& stub, const Value* operands);
void fit_numbers(const Stub& stub, const Value* operands);  // Those that stand for tensors.
void calc_results(const Stub& stub, Rule& rule, Value* operands);

void call_kernel(const Stub& stub, const Value* operands, Allocator& allocator);

// A constant as a flat list of ints, which MindSpore can compare and store exactly.
void encode(Value value, std::vector<int64_t>& words);
Value decode(const int64_t*& words, Arena& arena);

}  // namespace opdialect

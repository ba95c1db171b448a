// The operations of a shape region, each named as in the IR.
//
// One compiled rule serves both a call and a graph with dynamic shapes: an operation on an unknown
// value gives an unknown one. `of` is the tail of a message, which names the arguments at fault.
#pragma once

#include "opdialect/value.h"

namespace opdialect {

enum class Order { Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual };
enum class Rounding { Trunc, Floor, Ceil };

class Rule : public Arena {
 public:
  Rule();

  Value addi(Value left, Value right, const char* of);
  Value subi(Value left, Value right, const char* of);
  Value muli(Value left, Value right, const char* of);
  Value floordivsi(Value left, Value right, const char* of);
  Value mod(Value left, Value right, const char* of);
  Value minsi(Value left, Value right);
  Value maxsi(Value left, Value right);
  Value addf(Value left, Value right);
  Value subf(Value left, Value right);
  Value mulf(Value left, Value right);
  Value divf(Value left, Value right, const char* of);
  Value pow(Value base, Value exponent, const char* of);
  Value andi(Value left, Value right);
  Value ori(Value left, Value right);
  Value xori(Value left, Value right);
  Value compare(Value left, Order order, Value right);
  Value select(Value condition, Value then, Value otherwise);
  Value to_int(Value number, Rounding rounding, const char* of);
  Value to_float(Value number);

  Value shape_of(Value tensor) { return tensor.known() ? tensor.tensor->shape : Unknown; }
  Value dtype_of(Value tensor_or_number);
  Value make_tensor(Value shape, Value dtype, const char* of);
  Value broadcast(Value left, Value right, const char* of);
  Value promote(Values dtypes_and_numbers);

  Value length(Value items) { return items.known() ? Int(items.length) : Unknown; }
  Value get(Value items, Value index, const char* of);
  Value set(Value items, Value index, Value value, const char* of);
  Value slice(Value items, Value start, Value stop, int64_t step);
  Value concat(Value left, Value right);
  Value contains(Value items, Value value);
  Value equal(Value left, Value right);
  Value sort(Value items, bool unique);
  Value encode(Value text);
  Value sum(Value items, const char* of);
  Value prod(Value items, const char* of);
  Value min(Value items, const char* of);
  Value max(Value items, const char* of);

  Value is_none(Value value) { return value.known() ? Bool(value.is(Tag::None)) : Unknown; }
  Value unwrap(Value value, const char* of);

  // `message` holds pieces of text and the values between them.
  void require(Value condition, Values message) {
    if (condition.known() && !condition.integer) fail(message);
  }

 private:
  friend class Branch;
  friend class Loop;

  // Refuses the call, unless the run may not get here at all.
  Value fail(Values message, const char* of = "");
  Value out_of_range(Value items, Value index, const char* of);
  Value past_int64(const char* of);
  Value extreme(Value items, Order order, const char* of);
  bool spend(uint64_t steps);
  Value join(Value left, Value right);  // What is known whichever of the two it is.

  int unknown_conditions_ = 0;  // How many enclosing branches and loops may or may not run.
  uint64_t steps_left_;
};

using ShapeRule = void (*)(Rule& rule, const Value* arguments, Value* results);
using Variables = std::initializer_list<Value*>;

// `scf.if`: one pass on a known condition, and one for each side on an unknown one.
class Branch {
 public:
  Branch(Rule& rule, Value condition) : rule_(rule), condition_(condition) {}

  bool next();
  bool then() const { return side_ == Side::Then; }
  void yield(Variables results, Values values);

 private:
  enum class Side { NotEntered, Then, Else };

  Rule& rule_;
  Value condition_;
  Side side_ = Side::NotEntered;
};

// `scf.for` and `shapecalc.collect`. On unknown bounds it repeats until what it carries is stable.
class Loop {
 public:
  Loop(Rule& rule, Value start, Value stop, Value step);

  bool next();
  Value index() const { return index_; }
  void carry(Variables carried, Values values);
  void append(Value element);
  void extend(Value elements);
  Value collected() const { return collected_; }

 private:
  Rule& rule_;
  Value index_;
  int64_t step_ = 0;
  uint64_t passes_left_ = 0;
  bool started_ = false;
  Value collected_;
  size_t capacity_ = 0;
};

}  // namespace opdialect

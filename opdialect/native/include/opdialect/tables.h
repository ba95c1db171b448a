// What the core knows of dtypes and kinds. A package's tables.cc has the values, from `model`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace opdialect {

struct DtypeFacts {
  std::string_view name;
  long double lowest, highest;  // Of the finite values.
  int digits = 0;               // The bits of the significand. An integer has none.
  double smallest_normal = 0;
};

extern const size_t kDtypeCount;
extern const DtypeFacts kDtypes[];

// Square tables in the order of kDtypes, with null where two dtypes cannot meet.
extern const char* const kTensorPromotions[];
extern const char* const kScalarPromotions[];  // A row for the tensor, a column for the number.

// What a Python number becomes when no tensor decides for it.
extern const std::string_view kBoolDtype, kIntDtype, kFloatDtype;

// The kinds of argument that narrow no other. Every kind is stored as one of these.
enum class Base { Tensor, Bool, Int, Float, Number, String };

struct KindFacts {
  std::string_view name;
  Base base;
  int64_t lowest = INT64_MIN;  // Of a kind that narrows int.
};

enum class Kind;  // A position in kKinds. A package's pyboost_functions.h names them.
extern const size_t kKindCount;
extern const KindFacts kKinds[];

}  // namespace opdialect

// What the runtime knows of dtypes. A package's dtypes.cc has the values, from opdialect's own.
#pragma once

#include <cstddef>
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

}  // namespace opdialect

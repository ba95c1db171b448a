// Calls the wheel's `kernel::pyboost` functions without its headers, which are slow to compile.
//
// A package declares each function that it calls. The linker checks the parameters, which are part
// of the symbol, and `opdialect build` checks the whole declaration against the wheel's own.
#pragma once

#include <optional>
#include <tuple>
#include <utility>

#include "opdialect/stub.h"

namespace mindspore {
class BoolImm;
class FP32Imm;
class Int64Imm;
class Scalar;
class StringImm;
class ValueTuple;

using BoolImmPtr = std::shared_ptr<BoolImm>;
using FP32ImmPtr = std::shared_ptr<FP32Imm>;
using Int64ImmPtr = std::shared_ptr<Int64Imm>;
using ScalarPtr = std::shared_ptr<Scalar>;
using StringImmPtr = std::shared_ptr<StringImm>;
using ValueTuplePtr = std::shared_ptr<ValueTuple>;

namespace tensor {
class Tensor;
}

namespace kernel::pyboost {
using TensorPtr = std::shared_ptr<tensor::Tensor>;
}
}  // namespace mindspore

namespace opdialect {

using TensorPtr = mindspore::kernel::pyboost::TensorPtr;
using TensorPtrs = std::vector<TensorPtr>;

// The runtime instantiates this for each type that the wheel's functions take.
template <class Parameter>
Parameter argument_as(const Call& call, size_t position);

void collect(Call& call, const TensorPtr& result);
void collect(Call& call, const TensorPtrs& results);

template <class... Tensors>
void collect(Call& call, const std::tuple<Tensors...>& results) {
  std::apply([&](const Tensors&... each) { (collect(call, each), ...); }, results);
}

template <class Returned, class Indices, class... Parameters>
struct BuiltinAdaptor;

template <class Returned, size_t... I, class... Parameters>
struct BuiltinAdaptor<Returned, std::index_sequence<I...>, Parameters...> {
  static void call(void (*erased)(), Call& call) {
    auto function = reinterpret_cast<Returned (*)(const Parameters&...)>(erased);
    collect(call, function(argument_as<Parameters>(call, I)...));
  }
};

template <class Returned, class... Parameters>
Builtin builtin(Returned (*function)(const Parameters&...)) {
  using Adaptor = BuiltinAdaptor<Returned, std::index_sequence_for<Parameters...>, Parameters...>;
  return {Adaptor::call, reinterpret_cast<void (*)()>(function)};
}

}  // namespace opdialect

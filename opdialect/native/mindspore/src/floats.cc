// The exact value of a float constant of a graph.
//
// MindSpore keeps the double, but rounds most to float32 whenever its compiler calls Python. This
// primitive gives the double's bits as an int, which does get through. It is always folded.
#include "ops/ops_frontend_func_impl.h"
#include "wheel.h"

namespace opdialect {
namespace {

constexpr char kFloatBits[] = "OpdialectFloatBits";  // As in runtime/mindspore/descriptions.py.

struct Folder : mindspore::ops::OpFrontendFuncImpl {
  ValuePtr InferValue(const mindspore::PrimitivePtr&,
                      const std::vector<mindspore::AbstractBasePtr>& inputs) const override {
    Arena arena;
    const double real = unbox_constant(inputs[0]->GetValue(), arena).as_real();
    int64_t bits;
    std::memcpy(&bits, &real, sizeof bits);
    return std::make_shared<mindspore::Int64Imm>(bits);
  }
};

}  // namespace

void register_float_bits() {
  namespace ops = mindspore::ops;
  if (ops::GetOpDef(kFloatBits)) return;  // Another package has it.
  ops::AddOpDef(kFloatBits, new ops::OpDef{kFloatBits,
                                           {{"number", ops::DT_FLOAT, false, "", {}, false}},
                                           {{"bits", ops::DT_INT, -1}},
                                           {},
                                           {{"number", 0}},
                                           *new ops::OpFuncImpl,
                                           false,
                                           false,
                                           false});
  ops::RegFrontendFuncImplHelper(kFloatBits, std::make_shared<Folder>());
}

}  // namespace opdialect

// Casts in eager mode. The wheel's CPU kernel wakes its thread pool for a tensor of any size, which
// costs many times as much as the rest of a small call.
#include "wheel.h"

namespace opdialect {
namespace {

constexpr size_t kSmallElements = 16384;

// Calls `body` with a zero of the element type, if that is one of the floats that C++ has.
template <class Body>
bool with_float(TypeId type, const Body& body) {
  switch (type) {
    case mindspore::kNumberTypeFloat32: body(float{}); return true;
    case mindspore::kNumberTypeFloat64: body(double{}); return true;
#ifdef __FLT16_MAX__
    case mindspore::kNumberTypeFloat16: body(_Float16{}); return true;
#endif
    default: return false;
  }
}

class CastRunner : public ms::pynative::PyboostRunner {
 public:
  CastRunner(TensorPtr from, TensorPtr to) : PyboostRunner("cast"), from_(from), to_(to) {}

  void LaunchKernel() override {
    with_float(from_->data_type(), [&](auto from) {
      with_float(to_->data_type(), [&](auto to) {
        std::copy_n(static_cast<const decltype(from)*>(address_of(from_)), from_->DataSize(),
                    static_cast<decltype(to)*>(address_of(to_)));
      });
    });
  }

 protected:
  void _DispatchLaunchTask() override { LaunchKernel(); }  // As in launch.cc.

 private:
  TensorPtr from_, to_;
};

bool is_small_float_cast(const TensorPtr& tensor, TypeId type) {
  const auto nothing = [](auto) {};
  return with_float(type, nothing) && with_float(tensor->data_type(), nothing) &&
         tensor->DataSize() <= kSmallElements && !tensor->storage_info() &&
         tensor->device_address() && tensor->device_type() == mindspore::device::DeviceType::kCPU;
}

}  // namespace

TensorPtr cast(const Call& call, const TensorPtr& tensor, Value dtype) {
  const TypeId type = type_id(dtype);
  if (type == tensor->data_type()) return tensor;
  if (call.requires_grad || !is_small_float_cast(tensor, type)) {
    return pyboost::cast(tensor, std::make_shared<mindspore::Int64Imm>(type));
  }
  const TensorPtr result =
      mindspore::tensor::from_spec(type, tensor->shape(), mindspore::device::DeviceType::kNone);
  std::make_shared<CastRunner>(tensor, result)->Run({ms::Tensor(tensor)}, {ms::Tensor(result)});
  return result;
}

}  // namespace opdialect

// Writes through views. On a CPU, MindSpore's own leave most views as they were.
#include "wheel.h"

namespace opdialect {
namespace {

Strided strided(const TensorPtr& view) {
  return {view->device_address()->GetDevicePtr(), view->data_type(), *view->storage_info()};
}

}  // namespace

void* address_of(const TensorPtr& tensor) {
  auto start = static_cast<char*>(tensor->device_address()->GetDevicePtr());
  const size_t offset = tensor->storage_offset();
  return offset ? start + offset * mindspore::abstract::TypeIdSize(tensor->data_type()) : start;
}

Strided::Strided(void* storage, TypeId type, const mindspore::TensorStorageInfo& view)
    : element_bytes(mindspore::abstract::TypeIdSize(type)),
      start(static_cast<char*>(storage) + view.storage_offset * element_bytes),
      shape(view.shape),
      strides(view.strides) {}

size_t Strided::bytes() const { return mindspore::SizeOf(shape) * element_bytes; }

char* Strided::element(int64_t index) const {
  int64_t offset = 0;
  for (size_t axis = shape.size(); axis--; index /= shape[axis]) {
    offset += index % shape[axis] * strides[axis];
  }
  return start + offset * element_bytes;
}

void Strided::gather(void* contiguous) const {
  for (size_t at = 0, end = bytes(); at < end; at += element_bytes) {
    std::memcpy(static_cast<char*>(contiguous) + at, element(at / element_bytes), element_bytes);
  }
}

void Strided::scatter(const void* contiguous) const {
  const auto from = static_cast<const char*>(contiguous);
  for (size_t at = 0, end = bytes(); at < end; at += element_bytes) {
    std::memcpy(element(at / element_bytes), from + at, element_bytes);
  }
}

void scatter(const TensorPtr& contiguous, const TensorPtr& view) {
  strided(view).scatter(address_of(contiguous));
}

bool is_partial_view(const mindspore::TensorStorageInfoPtr& view) {
  return view && (!view->is_contiguous || view->storage_offset ||
                  mindspore::SizeOf(view->ori_shape) != mindspore::SizeOf(view->shape));
}

bool loses_writes(const TensorPtr& tensor) {
  return is_partial_view(tensor->storage_info()) &&
         tensor->device_type() == mindspore::device::DeviceType::kCPU;
}

TensorPtr ViewWrites::stand_in(const TensorPtr& view) {
  wait_for_kernels();
  // A tensor that was only declared gets its memory when it is first read.
  if (!view->device_address()->GetDevicePtr()) view->data_c();
  const TensorPtr copy = cpu_tensor(view->data_type(), view->shape());
  strided(view).gather(address_of(copy));
  copies_.emplace_back(copy, view);
  return copy;
}

void ViewWrites::finish(TensorPtrs& outputs) {
  for (const auto& [copy, view] : copies_) {
    wait_for_kernels();
    scatter(copy, view);
    view->BumpVersion();
    std::replace(outputs.begin(), outputs.end(), copy, view);
  }
}

}  // namespace opdialect

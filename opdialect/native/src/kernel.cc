// The tensors and numbers that kernels see.
#include "opdialect/host.h"

namespace opdialect {

void Tensor::refuse_axis(int64_t axis) const {
  refuse("the kernel reads axis " + std::to_string(axis) + " of shape " + repr(value_->shape));
}

void Tensor::refuse_unallocated() const {
  refuse("the kernel reads a size of a result before it calls allocate()");
}

Shape Tensor::shape() const {
  Shape sizes(rank());
  for (int64_t axis = 0; axis < rank(); ++axis) sizes[axis] = size(axis);
  return sizes;
}

int64_t Tensor::stride(int64_t axis) const {
  const int64_t position = position_of(axis);
  if (value_->strides) return value_->strides[position];
  int64_t elements = 1;
  for (int64_t later = position + 1; later < rank(); ++later) elements *= size(later);
  return elements;
}

Shape Tensor::strides() const {
  Shape all(rank());
  for (int64_t axis = 0; axis < rank(); ++axis) all[axis] = stride(axis);
  return all;
}

void Tensor::check_access(std::string_view element) const {
  if (element != dtype()) {
    refuse("the kernel reads a tensor of " + str(value_->dtype) + " as " + std::string(element));
  }
  if (!value_->data && !is_static(value_->shape)) {
    refuse("the kernel writes a result before it calls allocate()");
  }
}

void Number::refuse_narrowing() const {
  refuse("the kernel reads " + repr(value_) + " as a type that cannot hold it; use a wider dtype");
}

void Allocator::allocate(TensorValue&, const Shape&) { refuse("this call cannot resize a result"); }

void Output::allocate(const Shape& shape) const {
  bool fits = shape.size() == value_->shape.length;
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    const Value expected = value_->shape.items[axis];
    fits = expected.known() ? shape[axis] == expected.integer : shape[axis] >= 0;
  }
  if (!fits) refuse("the kernel allocates a result that has not the shape " + repr(value_->shape));
  if (!is_static(value_->shape)) allocator_->allocate(*value_, shape);
}

}  // namespace opdialect

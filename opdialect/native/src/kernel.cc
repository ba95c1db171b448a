// The tensors and numbers that kernels see.
#include "opdialect/host.h"

namespace opdialect {

int64_t Tensor::size() const {
  int64_t elements = 1;
  for (int64_t axis = 0; axis < rank(); ++axis) elements *= size(axis);
  return elements;
}

int64_t Tensor::size(int64_t axis) const {
  if (axis < -rank() || axis >= rank()) {
    refuse("the kernel reads axis " + std::to_string(axis) + " of shape " + repr(value_->shape));
  }
  const Value size = value_->shape.items[axis < 0 ? axis + rank() : axis];
  if (!size.known()) refuse("the kernel reads a size of a result before it calls allocate()");
  return size.integer;
}

Shape Tensor::shape() const {
  Shape sizes(rank());
  for (int64_t axis = 0; axis < rank(); ++axis) sizes[axis] = size(axis);
  return sizes;
}

void* Tensor::bytes_of(std::string_view element) const {
  if (element != dtype()) {
    refuse("the kernel reads a tensor of " + str(value_->dtype) + " as " + std::string(element));
  }
  if (!value_->data && !is_static(value_->shape)) {
    refuse("the kernel writes a result before it calls allocate()");
  }
  return value_->data;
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

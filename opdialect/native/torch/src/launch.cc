// PyTorch's tensors and threads, as the core sees them.
#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/Parallel.h>

#include "operators.h"

namespace opdialect {
namespace {

struct DtypeTables {
  DtypeTables() : types(kDtypeCount) {
    const std::pair<std::string_view, c10::ScalarType> names[] = {
        {"bool", at::kBool},
        {"int8", at::kChar},
        {"int16", at::kShort},
        {"int32", at::kInt},
        {"int64", at::kLong},
        {"uint8", at::kByte},
        {"uint16", at::kUInt16},
        {"uint32", at::kUInt32},
        {"uint64", at::kUInt64},
        {"float16", at::kHalf},
        {"bfloat16", at::kBFloat16},
        {"float32", at::kFloat},
        {"float64", at::kDouble},
        {"complex64", at::kComplexFloat},
        {"complex128", at::kComplexDouble}};
    indices.fill(kUnsupportedDtype);
    for (const auto& [name, type] : names) {
      const size_t index = *dtype_index(Text(name));
      types[index] = type;
      indices[static_cast<size_t>(type)] = index;
    }
  }

  std::vector<c10::ScalarType> types;
  std::array<int, c10::NumScalarTypes> indices;
};

// The package's own tables may be set up later than this file's globals.
const DtypeTables& dtype_tables() {
  static const DtypeTables tables;
  return tables;
}

Span span_of(const at::Tensor& tensor) {
  return Span::of(tensor.const_data_ptr(), tensor.dim(), tensor.sizes().data(),
                  tensor.strides().data(), tensor.itemsize(), tensor.itemsize());
}

}  // namespace

int dtype_index_of(c10::ScalarType type) {
  return dtype_tables().indices[static_cast<size_t>(type)];
}

c10::ScalarType scalar_type(size_t dtype) { return dtype_tables().types[dtype]; }

void Launch::run(PreparedCall& call) {
  call_ = &call;
  made_.resize(call.slots.size());
  for (size_t slot = 0; slot < call.argument_count; ++slot) pass_argument(slot);
  for (size_t slot = call.argument_count; slot < call.slots.size(); ++slot) {
    if (call.is_sized || is_static(call.slots[slot].value->shape)) pass_result(slot);
  }
  call.frame.call_kernel(*this);
  call.check_allocated();
  for (size_t slot = 0; call.frame.stub.writes && slot < call.argument_count; ++slot) {
    if (call.slots[slot].argument->written && made_[slot].defined()) {
      const at::AutoDispatchBelowADInplaceOrView unrecorded;
      given(slot).copy_(made_[slot]);
    }
  }
}

void Launch::pass_argument(size_t slot) {
  const auto [value, argument, dtype] = call_->slots[slot];
  const at::Tensor* tensor = given_[slot];
  if (tensor->numel() && !tensor->storage().nbytes()) {
    refuse(named(*argument) + " has no data, as its storage has been freed");
  }
  const bool is_contiguous = tensor->is_contiguous();
  if (argument->written && at::has_internal_overlap(*tensor) == at::MemOverlap::Yes) {
    refuse(named(*argument) + " is written in place, but some of its elements share memory");
  }
  const auto span = [&](size_t slot) { return span_of(given(slot)); };
  value->strides = nullptr;
  if ((!is_contiguous && argument->contiguous) || tensor->scalar_type() != scalar_type(dtype) ||
      may_be_overwritten(*call_, slot, span)) {
    const at::AutoDispatchBelowADInplaceOrView unrecorded;
    made_[slot] = tensor->to(scalar_type(dtype), false, true, at::MemoryFormat::Contiguous);
    tensor = &made_[slot];
  } else if (!is_contiguous) {
    value->strides = tensor->strides().data();
  }
  // Asking to write would make a lazy clone copy its memory.
  value->data =
      argument->written ? tensor->mutable_data_ptr() : const_cast<void*>(tensor->const_data_ptr());
}

void Launch::pass_result(size_t slot) {
  TensorValue& value = *call_->slots[slot].value;
  InlineVector<int64_t, 8> sizes;
  for (Value size : value.shape) sizes.push_back(size.integer);
  try {
    const c10::ScalarType type = scalar_type(call_->slots[slot].dtype);
    made_[slot] = at::detail::empty_cpu({sizes.begin(), sizes.size()}, type);
  } catch (const c10::Error&) {
    refuse("a result of shape " + repr(value.shape) + " is too large for PyTorch");
  }
  value.data = made_[slot].mutable_data_ptr();
}

void Launch::allocate(TensorValue& result, const Shape& shape) {
  result.shape = call_->frame.rule.shape(shape.data(), shape.size());
  pass_result(result.slot);
}

c10::IValue Launch::boxed(Value value) const {
  switch (value.tag) {
    case Tag::Unknown:
    case Tag::None: return {};
    case Tag::Bool: return value.integer != 0;
    case Tag::Int: return value.integer;
    case Tag::Float: return value.real;
    case Tag::Text: return std::string(view(value));
    case Tag::Tensor: return tensor(value.tensor->slot);
    case Tag::List: break;
  }
  // Only lists of tensors go to the dispatcher, which looks at the type.
  c10::impl::GenericList members(c10::TensorType::get());
  for (Value member : value) members.push_back(boxed(member));
  return members;
}

size_t host::thread_count() { return at::in_parallel_region() ? 1 : at::get_num_threads(); }

void host::run_tasks(Tasks& tasks, size_t count) {
  at::parallel_for(0, count, 1, [&](int64_t first, int64_t past) {
    for (int64_t task = first; task < past; ++task) tasks.run(task);
  });
}

}  // namespace opdialect

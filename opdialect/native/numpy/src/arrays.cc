#include "arrays.h"

namespace opdialect {
namespace {

PyObject* as_object(PyArrayObject* array) { return reinterpret_cast<PyObject*>(array); }

PyArray_Descr* new_reference(PyArray_Descr* type) {
  Py_INCREF(type);
  return type;
}

Span span_of(PyArrayObject* array) {
  return Span::of(PyArray_DATA(array), PyArray_NDIM(array), PyArray_DIMS(array),
                  PyArray_STRIDES(array), 1, PyArray_ITEMSIZE(array));
}

// NumPy counts strides in bytes, and a field of a record may lie between two multiples.
bool has_whole_strides(PyArrayObject* array) {
  const npy_intp* strides = PyArray_STRIDES(array);
  const auto is_whole = [&](npy_intp stride) { return stride % PyArray_ITEMSIZE(array) == 0; };
  return PyArray_ISALIGNED(array) && std::all_of(strides, strides + PyArray_NDIM(array), is_whole);
}

}  // namespace

void Dtypes::load() {
  descriptors_.resize(kDtypeCount);
  for (int number = 0; number < NPY_NTYPES_LEGACY; ++number) {
    const Object type = own(reinterpret_cast<PyObject*>(PyArray_DescrFromType(number)));
    const Object name = own(PyObject_GetAttrString(type.get(), "name"));
    const auto index = dtype_index(Text(std::string_view(PyUnicode_AsUTF8(name.get()))));
    built_in_[number] = index ? *index : kUnsupported;
  }
}

PyArray_Descr* Dtypes::look_up(size_t index) {
  const Object find = import_from("opdialect.runtime.numpy.dtypes", "numpy_dtype");
  Object type = own(PyObject_CallOneArg(find.get(), python_text(kDtypes[index].name).get()));
  return descriptors_[index] = reinterpret_cast<PyArray_Descr*>(type.release());
}

bool Launch::read(const Argument& argument, PyObject* given, Signature& signature) {
  if (!PyArray_CheckExact(given)) return false;
  const auto array = reinterpret_cast<PyArrayObject*>(given);
  // A list may lose its member while the kernel runs.
  if (argument.depth) keep(Py_NewRef(given));
  const int dtype = dtypes.index_of(PyArray_DESCR(array));
  if (dtype == Dtypes::kUnsupported) return false;
  signature.add_tensor(dtype, PyArray_DIMS(array), PyArray_NDIM(array));
  arrays_.push_back({array, array});
  return !argument.written || PyArray_ISWRITEABLE(array);
}

Object Launch::run(PreparedCall& call) {
  call_ = &call;
  for (size_t slot = 0; slot < call.argument_count; ++slot) pass_argument(slot);
  for (size_t slot = call.argument_count; slot < call.slots.size(); ++slot) {
    arrays_.push_back({nullptr, nullptr});
    if (call.is_sized || is_static(call.slots[slot].value->shape)) pass_result(slot);
  }
  call_kernel();
  call.check_allocated();
  for (size_t slot = 0; call.frame.stub.writes && slot < call.argument_count; ++slot) {
    const auto [given, passed] = arrays_[slot];
    const bool wrote_a_copy = call.slots[slot].argument->written && passed != given;
    if (wrote_a_copy && PyArray_CopyInto(given, passed) < 0) throw PythonError();
  }
  return python_results(call.frame, [&](size_t slot) {
    const auto [given, passed] = arrays_[slot];
    return share(as_object(given ? given : passed));
  });
}

void Launch::pass_argument(size_t slot) {
  const auto [value, argument, dtype] = call_->slots[slot];
  PyArrayObject*& array = arrays_[slot].passed;
  const bool is_contiguous = PyArray_CHKFLAGS(array, NPY_ARRAY_CARRAY_RO);
  const bool has_layout = is_contiguous || (!argument->contiguous && has_whole_strides(array));
  const auto span = [&](size_t slot) { return span_of(arrays_[slot].given); };
  value->strides = nullptr;
  if (!has_layout || dtypes.index_of(PyArray_DESCR(array)) != static_cast<int>(dtype) ||
      may_be_overwritten(*call_, slot, span)) {
    array = keep(PyArray_CastToType(array, new_reference(dtypes.descriptor(dtype)), false));
  } else if (!is_contiguous) {
    pass_strides(*value, array);
  }
  value->data = PyArray_DATA(array);
}

void Launch::pass_strides(TensorValue& value, PyArrayObject* array) {
  const npy_intp* in_bytes = PyArray_STRIDES(array);
  Shape& strides = strides_.emplace_back(in_bytes, in_bytes + PyArray_NDIM(array));
  for (int64_t& stride : strides) stride /= PyArray_ITEMSIZE(array);
  value.strides = strides.data();
}

void Launch::pass_result(size_t slot) {
  TensorValue& value = *call_->slots[slot].value;
  InlineVector<int64_t, 8> sizes;
  for (Value size : value.shape) sizes.push_back(size.integer);
  PyArrayObject*& array = arrays_[slot].passed;
  if (allocate_) {
    array = inspected_array(sizes.begin(), sizes.size(), value.dtype, false);
  } else {
    PyArray_Descr* type = new_reference(dtypes.descriptor(call_->slots[slot].dtype));
    PyObject* made = PyArray_NewFromDescr(&PyArray_Type, type, sizes.size(), sizes.begin(), nullptr,
                                          nullptr, 0, nullptr);
    if (!made) {
      PyErr_Clear();
      refuse("a result of shape " + repr(value.shape) + " is too large for NumPy");
    }
    array = keep(made);
  }
  value.data = PyArray_DATA(array);
}

void Launch::call_kernel() {
  if (allocate_) {
    const Inspection inspection(*this);
    return call_->frame.call_kernel(*this);
  }
  const WithoutGil others_run(call_->is_long());
  call_->frame.call_kernel(*this);
}

PyArrayObject* Launch::keep(PyObject* array) {
  if (!array) throw PythonError();
  owned_.push_back(array);
  return reinterpret_cast<PyArrayObject*>(array);
}

PyArrayObject* Launch::inspected_array(const int64_t* sizes, size_t rank, Value dtype,
                                       bool is_workspace) {
  const Object shape = own(PyArray_IntTupleFromIntp(rank, sizes));
  PyObject* flag = is_workspace ? Py_True : Py_False;
  return keep(PyObject_CallFunction(allocate_, "OsO", shape.get(), str(dtype).c_str(), flag));
}

void Launch::allocate(TensorValue& result, const Shape& shape) {
  const WithGil gil;
  result.shape = call_->frame.rule.shape(shape.data(), shape.size());
  pass_result(result.slot);
}

void* Launch::workspace(size_t bytes) {
  const int64_t size = bytes;
  return PyArray_DATA(inspected_array(&size, 1, Text("uint8"), true));
}

}  // namespace opdialect

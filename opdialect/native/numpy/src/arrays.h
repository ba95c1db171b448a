// NumPy's arrays, as the core sees them.
#pragma once

#include "opdialect/direct.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#if NPY_ABI_VERSION < 0x02000000
#define NPY_NTYPES_LEGACY NPY_NTYPES
#endif

namespace opdialect {

// The dtypes of kDtypes.
class Dtypes {
 public:
  static constexpr int kUnsupported = -1;

  int index_of(PyArray_Descr* type) {
    if (!PyArray_ISNBO(type->byteorder)) return kUnsupported;
    if (type->type_num < NPY_NTYPES_LEGACY) return built_in_[type->type_num];
    const size_t late = *dtype_index(Text("bfloat16"));
    return type->type_num == descriptor(late)->type_num ? late : kUnsupported;
  }

  // Each is looked up when it is first needed, since bfloat16 takes an import.
  PyArray_Descr* descriptor(size_t index) {
    return descriptors_[index] ? descriptors_[index] : look_up(index);
  }

  void load();

 private:
  PyArray_Descr* look_up(size_t index);

  std::array<int, NPY_NTYPES_LEGACY> built_in_;
  std::vector<PyArray_Descr*> descriptors_;
};

inline Dtypes dtypes;

// One call of a kernel, from the caller's arrays to the results.
class Launch : Allocator, Inspector {
 public:
  // `allocate` is null, or gives all new memory as `allocate(shape, dtype, is_workspace)`.
  explicit Launch(PyObject* allocate = nullptr) : allocate_(allocate) {}
  ~Launch() {
    for (PyObject* object : owned_) Py_DECREF(object);
  }

  bool read(const Argument& argument, PyObject* given, Signature& signature);
  Object run(PreparedCall& call);

 private:
  struct Arrays {
    PyArrayObject* given;   // Null for a result.
    PyArrayObject* passed;  // What the kernel gets.
  };

  void pass_argument(size_t slot);
  void pass_strides(TensorValue& value, PyArrayObject* array);
  void pass_result(size_t slot);
  void call_kernel();
  PyArrayObject* keep(PyObject* array);
  PyArrayObject* inspected_array(const int64_t* sizes, size_t rank, Value dtype, bool is_workspace);

  void allocate(TensorValue& result, const Shape& shape) override;
  void* workspace(size_t bytes) override;

  PyObject* const allocate_;
  PreparedCall* call_ = nullptr;
  InlineVector<Arrays, 8> arrays_;  // By slot.
  InlineVector<PyObject*, 8> owned_;
  std::vector<Shape> strides_;
};

}  // namespace opdialect

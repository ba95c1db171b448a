// A host in one file, with no autograd. Its tensors are NumPy arrays, reached through Python alone.
#include <Python.h>

#include "opdialect/host.h"

namespace opdialect {
namespace {

struct PythonError {};

class TinyCall : Allocator {
 public:
  explicit TinyCall(const Stub& stub) : frame_(stub) {}
  ~TinyCall() {
    for (PyObject* object : owned_) Py_DECREF(object);
  }

  PyObject* run(PyObject* const* given, size_t count) {
    if (count != frame_.stub.arguments.size()) refuse("it takes another number of arguments");
    for (size_t at = 0; at < count; ++at) {
      const Argument& argument = frame_.stub.arguments[at];
      frame_.operands[at] = read(argument, argument.depth, given[at]);
    }
    frame_.promote_and_check();
    frame_.fit_numbers();
    frame_.calc_results();
    frame_.for_arguments([&](const Argument&, TensorValue& tensor) {
      attach(tensor, call("require", "Oss", arrays_[tensor.slot], str(tensor.dtype).c_str(), "C"));
    });
    frame_.for_fresh_results([&](TensorValue& result) {
      if (is_static(result.shape)) allocate(result, Tensor(&result).shape());
    });
    frame_.call_kernel(*this);
    return Py_NewRef(to_python(frame_.results()));
  }

 private:
  PyObject* own(PyObject* object) {
    if (!object) throw PythonError();
    return owned_.emplace_back(object);
  }

  PyObject* member(PyObject* object, const char* name) {
    return own(PyObject_GetAttrString(object, name));
  }

  template <class... Arguments>
  PyObject* call(const char* function, const char* format, Arguments... arguments) {
    return own(PyObject_CallMethod(numpy_, function, format, arguments...));
  }

  Value read_scalar(PyObject* given) {
    if (PyBool_Check(given)) return Bool(given == Py_True);
    if (PyLong_Check(given)) return Int(PyLong_AsLongLong(given));
    if (PyFloat_Check(given)) return Float(PyFloat_AsDouble(given));
    return PyUnicode_Check(given) ? Text(std::string_view(PyUnicode_AsUTF8(given))) : None;
  }

  Value read(const Argument& argument, int depth, PyObject* given) {
    if (given == Py_None && argument.optional) return None;
    if (depth) {
      const Py_ssize_t length = PyTuple_Size(given);
      if (length < 0) throw PythonError();
      Value* items = frame_.rule.values(length);
      for (Py_ssize_t at = 0; at < length; ++at) {
        items[at] = read(argument, depth - 1, PyTuple_GET_ITEM(given, at));
      }
      return List(items, length);
    }
    const Value scalar = read_scalar(given);
    const bool is_tensor = argument.kind.base == Base::Tensor;
    if (!is_tensor && is_of_kind(scalar, argument.kind)) return scalar;
    if (!is_tensor || (scalar.is_number() && !takes_number(argument, scalar))) {
      refuse(named(argument) + " cannot be " + repr(scalar));
    }
    PyObject* array = call("asarray", "(O)", given);
    const Argument sizes{"shape", nullptr, {"int", Base::Int}};
    const Value tensor = frame_.rule.tensor(read(sizes, 1, member(array, "shape")),
                                            read_scalar(member(member(array, "dtype"), "name")));
    if (scalar.is_number()) tensor.tensor->scalar = scalar;
    attach(*tensor.tensor, array);
    return tensor;
  }

  void attach(TensorValue& tensor, PyObject* array) {
    tensor.slot = arrays_.size();
    tensor.data = PyLong_AsVoidPtr(member(member(array, "ctypes"), "data"));
    arrays_.push_back(array);
  }

  void allocate(TensorValue& result, const Shape& shape) override {
    result.shape = frame_.rule.shape(shape.data(), shape.size());
    attach(result, call("empty", "Os", to_python(result.shape), str(result.dtype).c_str()));
  }

  PyObject* to_python(Value value) {
    if (value.is(Tag::Tensor)) return arrays_[value.tensor->slot];
    if (value.is(Tag::Int)) return own(PyLong_FromLongLong(value.integer));
    if (!value.is(Tag::List)) return Py_None;
    PyObject* items = own(PyList_New(0));
    for (Value item : value) PyList_Append(items, to_python(item));
    return items;
  }

  Frame frame_;
  std::vector<PyObject*> owned_, arrays_;
  PyObject* numpy_ = own(PyImport_ImportModule("numpy"));
};

PyObject* entry_point(PyObject* self, PyObject* const* given, Py_ssize_t count) {
  const Stub& stub = *static_cast<Stub*>(PyCapsule_GetPointer(self, nullptr));
  try {
    return TinyCall(stub).run(given, count);
  } catch (const Refusal& refusal) {
    return PyErr_Format(PyExc_ValueError, "%s: %s", stub.name, refusal.what());
  } catch (const PythonError&) {
    return nullptr;
  }
}

}  // namespace
}  // namespace opdialect

PyMODINIT_FUNC PyInit__stubs() {
  using namespace opdialect;
  static Package package;
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "_stubs"};
  register_package(package);
  PyObject* module = PyModule_Create(&definition);
  for (Stub& stub : package.stubs) {
    auto method =
        new PyMethodDef{stub.name, reinterpret_cast<PyCFunction>(entry_point), METH_FASTCALL};
    PyModule_AddObject(module, stub.name, PyCFunction_New(method, PyCapsule_New(&stub, 0, 0)));
  }
  return module;
}

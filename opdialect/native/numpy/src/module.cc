// The extension module `_stubs` of a package. runtime/numpy/extension.py is its other half.
#include "arrays.h"

namespace opdialect {
namespace {

// The lists of opdialect.runtime.tracers, which are empty unless `trace` or `grad` is running.
PyObject* tracers = nullptr;
PyObject* tapes = nullptr;

struct ArrayPath {
  Object call(PyObject* const* given) {
    if (PyList_GET_SIZE(tracers) || PyList_GET_SIZE(tapes)) return nullptr;
    Signature signature;
    Launch launch;
    if (!PlainReader(signature, launch).read_arguments(stub, given)) return nullptr;
    const auto run = [&](PreparedCall& call) { return launch.run(call); };
    return plans.with_call(stub, signature, run, [] { return Object(); });
  }

  static void set_error() noexcept {
    try {
      throw;
    } catch (const std::bad_alloc&) {
      PyErr_NoMemory();
    } catch (const std::exception& error) {
      PyErr_Format(PyExc_RuntimeError, "the kernel throws: %s", error.what());
    } catch (...) {
      PyErr_SetString(PyExc_RuntimeError, "the kernel throws something that is no std::exception");
    }
  }

  const Stub& stub;
  Plans plans;
};

// direct(name, general, names, defaults): the function that users call.
PyObject* direct(PyObject*, PyObject* arguments) {
  const char* name;
  PyObject *general, *names, *defaults;
  if (!PyArg_ParseTuple(arguments, "sOO!O!", &name, &general, &PyTuple_Type, &names, &PyTuple_Type,
                        &defaults)) {
    return nullptr;
  }
  try {
    ArrayPath& path = *new ArrayPath{stub_named(name)};
    return DirectFunction<ArrayPath>::make(path, general, names, defaults).release();
  } catch (const PythonError&) {
    return nullptr;
  }
}

Object run_kernel(const Stub& stub, PyObject* arguments, PyObject* allocate) {
  Signature signature;
  Launch launch(allocate);
  if (PyTuple_GET_SIZE(arguments) != static_cast<Py_ssize_t>(stub.arguments.size()) ||
      !PlainReader(signature, launch).read_arguments(stub, PySequence_Fast_ITEMS(arguments))) {
    refuse("a compiled kernel cannot write a read-only array, nor take a dtype that NumPy lacks");
  }
  PreparedCall call(stub, signature);
  return launch.run(call);
}

// kernel(name, arguments, allocate=None): a kernel as a Python stub calls it.
PyObject* call_by_name(PyObject*, PyObject* arguments) {
  const char* name;
  PyObject *converted, *allocate = nullptr;
  if (!PyArg_ParseTuple(arguments, "sO!|O", &name, &PyTuple_Type, &converted, &allocate)) {
    return nullptr;
  }
  try {
    return run_kernel(stub_named(name), converted, allocate).release();
  } catch (const Refusal& refusal) {
    set_operator_error(stub_named(name), refusal.what());
  } catch (const PythonError&) {
  } catch (...) {
    ArrayPath::set_error();
  }
  return nullptr;
}

}  // namespace
}  // namespace opdialect

PyMODINIT_FUNC PyInit__stubs() {
  using namespace opdialect;
  static PyMethodDef functions[] = {
      {"direct", direct, METH_VARARGS}, {"kernel", call_by_name, METH_VARARGS}, {}};
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "_stubs", nullptr, -1, functions};
  import_array();
  try {
    dtypes.load();
    tracers = import_from("opdialect.runtime.tracers", "active").release();
    tapes = import_from("opdialect.runtime.tracers", "tapes").release();
  } catch (const PythonError&) {
    return nullptr;
  }
  return PyModule_Create(&definition);
}

// The function that users call. It goes straight to the kernel where it can, and otherwise calls
// the general function, which is in Python.
#pragma once

#include "opdialect/cpython.h"
// Python.h has to come first.
#include <structmember.h>

namespace opdialect {

// A `Path` has:
// - `const Stub& stub`.
// - `Object call(PyObject* const* arguments)`, with one for each of the stub's. It gives null,
//   before it has changed anything, for a call that it leaves to the general function.
// - `static void set_error() noexcept`, which hands the current exception to Python.
template <class Path>
class DirectFunction {
 public:
  // `names` is a tuple of the parameters, and `defaults` one of the defaults of the last of them.
  // The function owns nothing: a package, and so all of these, stays until the process ends.
  static Object make(Path& path, PyObject* general, PyObject* names, PyObject* defaults) {
    static PyTypeObject* const type = make_type();
    Object object = own(PyType_GenericAlloc(type, 0));
    auto& self = *reinterpret_cast<DirectFunction*>(object.get());
    const auto& arguments = path.stub.arguments;
    const bool needs_handler = std::any_of(arguments.begin(), arguments.end(),
                                           [](const Argument& each) { return each.handler; });
    self.vectorcall_ = needs_handler ? call_general : call;
    self.path_ = &path;
    self.general_ = Py_NewRef(general);
    self.names_ = Py_NewRef(names);
    self.defaults_ = Py_NewRef(defaults);
    Py_INCREF(object.get());
    return object;
  }

 private:
  using Arguments = InlineVector<PyObject*, 16>;

  static PyObject* call(PyObject* object, PyObject* const* given, size_t flagged_count,
                        PyObject* keywords) {
    const auto& self = *reinterpret_cast<DirectFunction*>(object);
    const Py_ssize_t count = PyVectorcall_NARGS(flagged_count);
    try {
      Arguments bound;
      const bool is_bound = !keywords && count == PyTuple_GET_SIZE(self.names_);
      if (is_bound || self.bind(given, count, keywords, bound)) {
        if (Object result = self.path_->call(is_bound ? given : bound.begin())) {
          return result.release();
        }
      }
    } catch (const Refusal& refusal) {
      set_operator_error(self.path_->stub, refusal.what());
      return nullptr;
    } catch (const PythonError&) {
      return nullptr;
    } catch (...) {
      Path::set_error();
      return nullptr;
    }
    return call_general(object, given, flagged_count, keywords);
  }

  static PyObject* call_general(PyObject* object, PyObject* const* given, size_t flagged_count,
                                PyObject* keywords) {
    PyObject* general = reinterpret_cast<DirectFunction*>(object)->general_;
    return PyObject_Vectorcall(general, given, flagged_count, keywords);
  }

  // False for a call that does not fit, so that Python words the mistake.
  bool bind(PyObject* const* given, Py_ssize_t count, PyObject* keywords, Arguments& bound) const {
    const Py_ssize_t wanted = PyTuple_GET_SIZE(names_);
    const Py_ssize_t first_default = wanted - PyTuple_GET_SIZE(defaults_);
    const Py_ssize_t keyword_count = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    Py_ssize_t used = 0;
    for (Py_ssize_t at = 0; at < wanted; ++at) {
      PyObject* value = at < count ? given[at] : nullptr;
      // Names in source code are interned, so that comparing addresses finds them.
      for (Py_ssize_t keyword = 0; !value && keyword < keyword_count; ++keyword) {
        if (PyTuple_GET_ITEM(keywords, keyword) == PyTuple_GET_ITEM(names_, at)) {
          value = given[count + keyword];
        }
      }
      if (!value && at < first_default) return false;
      used += value != nullptr;
      bound.push_back(value ? value : PyTuple_GET_ITEM(defaults_, at - first_default));
    }
    return used == count + keyword_count;
  }

  static PyTypeObject* make_type() {
    static PyMemberDef members[] = {
        {"__vectorcalloffset__", T_PYSSIZET, offsetof(DirectFunction, vectorcall_), READONLY},
        {"__dictoffset__", T_PYSSIZET, offsetof(DirectFunction, dictionary_), READONLY},
        {}};
    static PyGetSetDef accessors[] = {{"__dict__", PyObject_GenericGetDict}, {}};
    static PyMethodDef methods[] = {{"__reduce__", pickled_name, METH_NOARGS}, {}};
    PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                           {Py_tp_descr_get, reinterpret_cast<void*>(as_method)},
                           {Py_tp_repr, reinterpret_cast<void*>(describe)},
                           {Py_tp_members, members},
                           {Py_tp_getset, accessors},
                           {Py_tp_methods, methods},
                           {}};
    const unsigned flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                           Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION;
    PyType_Spec spec{"opdialect.DirectFunction", sizeof(DirectFunction), 0, flags, slots};
    return reinterpret_cast<PyTypeObject*>(own(PyType_FromSpec(&spec)).release());
  }

  static PyObject* pickled_name(PyObject* object, PyObject*) {
    return PyObject_GetAttrString(object, "__qualname__");
  }

  static PyObject* as_method(PyObject* object, PyObject* instance, PyObject*) {
    return instance && instance != Py_None ? PyMethod_New(object, instance) : Py_NewRef(object);
  }

  static PyObject* describe(PyObject* object) {
    const char* name = reinterpret_cast<DirectFunction*>(object)->path_->stub.name;
    return PyUnicode_FromFormat("<compiled stub %s>", name);
  }

  PyObject head_;
  vectorcallfunc vectorcall_;
  PyObject* dictionary_;
  Path* path_;
  PyObject* general_;
  PyObject* names_;
  PyObject* defaults_;
};

}  // namespace opdialect

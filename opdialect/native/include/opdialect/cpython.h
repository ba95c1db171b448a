// What hosts share that talk to Python through its C API: reading a call, and making its results.
#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

#include "opdialect/prepared.h"

namespace opdialect {

// Python's error indicator is set.
struct PythonError {};

struct DecRef {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Object = std::unique_ptr<PyObject, DecRef>;

// Takes over a new reference from the C API.
inline Object own(PyObject* object) {
  if (!object) throw PythonError();
  return Object(object);
}

inline Object share(PyObject* object) { return Object(Py_NewRef(object)); }

inline Object import_from(const char* module, const char* name) {
  return own(PyObject_GetAttrString(own(PyImport_ImportModule(module)).get(), name));
}

inline Object python_text(std::string_view text) {
  return own(PyUnicode_DecodeUTF8(text.data(), text.size(), "replace"));
}

class WithoutGil {
 public:
  explicit WithoutGil(bool is_wanted) : state_(is_wanted ? PyEval_SaveThread() : nullptr) {}
  ~WithoutGil() {
    try {
      if (state_) PyEval_RestoreThread(state_);
    } catch (const abi::__forced_unwind&) {
      // Python is exiting, and ends its daemon threads. Our destructors must not run without it.
      while (true) pause();
    }
  }

 private:
  PyThreadState* const state_;
};

class WithGil {
 public:
  ~WithGil() { PyGILState_Release(state_); }

 private:
  const PyGILState_STATE state_ = PyGILState_Ensure();
};

inline void set_operator_error(const Stub& stub, const char* message) noexcept {
  try {
    const Object type = import_from("opdialect.runtime", "OperatorError");
    const Object error = own(PyObject_CallOneArg(type.get(), python_text(message).get()));
    own(PyObject_CallMethod(error.get(), "within", "s", stub.name));
    PyErr_SetObject(type.get(), error.get());
  } catch (const PythonError&) {
    // That error stands in for ours.
  }
}

// Reads the arguments that need no conversion. Any other form is left to the Python stub, which
// makes it plain or refuses it, so casts and their messages are written once.
//
// `Tensors` has `bool read(const Argument&, PyObject*, Signature&)`.
template <class Tensors>
class PlainReader {
 public:
  PlainReader(Signature& signature, Tensors& tensors) : signature_(signature), tensors_(tensors) {}

  bool read_arguments(const Stub& stub, PyObject* const* given) {
    for (const Argument& argument : stub.arguments) {
      PyObject* object = *given++;
      if (object == Py_None && argument.optional) {
        signature_.add_scalar(None);
      } else if (!(argument.depth ? read_list(argument, argument.depth, object)
                                  : read_member(argument, object))) {
        return false;
      }
    }
    return true;
  }

 private:
  [[gnu::noinline]] bool read_list(const Argument& argument, int depth, PyObject* given) {
    if (!PyTuple_CheckExact(given) && !PyList_CheckExact(given)) return false;
    const Py_ssize_t length = PySequence_Fast_GET_SIZE(given);
    signature_.start_list(length);
    for (Py_ssize_t at = 0; at < length; ++at) {
      PyObject* member = PySequence_Fast_GET_ITEM(given, at);
      const bool is_plain =
          depth > 1 ? read_list(argument, depth - 1, member) : read_member(argument, member);
      if (!is_plain) return false;
    }
    return true;
  }

  bool read_member(const Argument& argument, PyObject* given) {
    if (argument.kind.base == Base::Tensor) return tensors_.read(argument, given, signature_);
    if (argument.kind.base == Base::String) return read_text(argument, given);
    Value number;
    if (PyFloat_CheckExact(given)) {
      number = Float(PyFloat_AS_DOUBLE(given));
    } else if (PyBool_Check(given)) {
      number = Bool(given == Py_True);
    } else if (PyLong_CheckExact(given)) {
      int overflow;
      number = Int(PyLong_AsLongLongAndOverflow(given, &overflow));
      if (overflow) return false;
      if (argument.kind.base == Base::Float) number = Float(number.as_real());
    }
    signature_.add_scalar(number);
    return is_of_kind(number, argument.kind);
  }

  bool read_text(const Argument& argument, PyObject* given) {
    if (!PyUnicode_Check(given)) return false;
    Py_ssize_t length;
    const char* characters = PyUnicode_AsUTF8AndSize(given, &length);
    if (!characters) throw PythonError();
    signature_.add_text({characters, static_cast<size_t>(length)});
    return argument.kind.name != "dtype" || dtype_index(Text(characters, length));
  }

  Signature& signature_;
  Tensors& tensors_;
};

// What a stub returns: None, its one result, or a tuple. `tensor` gives the Object for a slot.
template <class MakeTensor>
Object python_results(const Frame& frame, const MakeTensor& tensor) {
  const auto result = [&](Value value) {
    if (value.is(Tag::Tensor)) return tensor(value.tensor->slot);
    if (value.is(Tag::None)) return share(Py_None);
    Object list = own(PyList_New(value.length));
    for (size_t at = 0; at < value.length; ++at) {
      PyList_SET_ITEM(list.get(), at, tensor(value.items[at].tensor->slot).release());
    }
    return list;
  };
  const Value results = frame.results();
  if (results.length <= 1) return result(results.length ? results.items[0] : None);
  Object tuple = own(PyTuple_New(results.length));
  for (size_t at = 0; at < results.length; ++at) {
    PyTuple_SET_ITEM(tuple.get(), at, result(results.items[at]).release());
  }
  return tuple;
}

// The stub of this name in the package, which lives as long as the process.
inline const Stub& stub_named(std::string_view name) {
  static const Package& package = *[] {
    auto registered = new Package;
    register_package(*registered);
    return registered;
  }();
  const auto has_name = [&](const Stub& stub) { return stub.name == name; };
  const auto found = std::find_if(package.stubs.begin(), package.stubs.end(), has_name);
  if (found != package.stubs.end()) return *found;
  PyErr_SetObject(PyExc_KeyError, python_text(name).get());
  throw PythonError();
}

}  // namespace opdialect

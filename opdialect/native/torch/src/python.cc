// The dispatcher's values as Python objects, and Python's errors on their way through C++.
#include "operators.h"

namespace opdialect {

Object python_argument(const Argument& argument, const c10::IValue& value) {
  if (value.isDouble()) return own(PyFloat_FromDouble(value.toDouble()));
  if (value.isTensor()) return python_tensor(value.toTensor());
  if (value.isNone()) return share(Py_None);
  if (value.isBool()) return share(value.toBool() ? Py_True : Py_False);
  if (value.isString()) return python_text(value.toStringRef());
  if (value.isList()) {
    const IValues members = value.toListRef();
    return python_tuple(members.size(),
                        [&](size_t at) { return python_argument(argument, members[at]); });
  }
  if (argument.kind.base == Base::String) {
    return python_text(kDtypes[dtype_index_of(value.toScalarType())].name);
  }
  if (value.isInt()) return own(PyLong_FromLongLong(value.toInt()));
  if (value.isSymInt()) return own(py::cast(value.toSymInt()).release().ptr());
  if (value.isSymFloat()) return own(py::cast(value.toSymFloat()).release().ptr());
  return own(py::cast(value.toSymBool()).release().ptr());
}

void throw_python_error() {
  python_error error;
  error.persist();
  throw std::move(error);
}

void throw_operator_error(const Stub& stub, const std::string& message) {
  const WithGil gil;
  set_operator_error(stub, message.c_str());
  throw_python_error();
}

}  // namespace opdialect

// Python objects as values, and back.
//
// Only the plain forms are read here. Any other form goes to core/conversions.py, which either
// makes it plain or refuses it, so casts and their messages are the same on every target.
#include "wheel.h"

namespace opdialect {
namespace {

Value read_text(PyObject* given, Arena& arena) {
  const std::string_view text = utf8(given);
  return arena.text(text.data(), text.size());
}

// A number that only a run of the graph will tell. It keeps its code for graph.cc.
bool read_unknown(PyObject* given, Value& value) {
  static const py::handle type = py::object(support().attr("GraphNumber")).release();
  if (Py_TYPE(given) != reinterpret_cast<PyTypeObject*>(type.ptr())) return false;
  value = {Tag::Unknown, 0, {py::handle(given).attr("code").cast<int64_t>()}};
  return true;
}

}  // namespace

py::handle support() {
  static const py::handle module = py::module_::import("opdialect.runtime.mindspore").release();
  return module;
}

void OperatorError::set_error() const {
  const py::object error = support().attr("OperatorError")(what());
  error.attr("operator") = name;
  PyErr_SetObject(py::type::handle_of(error).ptr(), error.ptr());
}

bool read_number(PyObject* given, Value& number) {
  if (PyFloat_CheckExact(given)) {
    number = Float(PyFloat_AS_DOUBLE(given));
  } else if (PyBool_Check(given)) {
    number = Bool(given == Py_True);
  } else if (PyLong_CheckExact(given)) {
    int overflow;
    number = Int(PyLong_AsLongLongAndOverflow(given, &overflow));
    return !overflow;
  } else {
    return false;
  }
  return true;
}

std::string_view utf8(PyObject* text) {
  Py_ssize_t length;
  const char* characters = PyUnicode_AsUTF8AndSize(text, &length);
  if (!characters) throw py::error_already_set();
  return {characters, static_cast<size_t>(length)};
}

const mindspore::tensor::TensorPy* held_tensor(PyObject* given) {
  using namespace mindspore::tensor;
  if (!IsPyObjectPythonTensorStrict(given) && !IsPyObjectTensorPy(given)) return nullptr;
  return &reinterpret_cast<PyType<TensorPy>*>(given)->value;
}

py::object pack(const TensorPtr& tensor, bool side_effect) {
  tensor->set_need_pipeline_sync(true);
  PyObject* packed = mindspore::tensor::PackTensor(tensor, side_effect);
  if (!packed) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(packed);
}

bool Reader::read_plain(const Argument& argument, int depth, PyObject* given, Value& value) {
  if (depth) {
    if (!PyTuple_Check(given) && !PyList_Check(given)) return false;
    const size_t length = PySequence_Fast_GET_SIZE(given);
    Value* items = arena_.values(length);
    value = List(items, length);
    for (size_t i = 0; i < length; ++i) {
      if (!read_plain(argument, depth - 1, PySequence_Fast_GET_ITEM(given, i), items[i]))
        return false;
    }
    return true;
  }
  if (argument.kind.base == Base::Tensor) {
    if (read_tensor(given, value)) return true;
    Value scalar, unknown;
    if (!read_number(given, scalar)) {
      if (!read_unknown(given, unknown)) return false;
      scalar = unknown.integer % 2 ? Float(0) : Int(0);  // Only its kind counts for promotion.
    }
    if (!takes_number(argument, scalar)) return false;
    value = arena_.tensor(List(nullptr, 0), scalar_dtype(scalar));
    value.tensor->scalar = scalar;
    value.tensor->graph_number = unknown.integer;
    return true;
  }
  if (argument.kind.base == Base::String) {
    if (!PyUnicode_Check(given)) return false;
    value = read_text(given, arena_);
    return argument.kind.name != "dtype" || type_id(value) != mindspore::kTypeUnknown;
  }
  if (!read_number(given, value)) return read_unknown(given, value);
  if (argument.kind.base == Base::Float && value.is(Tag::Int)) value = Float(value.as_real());
  return is_of_kind(value, argument.kind);
}

void Reader::read_arguments(const Frame& frame, PyObject* const* given, size_t count) {
  const Stub& stub = frame.stub;
  Value* operands = frame.operands;
  if (count != stub.arguments.size()) {
    refuse("takes " + std::to_string(stub.arguments.size()) + " arguments");
  }
  for (size_t at = 0; at < count; ++at) {
    const Argument& argument = stub.arguments[at];
    if (given[at] == Py_None && argument.optional) {
      operands[at] = None;
    } else if (argument.handler || !read_plain(argument, argument.depth, given[at], operands[at])) {
      const py::object plain = support().attr("plain_form")(
          stub.name, argument.name, py::handle(given[at]), argument.handler, argument.kind.name,
          argument.depth, to_python(argument.casts));
      if (!read_plain(argument, argument.depth, plain.ptr(), operands[at])) {
        refuse(named(argument) + " cannot be " + std::string(py::repr(plain)));
      }
    }
  }
}

Value read_constant(py::handle constant, Arena& arena) {
  Value value;
  if (constant.is_none()) return None;
  if (read_number(constant.ptr(), value)) return value;
  if (PyUnicode_Check(constant.ptr())) return read_text(constant.ptr(), arena);
  const py::tuple elements(py::reinterpret_borrow<py::object>(constant));
  Value* items = arena.values(elements.size());
  for (size_t i = 0; i < elements.size(); ++i) items[i] = read_constant(elements[i], arena);
  return List(items, elements.size());
}

py::object to_python(Value value, const std::function<py::object(const TensorValue&)>& tensor) {
  switch (value.tag) {
    case Tag::Unknown:
      return value.integer ? support().attr("GraphNumber")(value.integer) : py::none();
    case Tag::None: return py::none();
    case Tag::Bool: return py::bool_(value.integer);
    case Tag::Int: return py::int_(value.integer);
    case Tag::Float: return py::float_(value.real);
    case Tag::Text: return py::str(value.characters, value.length);
    case Tag::Tensor: return tensor(*value.tensor);
    case Tag::List: break;
  }
  py::tuple elements(value.length);
  for (size_t i = 0; i < value.length; ++i) elements[i] = to_python(value.items[i], tensor);
  return elements;
}

}  // namespace opdialect

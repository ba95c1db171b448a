// The kernel on NumPy arrays, bound with pybind11.
#include <pybind11/numpy.h>

#include "gate.h"

using Array = pybind11::array_t<float, pybind11::array::c_style>;

Array leaky_gate(const Array& x, const Array& gate, double slope) {
  const auto end = [](const Array& array) { return array.shape() + array.ndim(); };
  if (!std::equal(x.shape(), end(x), gate.shape(), end(gate))) {
    throw pybind11::value_error("'gate' must have the shape of 'x'");
  }
  Array output(std::vector<ssize_t>(x.shape(), end(x)));
  leaky_gate_loop(x.data(), gate.data(), slope, output.mutable_data(), x.size());
  return output;
}

PYBIND11_MODULE(peer_arrays, module) { module.def("leaky_gate", leaky_gate); }

#include "python/native/derivatives.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "fusewise/derivatives.hpp"

namespace fw::python {

void bind_derivatives(nanobind::module_& module) {
  nanobind::enum_<Derivative::Kind>(module, "DerivativeKind")
      .value("value_and_grad", Derivative::Kind::value_and_grad)
      .value("jvp", Derivative::Kind::jvp)
      .value("vjp", Derivative::Kind::vjp);
  nanobind::class_<Derivative>(module, "Derivative")
      .def(nanobind::init<Kernel, Derivative::Kind, std::vector<std::size_t>>())
      .def_ro("primal", &Derivative::primal, nanobind::rv_policy::copy)
      .def_ro("kind", &Derivative::kind)
      .def_ro("inputs", &Derivative::inputs);
  module.def("differentiate", differentiate);
  module.def("get_derivative", get_derivative);
}

}  // namespace fw::python

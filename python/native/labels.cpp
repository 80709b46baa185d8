#include "python/native/labels.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "fusewise/axes.hpp"
#include "fusewise/labels.hpp"
#include "python/native/arrays.hpp"

namespace fw::python {

void bind_labels(nb::module_& module) {
  nb::enum_<ArrayLibrary>(module, "ArrayLibrary")
      .value("numpy", ArrayLibrary::numpy)
      .value("pandas", ArrayLibrary::pandas)
      .value("xarray", ArrayLibrary::xarray);
  nb::class_<Labels>(module, "Labels")
      .def(nb::init<ArrayLibrary, std::vector<std::int64_t>>())
      .def_ro("library", &Labels::library)
      .def_ro("axes", &Labels::axes)
      .def_ro("inputs", &Labels::inputs)
      .def_ro("metadata_inputs", &Labels::metadata_inputs);
  nb::class_<LabelTrace>(module, "LabelTrace")
      .def_ro("results", &LabelTrace::results)
      .def_ro("matches_library", &LabelTrace::matches_library)
      .def_ro("reorders_elements", &LabelTrace::reorders_elements);
  module.def("with_labels", with_labels);
  module.def("trace_labels", [](const Kernel& kernel, const nb::list& inputs) {
    return trace_labels(kernel, Operands(kernel, get_items(inputs), nullptr).arguments());
  });

  nb::class_<AxisOrigin>(module, "AxisOrigin")
      .def_ro("name", &AxisOrigin::name)
      .def_ro("start", &AxisOrigin::start)
      .def_ro("step", &AxisOrigin::step);
  module.def("trace_axes", [](const Kernel& kernel, const nb::list& inputs,
                              const std::vector<std::vector<std::string>>& names) {
    return trace_axes(kernel, Operands(kernel, get_items(inputs), nullptr).arguments(), names);
  });
}

}  // namespace fw::python

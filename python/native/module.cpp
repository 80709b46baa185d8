#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "fusewise/kernel.hpp"
#include "fusewise/settings.hpp"
#include "python/native/arrays.hpp"
#include "python/native/caller.hpp"
#include "python/native/chunked.hpp"
#include "python/native/columns.hpp"
#include "python/native/derivatives.hpp"
#include "python/native/errors.hpp"
#include "python/native/labels.hpp"
#include "python/native/tracing/dispatcher.hpp"

namespace fw::python {
namespace {

Kernel compile_text(const nb::bytes& source, const Options& options) {
  return compile(std::string_view(source.c_str(), source.size()), options);
}

Report explain_call(const Kernel& kernel, const nb::list& inputs, nb::handle out) {
  const Operands operands(kernel, get_items(inputs), out.is_none() ? nullptr : out.ptr());
  if (!operands.is_supported()) throw Error(Error::Kind::internal, "explain was given unconverted arguments");
  return kernel.explain(operands.arguments(), operands.outputs());
}

void bind_options(nb::module_& module) {
  nb::enum_<CpuLevel>(module, "CpuLevel")
      .value("host", CpuLevel::host)
      .value("avx2", CpuLevel::avx2)
      .value("avx512", CpuLevel::avx512);
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def_rw("fuse", &Options::fuse)
      .def_rw("disable", &Options::disable)
      .def_rw("cpu", &Options::cpu)
      .def_rw("max_turns", &Options::max_turns)
      .def_rw("fast_math", &Options::fast_math)
      .def_rw("verify", &Options::verify);
}

void bind_kernels(nb::module_& module) {
  nb::class_<Report>(module, "Report")
      .def("kernels", &Report::kernels)
      .def("temporary_bytes", &Report::temporary_bytes)
      .def("rewrites", &Report::rewrites)
      .def("text", &Report::text)
      .def("ir", &Report::ir)
      .def("llvm", &Report::llvm)
      .def("assembly", &Report::assembly)
      .def("dot", &Report::dot);
  nb::enum_<ResultContainer>(module, "ResultContainer")
      .value("none", ResultContainer::none)
      .value("tuple", ResultContainer::tuple)
      .value("list", ResultContainer::list);
  nb::class_<Kernel>(module, "Compiled")
      .def("source", &Kernel::source)
      .def("result_count", &Kernel::result_count)
      .def("get_result_container", &Kernel::get_result_container)
      .def("list_updated_inputs", &Kernel::list_updated_inputs)
      .def("selection", &Kernel::selection)
      .def("options", &Kernel::options, nb::rv_policy::copy)
      .def("select", [](const Kernel& kernel,
                        const std::vector<std::size_t>& results) { return kernel.select(results); })
      .def("explain", explain_call, nb::arg("inputs"), nb::arg("out").none());
  nb::class_<Donation>(module, "Donation", "An array that a call may overwrite; see `donate`.")
      .def(nb::init<nb::object>())
      .def_ro("array", &Donation::array);
  module.attr("Caller") = make_caller_type();
  module.def("compile", compile_text);
  module.def("optional_passes",
             [] { return std::vector(optional_passes().begin(), optional_passes().end()); });
}

void bind_settings(nb::module_& module) {
  module.def("version", version);
  module.def(
      "set_threads", set_threads, nb::arg("count"),
      "Sets the maximum thread count of one call. 0 restores the default: FUSEWISE_THREADS, or else the "
      "number of CPUs that the process may run on.");
  module.def("get_threads", get_threads, "Returns the maximum thread count of one call.");
  module.def("release_caches", release_caches);
  nb::class_<CacheLimits>(module, "CacheLimits")
      .def_rw("plans", &CacheLimits::plans)
      .def_rw("kernels", &CacheLimits::kernels)
      .def_rw("pool_bytes", &CacheLimits::pool_bytes);
  module.def("cache_limits", cache_limits);
  module.def("set_cache_limits", set_cache_limits);
  nb::class_<Statistics>(module, "Statistics")
      .def_ro("plans", &Statistics::plans)
      .def_ro("kernels", &Statistics::kernels)
      .def_ro("pool_bytes", &Statistics::pool_bytes)
      .def_ro("compilations", &Statistics::compilations);
  module.def("statistics", statistics);
}

}  // namespace
}  // namespace fw::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace fw::python;
  // Kernels may outlive the interpreter, which is not a leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(
      [](const std::exception_ptr& exception, void*) { set_python_error(exception); });
  import_numpy();
  module.attr("MAX_RANK") = fw::Dims::capacity;
  bind_options(module);
  bind_kernels(module);
  bind_derivatives(module);
  bind_labels(module);
  bind_columns(module);
  bind_chunked(module);
  bind_settings(module);
  bind_tracing(module);
}

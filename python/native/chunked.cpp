#include "python/native/chunked.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "fusewise/chunked.hpp"
#include "python/native/arrays.hpp"

namespace fw::python {
namespace {

using chunked::Operand;
using chunked::Program;
using chunked::Result;
using chunked::Stage;

/// A property getter that converts a `Dims` member to a tuple, which compares equal to a NumPy shape.
template <class Owner, auto member>
nb::tuple get_dims(const Owner& owner) {
  nb::list values;
  for (const std::int64_t value : owner.*member) values.append(value);
  return nb::tuple(values);
}

template <class Owner>
std::string_view get_dtype_name(const Owner& owner) {
  return name_of(owner.dtype);
}

/// Each term of the view's index, as (array axis, view axis, step).
nb::tuple list_index_terms(const Operand& operand) {
  nb::list terms;
  for (std::size_t axis = 0; axis < operand.axis.size(); ++axis) {
    if (operand.axis[axis] >= 0) terms.append(nb::make_tuple(axis, operand.axis[axis], operand.step[axis]));
  }
  for (const chunked::IndexTerm& term : operand.extra_terms)
    terms.append(nb::make_tuple(term.array_axis, term.view_axis, term.step));
  return nb::tuple(terms);
}

Program split_formula(const Kernel& kernel, const nb::list& inputs,
                      const std::vector<std::vector<std::int64_t>>& chunked_axes) {
  const Operands operands(kernel, get_items(inputs), nullptr);
  return chunked::split(kernel, operands.arguments(),
                        std::vector<Dims>(chunked_axes.begin(), chunked_axes.end()));
}

nb::object call_single_threaded(const nb::callable& function, const nb::args& arguments) {
  nb::object result;
  chunked::on_one_thread([&] { result = function(*arguments); });
  return result;
}

}  // namespace

// These classes cannot be pickled. A Dask task carries a `ProgramSpec`, from which its worker recomputes
// them.
void bind_chunked(nb::module_& module) {
  nb::class_<Operand>(module, "Operand")
      .def_ro("array", &Operand::array)
      .def_prop_ro("dtype", &get_dtype_name<Operand>)
      .def_prop_ro("shape", &get_dims<Operand, &Operand::shape>)
      .def_prop_ro("start", &get_dims<Operand, &Operand::start>)
      .def_prop_ro("step", &get_dims<Operand, &Operand::step>)
      .def_prop_ro("axis", &get_dims<Operand, &Operand::axis>)
      .def_prop_ro("terms", &list_index_terms)
      .def_ro("table", &Operand::table);
  nb::class_<Result>(module, "Result")
      .def_prop_ro("dtype", &get_dtype_name<Result>)
      .def_prop_ro("shape", &get_dims<Result, &Result::shape>);
  nb::enum_<chunked::StageKind>(module, "StageKind")
      .value("compute", chunked::StageKind::compute)
      .value("insert", chunked::StageKind::insert)
      .value("reshape", chunked::StageKind::reshape);
  nb::class_<Stage>(module, "Stage")
      .def_ro("kind", &Stage::kind)
      .def_ro("destinations", &Stage::destinations)
      .def_prop_ro("shape", &get_dims<Stage, &Stage::shape>)
      .def_prop_ro("cut", &get_dims<Stage, &Stage::cut>)
      .def_prop_ro("across", &get_dims<Stage, &Stage::across>)
      .def_ro("operands", &Stage::operands)
      .def_ro("results", &Stage::results)
      .def_ro("partials", &Stage::partials)
      .def_ro("kernel", &Stage::kernel)
      .def_ro("combine", &Stage::combine);
  nb::class_<Program>(module, "Program")
      .def_ro("stages", &Program::stages)
      .def_ro("results", &Program::results);
  module.def("split", split_formula);
  module.def("call_single_threaded", call_single_threaded);
}

}  // namespace fw::python

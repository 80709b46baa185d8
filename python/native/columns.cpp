#include "python/native/columns.hpp"

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <vector>

#include "fusewise/arrow.hpp"
#include "fusewise/nullable.hpp"
#include "python/native/arrays.hpp"
#include "python/native/caller.hpp"

namespace fw::python {
namespace {

template <class Structure>
Structure& get_capsule_structure(nb::handle capsule, const char* name) {
  void* pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) nb::raise_python_error();
  return *static_cast<Structure*>(pointer);
}

/// Returns a capsule that owns a released `Structure`.
template <class Structure>
nb::capsule make_structure_capsule(const char* name) {
  return {new Structure{}, name, [](void* pointer) noexcept {
            const std::unique_ptr<Structure> structure(static_cast<Structure*>(pointer));
            if (structure->release != nullptr) structure->release(structure.get());
          }};
}

arrow::Column import_capsules(nb::handle source) {
  if (nb::hasattr(source.type(), "__arrow_c_array__")) {
    const nb::object capsules = source.attr("__arrow_c_array__")();
    return arrow::import_column(get_capsule_structure<ArrowSchema>(capsules[0], "arrow_schema"),
                                get_capsule_structure<ArrowArray>(capsules[1], "arrow_array"));
  }
  const nb::object capsule = source.attr("__arrow_c_stream__")();
  return arrow::import_column(get_capsule_structure<ArrowArrayStream>(capsule, "arrow_array_stream"));
}

/// The protocol allows a producer to ignore the requested schema.
nb::tuple export_capsules(const arrow::Column& column, nb::handle /*requested_schema*/) {
  const nb::capsule schema = make_structure_capsule<ArrowSchema>("arrow_schema");
  const nb::capsule array = make_structure_capsule<ArrowArray>("arrow_array");
  arrow::export_column(column, *static_cast<ArrowSchema*>(schema.data()),
                       *static_cast<ArrowArray*>(array.data()));
  return nb::make_tuple(schema, array);
}

std::vector<arrow::Operand> read_column_operands(const Kernel& kernel, const nb::list& inputs) {
  // `Operands` reads the other inputs, with False in place of each column.
  std::vector<PyObject*> objects;
  for (const nb::handle input : inputs)
    objects.push_back(nb::isinstance<arrow::Column>(input) ? Py_False : input.ptr());
  if (objects.size() != kernel.input_names().size())
    throw Error(Error::Kind::type, "a call needs one operand for each input");
  const Operands arguments(kernel, objects, nullptr);
  if (!arguments.is_supported())
    throw Error(Error::Kind::internal, "a call on columns was given unconverted arguments");
  std::vector<arrow::Operand> operands(arguments.arguments().begin(), arguments.arguments().end());
  for (std::size_t index = 0; index < operands.size(); ++index) {
    if (objects[index] != inputs[index].ptr())
      operands[index] = nb::cast<const arrow::Column&>(inputs[index]);
  }
  return operands;
}

nb::list call_columns(const Kernel& kernel, const nb::list& inputs) {
  const std::vector<arrow::Operand> operands = read_column_operands(kernel, inputs);
  std::vector<arrow::Result> results;
  run_interruptibly([&](Cancel cancel) { results = arrow::call(kernel, operands, cancel); });
  nb::list objects;
  for (arrow::Result& result : results) {
    if (arrow::Column* column = std::get_if<arrow::Column>(&result)) {
      objects.append(nb::cast(std::move(*column)));
    } else {
      const Array* array = std::get_if<Array>(&result);
      objects.append(array != nullptr ? convert_0d_to_scalar(wrap_array(*array)) : nb::none());
    }
  }
  return objects;
}

}  // namespace

void bind_columns(nb::module_& module) {
  nb::class_<arrow::Column>(module, "Column", "A column that implements Arrow's PyCapsule interface.")
      .def_prop_ro("dtype", [](const arrow::Column& column) { return name_of(column.dtype); })
      .def("__len__", &arrow::Column::get_length)
      .def("__arrow_c_array__", export_capsules, nb::arg("requested_schema") = nb::none());
  module.def("import_column", import_capsules);
  module.def("call_columns", call_columns);
  module.def("explain_columns", [](const Kernel& kernel, const nb::list& inputs) {
    return arrow::explain(kernel, read_column_operands(kernel, inputs));
  });
  module.def("with_null_masks", [](const Kernel& kernel, const std::vector<std::size_t>& nullable_inputs) {
    return with_null_masks(kernel, nullable_inputs);
  });
}

}  // namespace fw::python

#include "python/native/tracing/callees.hpp"

#include <array>
#include <unordered_map>

namespace fw::python {

namespace {

const Callee& describe_callee(PyObject* function) {
  // A program can create ufuncs without end, with `np.frompyfunc`.
  constexpr std::size_t max_callees = 8192;
  static auto& callees = *new std::unordered_map<PyObject*, Callee>;
  static const Callee& unknown = *new Callee;
  if (const auto found = callees.find(function); found != callees.end()) return found->second;
  if (callees.size() >= max_callees) return unknown;
  const nb::object description = get_tracing_attribute("describe_callee")(nb::handle(function));
  Callee callee{nb::borrow(function),
                nb::cast<Form>(description.attr("form")),
                nb::cast<Effect>(description.attr("effect")),
                nb::cast<std::uint32_t>(description.attr("literal_arguments")),
                nb::cast<bool>(description.attr("has_variable_exponent")),
                nb::cast<std::size_t>(description.attr("ufunc_input_count")),
                description.attr("related")};
  return callees.try_emplace(function, std::move(callee)).first->second;
}

}  // namespace

const Callee& find_callee(PyObject* function) {
  // A direct-mapped cache, since every operator comes here.
  static std::array<const Callee*, 256> recent{};
  const Callee*& entry = recent[combine_hash(0, to_word(function)) % recent.size()];
  if (entry == nullptr || entry->function.ptr() != function) entry = &describe_callee(function);
  return *entry;
}

PyObject* find_method_descriptor(PyTypeObject* type, PyMethodDef* definition) {
  static auto& descriptors = *new std::unordered_map<PyMethodDef*, PyObject*>;
  const auto [entry, is_new] = descriptors.try_emplace(definition, nullptr);
  if (!is_new) return entry->second;
  PyObject* descriptor = _PyType_Lookup(type, nb::str(definition->ml_name).ptr());
  if (descriptor != nullptr && Py_IS_TYPE(descriptor, &PyMethodDescr_Type) &&
      reinterpret_cast<PyMethodDescrObject*>(descriptor)->d_method == definition)
    entry->second = descriptor;
  return entry->second;
}

PyTypeObject* get_ufunc_type() {
  static PyObject* type = nb::object(nb::module_::import_("numpy").attr("ufunc")).release().ptr();
  return reinterpret_cast<PyTypeObject*>(type);
}

const Callee& find_named_callee(const char* name) { return find_callee(get_tracing_attribute(name).ptr()); }

}  // namespace fw::python

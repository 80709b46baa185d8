#include "capi/columns.hpp"

#include <array>
#include <format>

namespace fw::capi {
namespace {

constexpr auto mark_released = [](auto* structure) { structure->release = nullptr; };

void export_result(const arrow::Result& result, ArrowSchema& schema, ArrowArray& array) {
  if (const auto* column = std::get_if<arrow::Column>(&result))
    return arrow::export_column(*column, schema, array);
  const Array* values = std::get_if<Array>(&result);
  if (values == nullptr) {
    schema = {.format = "n", .name = "", .flags = ARROW_FLAG_NULLABLE, .release = mark_released};
    array = {.length = 1, .null_count = 1, .release = mark_released};
    return;
  }
  if (!values->shape.empty()) {
    throw Error(Error::Kind::unsupported,
                std::format("Arrow has no column for a result of type {} and rank {}", name_of(values->dtype),
                            values->shape.size()));
  }
  static const Kernel* const identity = new Kernel(compile("x"));
  const std::array<arrow::Operand, 1> row{
      Argument(View(values->data, values->dtype, {1}, {size_of(values->dtype)}))};
  export_result(arrow::call(*identity, row).front(), schema, array);
}

}  // namespace

arrow::Column borrow_column(const ArrowSchema& schema, const ArrowArray& array) {
  ArrowArray borrowed = array;
  if (borrowed.release != nullptr) borrowed.release = mark_released;
  arrow::Column column = arrow::import_column(schema, borrowed);
  column.chunks.front().owner = nullptr;
  return column;
}

void export_results(std::span<const arrow::Result> results, std::span<ArrowSchema> schemas,
                    std::span<ArrowArray> arrays) {
  std::size_t count = 0;
  try {
    for (; count < results.size(); ++count) export_result(results[count], schemas[count], arrays[count]);
  } catch (...) {
    for (ArrowSchema& schema : schemas.first(count)) schema.release(&schema);
    for (ArrowArray& array : arrays.first(count)) array.release(&array);
    throw;
  }
}

}  // namespace fw::capi

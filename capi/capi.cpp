#include <algorithm>
#include <array>
#include <cstdio>
#include <string>
#include <vector>

#include "capi/columns.hpp"
#include "capi/tensors.hpp"
#include "fusewise/arrow.h"
#include "fusewise/fusewise.h"
#include "fusewise/kernel.hpp"
#include "fusewise/settings.hpp"

struct fw_kernel {
  fw::Kernel kernel;
};

namespace {

using fw::Error;

fw_status convert_error_kind(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::syntax: return FW_ERROR_SYNTAX;
    case Error::Kind::type: return FW_ERROR_TYPE;
    case Error::Kind::value: return FW_ERROR_VALUE;
    case Error::Kind::index: return FW_ERROR_INDEX;
    case Error::Kind::axis: return FW_ERROR_AXIS;
    case Error::Kind::overflow: return FW_ERROR_OVERFLOW;
    case Error::Kind::limit: return FW_ERROR_LIMIT;
    case Error::Kind::unsupported: return FW_ERROR_UNSUPPORTED;
    case Error::Kind::io: return FW_ERROR_IO;
    case Error::Kind::memory: return FW_ERROR_MEMORY;
    case Error::Kind::cancelled: return FW_ERROR_CANCELLED;
    case Error::Kind::zero_division: return FW_ERROR_ZERO_DIVISION;
    case Error::Kind::internal: break;
  }
  return FW_ERROR_INTERNAL;
}

/// Has a fixed size, so that recording an error cannot itself fail.
struct LastError {
  std::array<char, 2048> message{};
  int line = 0;
  int column = 0;
};
thread_local LastError last_error;

fw_status record_error(fw_status status, const char* message, int line = 0, int column = 0) {
  std::snprintf(last_error.message.data(), last_error.message.size(), "%s", message);
  last_error.line = line;
  last_error.column = column;
  return status;
}

template <class Body>
fw_status translate_exceptions(Body body) noexcept {
  try {
    body();
    return FW_OK;
  } catch (const Error& error) {
    return record_error(convert_error_kind(error.kind()), error.what(), error.line(), error.column());
  } catch (const std::bad_alloc&) {
    return record_error(FW_ERROR_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return record_error(FW_ERROR_INTERNAL, error.what());
  } catch (...) {
    return record_error(FW_ERROR_INTERNAL, "an exception of unknown type");
  }
}

template <class T>
T* require_non_null(T* pointer, const char* name) {
  if (pointer == nullptr) throw Error(Error::Kind::value, std::string(name) + " is null");
  return pointer;
}

template <class T>
std::span<T> make_span(T* first, std::size_t count, const char* name) {
  return {count == 0 ? first : require_non_null(first, name), count};
}

void require_result_count(const fw::Kernel& kernel, std::size_t count) {
  if (count == kernel.result_count()) return;
  throw Error(Error::Kind::type, "the result count is " + std::to_string(count) + ", and the formula has " +
                                     std::to_string(kernel.result_count()));
}

fw::CpuLevel convert_cpu_level(fw_cpu cpu) {
  switch (cpu) {
    case FW_CPU_HOST: return fw::CpuLevel::host;
    case FW_CPU_AVX2: return fw::CpuLevel::avx2;
    case FW_CPU_AVX512: return fw::CpuLevel::avx512;
  }
  throw Error(Error::Kind::value, "options->cpu is not a valid fw_cpu");
}

fw::Options convert_options(const fw_options* c_options) {
  fw::Options options;
  if (c_options == nullptr) return options;
  options.fuse = c_options->unfused == 0;
  options.fast_math = c_options->fast_math != 0;
  options.cpu = convert_cpu_level(c_options->cpu);
  if (c_options->max_turns != 0) options.max_turns = c_options->max_turns;
  return options;
}

fw::Argument convert_argument(const fw_argument& argument) {
  switch (argument.kind) {
    case FW_TENSOR: return fw::capi::make_view(*require_non_null(argument.tensor, "an argument's tensor"));
    case FW_VERSIONED_TENSOR:
      return fw::capi::make_view(reinterpret_cast<const DLManagedTensorVersioned*>(
          require_non_null(argument.tensor, "an argument's tensor")));
    case FW_FLOAT: return argument.real;
    case FW_INTEGER: return argument.integer;
    case FW_BOOL: return argument.integer != 0;
  }
  throw Error(Error::Kind::value, "an argument's kind is not a valid fw_argument_kind");
}

std::vector<fw::Argument> convert_arguments(const fw_argument* arguments, std::size_t count) {
  std::vector<fw::Argument> converted;
  converted.reserve(count);
  for (const fw_argument& argument : make_span(arguments, count, "arguments"))
    converted.push_back(convert_argument(argument));
  return converted;
}

fw::Cancel convert_cancel(const fw_cancel* cancel) {
  if (cancel == nullptr || cancel->requested == nullptr) return {};
  const auto requested = [](void* context) {
    const auto* callback = static_cast<const fw_cancel*>(context);
    return callback->requested(callback->context) != 0;
  };
  return {requested, const_cast<fw_cancel*>(cancel)};
}

fw::View convert_output(const DLTensor& output) { return fw::capi::make_view(output); }

fw::View convert_output(const DLManagedTensorVersioned* output) {
  return fw::capi::make_view(require_non_null(output, "an output"));
}

template <class Output>
fw_status run_kernel(const fw_kernel* kernel, const fw_argument* arguments, std::size_t argument_count,
                     const Output* outputs, std::size_t output_count, const fw_cancel* cancel) {
  return translate_exceptions([&] {
    require_result_count(require_non_null(kernel, "kernel")->kernel, output_count);
    std::vector<fw::View> views;
    views.reserve(output_count);
    for (const Output& output : make_span(outputs, output_count, "outputs"))
      views.push_back(convert_output(output));
    kernel->kernel.run(convert_arguments(arguments, argument_count), views, convert_cancel(cancel));
  });
}

}  // namespace

const char* fw_error_message() { return last_error.message.data(); }
int fw_error_line() { return last_error.line; }
int fw_error_column() { return last_error.column; }

fw_status fw_compile(const char* source, const fw_options* options, fw_kernel** kernel) {
  return translate_exceptions([&] {
    *require_non_null(kernel, "kernel") = nullptr;
    *kernel = new fw_kernel{fw::compile(require_non_null(source, "source"), convert_options(options))};
  });
}

void fw_kernel_free(fw_kernel* kernel) { delete kernel; }

size_t fw_input_count(const fw_kernel* kernel) {
  return kernel != nullptr ? kernel->kernel.input_names().size() : 0;
}

const char* fw_input_name(const fw_kernel* kernel, size_t index) {
  return index < fw_input_count(kernel) ? kernel->kernel.input_names()[index].c_str() : nullptr;
}

size_t fw_result_count(const fw_kernel* kernel) {
  return kernel != nullptr ? kernel->kernel.result_count() : 0;
}

fw_argument fw_tensor(const DLTensor* tensor) { return {FW_TENSOR, tensor, 0, 0}; }
fw_argument fw_versioned_tensor(const DLManagedTensorVersioned* tensor) {
  return {FW_VERSIONED_TENSOR, reinterpret_cast<const DLTensor*>(tensor), 0, 0};
}
fw_argument fw_float(double number) { return {FW_FLOAT, nullptr, number, 0}; }
fw_argument fw_integer(int64_t number) { return {FW_INTEGER, nullptr, 0, number}; }
fw_argument fw_bool(int value) { return {FW_BOOL, nullptr, 0, value}; }

fw_status fw_call(const fw_kernel* kernel, const fw_argument* arguments, size_t argument_count,
                  DLManagedTensor** results, size_t result_count, const fw_cancel* cancel) {
  return translate_exceptions([&] {
    std::ranges::fill(make_span(results, result_count, "results"), nullptr);
    require_result_count(require_non_null(kernel, "kernel")->kernel, result_count);
    std::vector<fw::capi::OwnedTensor> tensors;
    for (const fw::Array& array :
         kernel->kernel.call(convert_arguments(arguments, argument_count), convert_cancel(cancel))) {
      tensors.push_back(fw::capi::export_tensor(array));
    }
    for (std::size_t index = 0; index < result_count; ++index) results[index] = tensors[index].release();
  });
}

fw_status fw_call_arrow(const fw_kernel* kernel, const fw_arrow_argument* arguments, size_t argument_count,
                        ArrowSchema* schemas, ArrowArray* arrays, size_t result_count,
                        const fw_cancel* cancel) {
  return translate_exceptions([&] {
    std::ranges::fill(make_span(schemas, result_count, "schemas"), ArrowSchema{});
    std::ranges::fill(make_span(arrays, result_count, "arrays"), ArrowArray{});
    require_result_count(require_non_null(kernel, "kernel")->kernel, result_count);
    std::vector<fw::arrow::Operand> operands;
    for (const auto& [schema, array, other] : make_span(arguments, argument_count, "arguments")) {
      if (array == nullptr) {
        operands.emplace_back(convert_argument(other));
      } else {
        operands.emplace_back(
            fw::capi::borrow_column(*require_non_null(schema, "a column's schema"), *array));
      }
    }
    fw::capi::export_results(fw::arrow::call(kernel->kernel, operands, convert_cancel(cancel)),
                             {schemas, result_count}, {arrays, result_count});
  });
}

fw_status fw_run(const fw_kernel* kernel, const fw_argument* arguments, size_t argument_count,
                 const DLTensor* outputs, size_t output_count, const fw_cancel* cancel) {
  return run_kernel(kernel, arguments, argument_count, outputs, output_count, cancel);
}

fw_status fw_run_versioned(const fw_kernel* kernel, const fw_argument* arguments, size_t argument_count,
                           DLManagedTensorVersioned* const* outputs, size_t output_count,
                           const fw_cancel* cancel) {
  return run_kernel(kernel, arguments, argument_count, outputs, output_count, cancel);
}

const char* fw_version() { return FUSEWISE_VERSION; }

fw_status fw_set_threads(int count) {
  return translate_exceptions([&] { fw::set_threads(count); });
}

int fw_get_threads() {
  int count = 0;
  translate_exceptions([&] { count = fw::get_threads(); });
  return count;
}

fw_status fw_set_cache_limits(int64_t plans, int64_t kernels, int64_t pool_bytes) {
  return translate_exceptions([&] { fw::set_cache_limits({plans, kernels, pool_bytes}); });
}

fw_status fw_release_caches() { return translate_exceptions(fw::release_caches); }

#include <fusewise/fusewise.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef DLPACK_MAJOR_VERSION
/* The definitions of DLPack 1, as a producer with that header has them. */
#define DLPACK_FLAG_BITMASK_READ_ONLY 1UL
#define DLPACK_FLAG_BITMASK_IS_COPIED 2UL
struct DLManagedTensorVersioned {
  struct {
    uint32_t major;
    uint32_t minor;
  } version;
  void* manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned* self);
  uint64_t flags;
  DLTensor dl_tensor;
};
#endif
typedef struct DLManagedTensorVersioned VersionedTensor;

static void check_condition(int is_true, const char* condition, int line) {
  if (is_true) return;
  fprintf(stderr, "line %d: check failed: %s; the last error was: %s\n", line, condition, fw_error_message());
  exit(1);
}
#define CHECK(condition) check_condition(condition, #condition, __LINE__)

static DLTensor make_float64_tensor(double* data, int rank, int64_t* shape) {
  const DLTensor tensor = {data, {kDLCPU, 0}, rank, {kDLFloat, 64, 1}, shape, NULL, 0};
  return tensor;
}

static fw_kernel* compile_kernel(const char* source) {
  fw_kernel* kernel = NULL;
  CHECK(fw_compile(source, NULL, &kernel) == FW_OK);
  return kernel;
}

static void test_results_outlive_kernel(void) {
  fw_kernel* kernel = compile_kernel("return x * k + n, (x > 2) & flag");
  CHECK(fw_input_count(kernel) == 4 && fw_result_count(kernel) == 2);
  CHECK(strcmp(fw_input_name(kernel, 1), "k") == 0 && fw_input_name(kernel, 4) == NULL);

  /* The transpose of the last six elements. */
  double data[] = {-1, 0, 1, 2, 3, 4, 5};
  int64_t shape[] = {3, 2};
  int64_t strides[] = {1, 3};
  DLTensor x = make_float64_tensor(data, 2, shape);
  x.strides = strides;
  x.byte_offset = sizeof(double);
  const fw_argument arguments[] = {fw_tensor(&x), fw_float(0.5), fw_integer(10), fw_bool(1)};
  DLManagedTensor* results[2];
  CHECK(fw_call(kernel, arguments, 4, results, 2, NULL) == FW_OK);
  fw_kernel_free(kernel);

  const DLTensor y = results[0]->dl_tensor;
  CHECK(y.ndim == 2 && y.shape[0] == 3 && y.shape[1] == 2 && y.dtype.code == kDLFloat && y.dtype.bits == 64);
  CHECK(((double*)y.data)[2 * y.strides[0] + y.strides[1]] == 12.5 &&
        ((double*)y.data)[y.strides[1]] == 11.5);
  const DLTensor mask = results[1]->dl_tensor;
  CHECK(mask.dtype.code == FW_DLPACK_BOOL && mask.dtype.bits == 8);
  CHECK(((char*)mask.data)[0] == 0 && ((char*)mask.data)[mask.strides[1]] == 1);
  results[0]->deleter(results[0]);
  results[1]->deleter(results[1]);
}

static void test_in_place_run(void) {
  fw_kernel* kernel = compile_kernel("x * x");
  double data[] = {1, 2, 3};
  int64_t shape[] = {3};
  const DLTensor x = make_float64_tensor(data, 1, shape);
  const fw_argument argument = fw_tensor(&x);
  CHECK(fw_run(kernel, &argument, 1, &x, 1, NULL) == FW_OK);
  CHECK(data[0] == 1 && data[1] == 4 && data[2] == 9);
  CHECK(fw_run(kernel, &argument, 1, NULL, 0, NULL) == FW_ERROR_TYPE);
  fw_kernel_free(kernel);
}

static void test_fast_math_rounds_once(void) {
  const fw_options options = {.fast_math = 1};
  fw_kernel* kernel = NULL;
  CHECK(fw_compile("x * 10 - 1", &options, &kernel) == FW_OK);
  double data[] = {0.1};
  int64_t shape[] = {1};
  const DLTensor x = make_float64_tensor(data, 1, shape);
  const fw_argument argument = fw_tensor(&x);
  CHECK(fw_run(kernel, &argument, 1, &x, 1, NULL) == FW_OK && data[0] == 0x1p-54);
  fw_kernel_free(kernel);
}

static void test_errors_report_code_message_and_location(void) {
  fw_kernel* kernel = NULL;
  CHECK(fw_compile("y = 1\nreturn y +* 2", NULL, &kernel) == FW_ERROR_SYNTAX && kernel == NULL);
  CHECK(strchr(fw_error_message(), '^') != NULL && fw_error_line() == 2 && fw_error_column() == 11);
  CHECK(fw_compile(NULL, NULL, &kernel) == FW_ERROR_VALUE && fw_error_line() == 0);

  const fw_options options = {.max_turns = 5};
  CHECK(fw_compile("y = x\nwhile y < 100:\n    y = y + 1\nreturn y", &options, &kernel) == FW_OK);
  const fw_argument zero = fw_integer(0);
  DLManagedTensor* result = NULL;
  CHECK(fw_call(kernel, &zero, 1, &result, 1, NULL) == FW_ERROR_VALUE && result == NULL);
  CHECK(fw_call(kernel, NULL, 0, &result, 1, NULL) == FW_ERROR_TYPE);
  CHECK(fw_call(NULL, &zero, 1, &result, 1, NULL) == FW_ERROR_VALUE);
  fw_kernel_free(kernel);
}

static void test_invalid_tensors_are_rejected(void) {
  fw_kernel* kernel = compile_kernel("x + 1");
  double data[] = {1};
  int64_t valid_shape[] = {1};
  int64_t negative_shape[] = {-1};
  DLTensor tensors[] = {make_float64_tensor(data, 1, valid_shape), make_float64_tensor(data, 1, valid_shape),
                        make_float64_tensor(data, 1, negative_shape),
                        make_float64_tensor(NULL, 1, valid_shape), make_float64_tensor(data, 1, NULL)};
  tensors[0].device.device_type = kDLCUDA;
  tensors[1].dtype.code = kDLOpaqueHandle;
  for (int index = 0; index < 5; ++index) {
    const fw_argument argument = fw_tensor(&tensors[index]);
    DLManagedTensor* result = NULL;
    CHECK(fw_call(kernel, &argument, 1, &result, 1, NULL) ==
          (index < 2 ? FW_ERROR_UNSUPPORTED : FW_ERROR_VALUE));
  }
  fw_kernel_free(kernel);
}

static int deleter_call_count = 0;

static void count_deleter_call(VersionedTensor* tensor) { deleter_call_count += tensor != NULL; }

static VersionedTensor make_versioned_tensor(double* data, int64_t* shape, uint64_t flags) {
  const VersionedTensor tensor = {
      {1, 99}, NULL, count_deleter_call, flags, make_float64_tensor(data, 1, shape)};
  return tensor;
}

static void test_versioned_arguments_and_outputs(void) {
  fw_kernel* kernel = compile_kernel("x * x");
  double input_data[] = {2, 3};
  double output_data[] = {0, 0};
  int64_t shape[] = {2};
  const VersionedTensor input = make_versioned_tensor(input_data, shape, DLPACK_FLAG_BITMASK_READ_ONLY);
  VersionedTensor output = make_versioned_tensor(output_data, shape, DLPACK_FLAG_BITMASK_IS_COPIED);
  VersionedTensor* outputs[] = {&output};
  const fw_argument argument = fw_versioned_tensor(&input);
  CHECK(fw_run_versioned(kernel, &argument, 1, outputs, 1, NULL) == FW_OK);
  CHECK(output_data[0] == 4 && output_data[1] == 9);

  DLManagedTensor* result = NULL;
  CHECK(fw_call(kernel, &argument, 1, &result, 1, NULL) == FW_OK);
  CHECK(((double*)result->dl_tensor.data)[1] == 9 && deleter_call_count == 0);
  result->deleter(result);
  fw_kernel_free(kernel);
}

static void test_invalid_versioned_tensors_are_rejected(void) {
  fw_kernel* kernel = compile_kernel("return x + 1, x + 2");
  double data[] = {1, 10, 20};
  int64_t shape[] = {1};
  VersionedTensor input = make_versioned_tensor(&data[0], shape, 0);
  VersionedTensor first = make_versioned_tensor(&data[1], shape, 0);
  VersionedTensor second = make_versioned_tensor(&data[2], shape, 0);
  VersionedTensor* outputs[] = {&first, &second};
  const fw_argument argument = fw_versioned_tensor(&input);
  /* The flag must also be checked when the plan of this call is reused. */
  CHECK(fw_run_versioned(kernel, &argument, 1, outputs, 2, NULL) == FW_OK && data[1] == 2 && data[2] == 3);
  data[0] = 100;

  second.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  CHECK(fw_run_versioned(kernel, &argument, 1, outputs, 2, NULL) == FW_ERROR_VALUE);
  CHECK(strstr(fw_error_message(), "output 1 is read-only") != NULL);
  second.flags = 0;
  second.version.major = 2;
  CHECK(fw_run_versioned(kernel, &argument, 1, outputs, 2, NULL) == FW_ERROR_UNSUPPORTED);
  CHECK(strstr(fw_error_message(), "major version 2") != NULL);
  second.version.major = 1;
  input.version.major = 0;
  CHECK(fw_run_versioned(kernel, &argument, 1, outputs, 2, NULL) == FW_ERROR_UNSUPPORTED);
  input.version.major = 1;

  const fw_argument null_argument = fw_versioned_tensor(NULL);
  CHECK(fw_run_versioned(kernel, &null_argument, 1, outputs, 2, NULL) == FW_ERROR_VALUE);
  outputs[1] = NULL;
  CHECK(fw_run_versioned(kernel, &argument, 1, outputs, 2, NULL) == FW_ERROR_VALUE);
  CHECK(data[1] == 2 && data[2] == 3 && deleter_call_count == 0);
  fw_kernel_free(kernel);
}

static int cancel_on_second_poll(void* poll_count) { return ++*(int*)poll_count >= 2; }

static void test_long_call_is_cancelled(void) {
  fw_kernel* kernel = compile_kernel("sum(sin(arange(10000000000)))");
  int poll_count = 0;
  const fw_cancel cancel = {cancel_on_second_poll, &poll_count};
  DLManagedTensor* result = NULL;
  CHECK(fw_call(kernel, NULL, 0, &result, 1, &cancel) == FW_ERROR_CANCELLED && result == NULL &&
        poll_count >= 2);
  fw_kernel_free(kernel);
}

static void test_settings(void) {
  CHECK(strchr(fw_version(), '.') != NULL);
  CHECK(fw_set_threads(1) == FW_OK && fw_get_threads() == 1 && fw_set_threads(-1) == FW_ERROR_VALUE);
  CHECK(fw_set_cache_limits(8, 8, 0) == FW_OK && fw_set_cache_limits(-1, 8, 0) == FW_ERROR_VALUE);
  CHECK(fw_release_caches() == FW_OK);
}

int main(void) {
  test_results_outlive_kernel();
  test_in_place_run();
  test_fast_math_rounds_once();
  test_errors_report_code_message_and_location();
  test_invalid_tensors_are_rejected();
  test_versioned_arguments_and_outputs();
  test_invalid_versioned_tensors_are_rejected();
  test_long_call_is_cancelled();
  test_settings();
  return 0;
}

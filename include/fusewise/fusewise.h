/* The C interface of fusewise. Any number of threads may use it at once, and may share a kernel. */
#ifndef FUSEWISE_FUSEWISE_H
#define FUSEWISE_FUSEWISE_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#define FW_API __attribute__((visibility("default")))

/* DLPack's type code for bool (kDLBool), which its headers lack before version 0.8. Its bit width is 8. */
#define FW_DLPACK_BOOL 6

#ifdef __cplusplus
extern "C" {
#endif

/* Defined by DLPack's header from version 1.0. With an older header it is an incomplete type, and a pointer
 * from another library can still be passed on. */
struct DLManagedTensorVersioned;

typedef enum fw_status {
  FW_OK = 0,
  FW_ERROR_SYNTAX, /* The text is not a formula of the language. */
  FW_ERROR_TYPE,   /* An operation does not support these dtypes, or the arguments do not match the inputs. */
  FW_ERROR_VALUE,  /* Shapes that do not broadcast, a loop that exceeds `max_turns`, a null pointer. */
  FW_ERROR_INDEX,  /* An index out of range. */
  FW_ERROR_AXIS,   /* An axis that the array does not have. */
  FW_ERROR_OVERFLOW,    /* A weak scalar that is out of range for the dtype it is converted to. */
  FW_ERROR_LIMIT,       /* Input that exceeds a documented limit. */
  FW_ERROR_UNSUPPORTED, /* A CPU, a device or a dtype that fusewise does not support. */
  FW_ERROR_IO,
  FW_ERROR_MEMORY,
  FW_ERROR_CANCELLED,
  FW_ERROR_INTERNAL,     /* A bug in fusewise. */
  FW_ERROR_ZERO_DIVISION /* A division of weak scalars by zero. */
} fw_status;

/* The calling thread's last error. The text stays valid until that thread's next error. */
FW_API const char* fw_error_message(void);
/* Its 1-based source location in the formula, or 0 if it has none. */
FW_API int fw_error_line(void);
FW_API int fw_error_column(void);

typedef enum fw_cpu { FW_CPU_HOST = 0, FW_CPU_AVX2, FW_CPU_AVX512 } fw_cpu;

/* All zeros give the defaults. */
typedef struct fw_options {
  int64_t max_turns; /* The iteration limit of one loop for one element; 0 means 1,000,000. */
  fw_cpu cpu;
  int unfused;   /* If nonzero, every operation is compiled as a separate loop. */
  int fast_math; /* If nonzero, allows fused multiply-add and multiplication by reciprocals. */
} fw_options;

typedef struct fw_kernel fw_kernel;

/* Parses a formula. `options` may be null. On failure, `*kernel` is null. */
FW_API fw_status fw_compile(const char* source, const fw_options* options, fw_kernel** kernel);
/* Null is allowed. Results outlive their kernel. */
FW_API void fw_kernel_free(fw_kernel* kernel);

FW_API size_t fw_input_count(const fw_kernel* kernel);
/* Valid as long as the kernel; null if `index` is out of range. */
FW_API const char* fw_input_name(const fw_kernel* kernel, size_t index);
FW_API size_t fw_result_count(const fw_kernel* kernel);

typedef enum fw_argument_kind {
  FW_TENSOR = 0,
  FW_FLOAT,
  FW_INTEGER,
  FW_BOOL,
  FW_VERSIONED_TENSOR
} fw_argument_kind;

/* A tensor on the CPU, which is not copied, or a number, which is a weak scalar as in NumPy 2. */
typedef struct fw_argument {
  fw_argument_kind kind;
  const DLTensor* tensor; /* Opaque for FW_VERSIONED_TENSOR, which only fw_versioned_tensor creates. */
  double real;
  int64_t integer; /* Also for FW_BOOL. */
} fw_argument;

FW_API fw_argument fw_tensor(const DLTensor* tensor);
/* The caller keeps ownership: fusewise never calls `deleter`. A call fails with FW_ERROR_UNSUPPORTED unless
 * `version.major` is 1. */
FW_API fw_argument fw_versioned_tensor(const struct DLManagedTensorVersioned* tensor);
FW_API fw_argument fw_float(double number);
FW_API fw_argument fw_integer(int64_t number);
FW_API fw_argument fw_bool(int value);

/* Polled periodically during a long call, on the calling thread. A nonzero result cancels the call with
 * FW_ERROR_CANCELLED, unless it has begun to overwrite an input. */
typedef struct fw_cancel {
  int (*requested)(void* context);
  void* context;
} fw_cancel;

/* Computes the results into new tensors, each to be freed by its `deleter`. On failure all are null.
 * `cancel` may be null. */
FW_API fw_status fw_call(const fw_kernel* kernel, const fw_argument* arguments, size_t argument_count,
                         DLManagedTensor** results, size_t result_count, const fw_cancel* cancel);

/* Computes the results into `outputs`, which may overlap the arguments in any way. */
FW_API fw_status fw_run(const fw_kernel* kernel, const fw_argument* arguments, size_t argument_count,
                        const DLTensor* outputs, size_t output_count, const fw_cancel* cancel);

/* Like fw_run, with `outputs` under the rules of fw_versioned_tensor. If one has DLPack's read-only flag, the
 * call fails with FW_ERROR_VALUE and writes to none. */
FW_API fw_status fw_run_versioned(const fw_kernel* kernel, const fw_argument* arguments,
                                  size_t argument_count, struct DLManagedTensorVersioned* const* outputs,
                                  size_t output_count, const fw_cancel* cancel);

FW_API const char* fw_version(void);

/* The maximum thread count of one call; 0 restores the default. */
FW_API fw_status fw_set_threads(int count);
/* 0 on failure. */
FW_API int fw_get_threads(void);

/* Limits the plan cache, the cache of compiled loop nests and the memory pool. */
FW_API fw_status fw_set_cache_limits(int64_t plans, int64_t kernels, int64_t pool_bytes);
FW_API fw_status fw_release_caches(void);

#ifdef __cplusplus
}
#endif

#endif

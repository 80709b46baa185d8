/* Calls on Arrow columns, which may have nulls, from C. */
#ifndef FUSEWISE_ARROW_H
#define FUSEWISE_ARROW_H

#include "fusewise/arrow_abi.h"
#include "fusewise/fusewise.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A column, which stays the caller's to release; or, if `array` is null, `other`. */
typedef struct fw_arrow_argument {
  const struct ArrowSchema* schema;
  const struct ArrowArray* array;
  fw_argument other;
} fw_arrow_argument;

/* Computes each result into an element of `schemas` and of `arrays`, which the caller releases. A scalar is a
 * column of one row, whose type is Arrow's null type if it is null. A result with several axes is an error.
 * On failure all are released. `cancel` may be null. */
FW_API fw_status fw_call_arrow(const fw_kernel* kernel, const fw_arrow_argument* arguments,
                               size_t argument_count, struct ArrowSchema* schemas, struct ArrowArray* arrays,
                               size_t result_count, const fw_cancel* cancel);

#ifdef __cplusplus
}
#endif

#endif

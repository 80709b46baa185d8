#pragma once

// NumPy's C API, with one function table for the module. The source file that imports the table defines
// FUSEWISE_DEFINE_NUMPY_API first.
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL fusewise_numpy_api
#ifndef FUSEWISE_DEFINE_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

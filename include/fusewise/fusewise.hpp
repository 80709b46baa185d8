#pragma once

// IWYU pragma: begin_exports
#include "fusewise/array.hpp"
#include "fusewise/derivatives.hpp"
#include "fusewise/error.hpp"
#include "fusewise/expr.hpp"
#include "fusewise/kernel.hpp"
#include "fusewise/labels.hpp"
#include "fusewise/settings.hpp"
#include "fusewise/types.hpp"
// IWYU pragma: end_exports

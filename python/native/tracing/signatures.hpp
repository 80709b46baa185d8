#pragma once

#include "python/native/tracing/objects.hpp"

// The keys by which a `jit` function caches how its calls run. A key never depends on an earlier call.
namespace fw::python {

/// Covers types, options, and the magnitudes of extents and integers.
std::uint64_t hash_signature(CallArguments arguments);

/// Covers types, dtypes and ranks.
std::uint64_t hash_types(std::uint64_t seed, Objects values);

/// Covers shapes and the values of integers.
std::uint64_t hash_extents(std::uint64_t seed, Objects values);

/// Extends `signature` with what else can decide the sizes of a call's arrays: the exact shapes, the
/// magnitudes of floats, and the contents of containers and of `variables`, which is a list of pairs of a
/// dictionary and a key.
std::uint64_t hash_size_sources(std::uint64_t signature, CallArguments arguments, PyObject* variables);

}  // namespace fw::python

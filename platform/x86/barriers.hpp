#pragma once

#include <xmmintrin.h>

namespace fw::platform {

/// Orders this thread's earlier non-temporal stores before its later stores.
inline void fence_nontemporal_stores() { _mm_sfence(); }

/// For the body of a spin-wait loop.
inline void pause_spin_loop() { _mm_pause(); }

}  // namespace fw::platform

#pragma once

#include <fpu_control.h>
#include <xmmintrin.h>

namespace fw::platform {

/// In its scope, the thread rounds to nearest, keeps subnormals and traps nothing, whatever the caller set.
/// The x87 unit counts too, as libm uses it.
class DefaultFloatMode {
 public:
  DefaultFloatMode() : sse_(_mm_getcsr()) {
    _FPU_GETCW(x87_);
    if (has_custom_mode()) set_control_words(default_sse, _FPU_DEFAULT);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() {
    if (has_custom_mode()) set_control_words(sse_, x87_);
  }

 private:
  static constexpr unsigned default_sse = 0x1f80;
  static constexpr unsigned status_flags = 0x3f;

  [[nodiscard]] bool has_custom_mode() const {
    return (sse_ & ~status_flags) != default_sse || x87_ != _FPU_DEFAULT;
  }

  static void set_control_words(unsigned sse, fpu_control_t x87) {
    _mm_setcsr(sse);
    asm volatile("fnclex");  // a pending x87 exception would trap as soon as it is unmasked
    _FPU_SETCW(x87);
  }

  unsigned sse_;
  fpu_control_t x87_ = 0;
};

}  // namespace fw::platform

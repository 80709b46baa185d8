#pragma once

#include <mpfr.h>

#include <type_traits>

namespace fw::oracle {

class MpfrNumber {
 public:
  explicit MpfrNumber(long double value = 0, mpfr_prec_t precision = 128) {
    mpfr_init2(&number_, precision);
    mpfr_set_ld(&number_, value, MPFR_RNDN);
  }
  MpfrNumber(const MpfrNumber&) = delete;
  MpfrNumber& operator=(const MpfrNumber&) = delete;
  ~MpfrNumber() { mpfr_clear(&number_); }

  mpfr_ptr get() { return &number_; }

 private:
  std::remove_pointer_t<mpfr_ptr> number_{};
};

}  // namespace fw::oracle

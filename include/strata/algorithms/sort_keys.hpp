// Maps real numbers to unsigned integers that have the same order, with NaN last.
#pragma once

#include "../operands/operand.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Maps numbers T to their keys and back, without changing any bit of a number.
template <class T>
struct sort_keys {
  static_assert(number<T> && !complex_number<T> && sizeof(T) <= 8,
                "Only real numbers of up to 8 bytes can be sorted: for others, use st::seq::sort.");
  using key = unsigned_t<lesser<int>(sizeof(T), 8)>;
  static constexpr key sign = key{1} << (8 * sizeof(key) - 1);

  STRATA_HD static key of(const T& x) { return static_cast<key>(ordered_bits(x) - lowest()); }

  /// The greatest key of a number. Those above it are NaN.
  STRATA_HD static key highest() {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<key>(~0UL);
    } else {
      return of(static_cast<T>(__builtin_huge_valf()));
    }
  }

  STRATA_HD static T value(key k) {
    auto bits = static_cast<key>(k + lowest());
    bits ^= flipped_by((bits & sign) == 0);
    cell<T> x;
    memcpy_fixed<sizeof bits>(&x.value, &bits);
    return x.value;
  }

 private:
  /// The bits to flip so that numbers of this sign compare as unsigned integers do.
  STRATA_HD static key flipped_by(bool negative) {
    if constexpr (std::is_integral_v<T>) {
      return std::is_signed_v<T> ? sign : 0;
    } else {
      return negative ? static_cast<key>(~0UL) : sign;
    }
  }
  STRATA_HD static key ordered_bits(const T& x) {
    key bits;
    memcpy_fixed<sizeof bits>(&bits, &x);
    return bits ^ flipped_by((bits & sign) != 0);
  }
  /// Keys start at minus infinity, so that the NaNs below it wrap around to the end.
  STRATA_HD static key lowest() {
    if constexpr (std::is_integral_v<T>) {
      return 0;
    } else {
      return ordered_bits(static_cast<T>(-__builtin_huge_valf()));
    }
  }
};

}  // namespace strata::inline STRATA_ABI::detail

// `atomic_add`, `atomic_min` and `atomic_max`, which functions can call on the CPU and the GPU.
#pragma once

#include <type_traits>

#include "real.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

#ifdef __CUDA_ARCH__

/// Atomically sets `target` to `change(target)`, and returns the old value. For a target of 1 or 2
/// bytes, the compare-and-swap covers the 4-byte word that holds it.
template <class T, class Change>
__device__ T atomic_update(T& target, const Change& change) {
  using word = std::conditional_t<sizeof(T) == 8, unsigned long long, unsigned>;
  const auto offset = reinterpret_cast<unsigned long>(&target) % sizeof(word);
  auto* const address = reinterpret_cast<word*>(reinterpret_cast<char*>(&target) - offset);
  const auto shift = sizeof(T) < 4 ? offset * 8 : 0;
  const word mask = ~word{0} >> (sizeof(word) - sizeof(T)) * 8 << shift;
  for (word seen = *static_cast<volatile word*>(address);;) {
    word bits = seen >> shift;
    T old;
    memcpy(&old, &bits, sizeof(T));
    const T next = change(old);
    memcpy(&bits, &next, sizeof(T));
    const word wanted = (seen & ~mask) | (bits << shift & mask);
    if (wanted == seen) return old;
    const word found = atomicCAS(address, seen, wanted);
    if (found == seen) return old;
    seen = found;
  }
}

/// The type that CUDA's own integer atomics take for T.
template <class T>
using atomic_word =
    std::conditional_t<sizeof(T) == 4, std::conditional_t<std::is_signed_v<T>, int, unsigned>,
                       std::conditional_t<std::is_signed_v<T>, long long, unsigned long long>>;

#else

template <class T, class Change>
T atomic_update(T& target, const Change& change) {
  T old;
  __atomic_load(&target, &old, __ATOMIC_RELAXED);
  for (;;) {
    T next = change(old);
    if (__builtin_memcmp(&next, &old, sizeof(T)) == 0 ||  // NOLINT: the bits are what is swapped
        __atomic_compare_exchange(&target, &old, &next, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
      return old;
    }
  }
}

#endif

template <class T>
STRATA_HD constexpr void check_atomic() {
  static_assert(
      !std::is_const_v<T> && sizeof(T) <= 8 && sizeof(T) == alignof(T),
      "An atomic's target must be a number of at most 8 bytes, and not const or complex.");
}

}  // namespace detail

// Each of these updates `target` with relaxed memory order, and returns its old value. The target
// must be an element of a captured view, never a function's parameter. If the target or the value
// is NaN, the target becomes NaN.

template <class T>
STRATA_HD T atomic_add(T& target, std::type_identity_t<T> value) {
  detail::check_atomic<T>();
  constexpr bool is_integer = std::is_integral_v<T> && !std::is_same_v<T, bool>;
#ifdef __CUDA_ARCH__
  if constexpr (std::is_floating_point_v<T>) {
    return atomicAdd(&target, value);
  } else if constexpr (is_integer && sizeof(T) >= 4) {
    using word = detail::atomic_word<std::make_unsigned_t<T>>;
    return static_cast<T>(atomicAdd(reinterpret_cast<word*>(&target), static_cast<word>(value)));
#else
  if constexpr (is_integer) {
    return __atomic_fetch_add(&target, value, __ATOMIC_RELAXED);
#endif
  } else {
    return detail::atomic_update(target, [=](T old) { return static_cast<T>(old + value); });
  }
}

template <class T>
STRATA_HD T atomic_min(T& target, std::type_identity_t<T> value) {
  detail::check_atomic<T>();
#ifdef __CUDA_ARCH__
  if constexpr (std::is_integral_v<T> && sizeof(T) >= 4) {
    using word = detail::atomic_word<T>;
    return static_cast<T>(atomicMin(reinterpret_cast<word*>(&target), static_cast<word>(value)));
  } else
#endif
    return detail::atomic_update(target, [=](T old) { return detail::least_of(old, value); });
}

template <class T>
STRATA_HD T atomic_max(T& target, std::type_identity_t<T> value) {
  detail::check_atomic<T>();
#ifdef __CUDA_ARCH__
  if constexpr (std::is_integral_v<T> && sizeof(T) >= 4) {
    using word = detail::atomic_word<T>;
    return static_cast<T>(atomicMax(reinterpret_cast<word*>(&target), static_cast<word>(value)));
  } else
#endif
    return detail::atomic_update(target, [=](T old) { return detail::greatest_of(old, value); });
}

#define STRATA_REFUSE_REALS(name)                                                        \
  template <class T, class Real>                                                         \
    requires std::is_integral_v<T> && std::is_floating_point_v<Real>                     \
  STRATA_HD T name(T& target, Real) {                                                    \
    static_assert(!std::is_integral_v<T>,                                                \
                  "An integer target would round this real: convert it with st::cast."); \
    return target;                                                                       \
  }
STRATA_REFUSE_REALS(atomic_add)
STRATA_REFUSE_REALS(atomic_min)
STRATA_REFUSE_REALS(atomic_max)
#undef STRATA_REFUSE_REALS

}  // namespace strata::inline STRATA_ABI

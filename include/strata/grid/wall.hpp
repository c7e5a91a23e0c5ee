// st::side and st::wall: the ends of an axis, and the rules for the ghost cells beyond them.
#pragma once

#include <variant>

#include "../support/handle.hpp"
#include "grid_state.hpp"

namespace strata::inline STRATA_ABI {

enum class side { low, high, both };

/// A rule for the ghosts beyond one end of an axis. The mirror of `even` and `odd` is the wall
/// itself: it lies between the last cell and the first ghost, or on the last point of a face axis.
class wall {
 public:
  static const wall keep;     ///< The ghosts are never written.
  static const wall even;     ///< They are the mirror images of the points.
  static const wall odd;      ///< The same, with the sign changed.
  static const wall nearest;  ///< They repeat the last point.

  /// All ghosts are this number.
  template <detail::number T>
  static wall constant(const T& value) {
    wall made(detail::wall_rule::constant);
    if constexpr (detail::complex_number<T>) {
      made.own_.value = complex<double>(value.real(), value.imag());
    } else if constexpr (detail::signed_integer<T>) {
      made.own_.value = long{value};
    } else if constexpr (std::is_integral_v<T>) {
      made.own_.value = static_cast<unsigned long>(value);
    } else {
      made.own_.value = double{detail::as_builtin(value)};
    }
    return made;
  }

 private:
  friend struct detail::internals;
  constexpr explicit wall(detail::wall_rule rule) : own_{rule} {}

  struct {
    detail::wall_rule rule;
    std::variant<long, unsigned long, double, complex<double>> value{};
  } own_;
};

inline constexpr wall wall::keep{detail::wall_rule::keep};
inline constexpr wall wall::even{detail::wall_rule::even};
inline constexpr wall wall::odd{detail::wall_rule::odd};
inline constexpr wall wall::nearest{detail::wall_rule::nearest};

namespace detail {

/// A wall's constant as an element. Throws error if T cannot hold it.
template <class T, class Given>
T constant_as(const char* call, [[maybe_unused]] const Given& given) {
  if constexpr (!number<T>) {
    fail<error>(call, ": a constant wall needs elements that are numbers");
  } else if constexpr (complex_number<Given> && !complex_number<T>) {
    fail<error>(call, ": the constant is complex, but the elements are real");
  } else if constexpr (complex_number<Given>) {
    using part = typename T::value_type;
    return T(checked_scalar<part>(call, given.real()), checked_scalar<part>(call, given.imag()));
  } else if constexpr (complex_number<T>) {
    return T(checked_scalar<typename T::value_type>(call, given));
  } else {
    return checked_scalar<T>(call, given);
  }
}

/// Returns the axis, counted from 0. Throws index_error for a bad one, and shape_error for one that
/// is periodic.
template <int N>
int axis_with_walls(const char* call, const decomposition<N>& partition, index_t axis) {
  const int k = checked_axis(call, axis, N);
  if (partition.periodic[k] != 0)
    fail<shape_error>(call, ": axis ", k, " is periodic, so it has no walls");
  return k;
}

}  // namespace detail
}  // namespace strata::inline STRATA_ABI

// Calls a function that has windows, and finds out whether its offsets stayed within their reach.
//
// A loop that may throw cannot be vectorised. So a window clamps each offset to its reach and notes
// it, and the loop throws when the row is done. Where the offsets do not change from call to call,
// the compiler moves all of that out of the loop.
#pragma once

#include <type_traits>

#include "../core/stray_offset.hpp"
#include "isa.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Returns false if the function did.
template <class Function, class... Args>
STRATA_FLAT inline bool call_and_go_on(const Function& function, Args&... args) {
  if constexpr (std::is_void_v<decltype(function(args...))>) {
    function(args...);
    return true;
  } else {
    return function(args...);
  }
}

/// The offsets of one call that left the reach of its windows.
struct call_strays : stray_set {
  bool is_constant;  // whether the compiler knows which offsets the call uses
};

/// Watches one argument during one call. Only windows need it.
template <class Arg>
struct offset_watch {
  Arg& lend(Arg& arg) { return arg; }
  stray_set strays(const Arg&) const { return {}; }
  bool is_constant() const { return true; }
};

template <class Arg>
  requires requires { typename Arg::offsets_used; }
struct offset_watch<Arg> {
  std::remove_const_t<Arg> lend(Arg& window) { return {window, &used}; }
  stray_set strays(const Arg& window) const { return window.strays_among(used); }
  bool is_constant() const {
    const unsigned bits = Arg::near_bits(used);
    return __builtin_constant_p(bits) != 0;
  }

  typename Arg::offsets_used used{};
};

// These functions are not STRATA_INLINE on purpose. GCC optimises a plain function before it
// inlines it, and only that extra round puts the watches into registers early enough for the
// function's own loops over offsets to be unrolled.
template <class Function, class... Args>
struct watched_call {
  /// Sets `strays` to the call's stray offsets. Returns false if the function did.
  __attribute__((flatten)) static bool run(call_strays& strays, const Function& function,
                                           Args&... args) {
    return run_with(strays, function, args..., offset_watch<Args>{}...);
  }

 private:
  STRATA_FLAT static bool run_with(call_strays& strays, const Function& function, Args&... args,
                                   offset_watch<Args>&&... watches) {
    const bool goes_on = call_and_go_on(function, as_lvalue(watches.lend(args))...);
    int far = 0;
    ((far = greater(far, watches.strays(args).far)), ...);
    strays.near = (0U | ... | watches.strays(args).near);
    strays.far = far;
    strays.is_constant = (watches.is_constant() && ...);
    return goes_on;
  }
};

template <class Function, class... Args>
STRATA_FLAT inline bool call_watching(call_strays& strays, const Function& function,
                                      Args&... args) {
  return watched_call<Function, Args...>::run(strays, function, args...);
}

/// Throws index_error for the window of a body whose reach one of these offsets has left.
template <class Function, class... Slots>
[[noreturn]] __attribute__((cold, noinline)) void refuse_offset(const body<Function, Slots...>& b,
                                                                unsigned near, int far) {
  if (near == stray_set::unknown_near) fail<index_error>("window: an offset is outside its reach");
  const stray_set strays{near, far};
  const auto ask = [&]<class Slot>([[maybe_unused]] const Slot& slot) {
    if constexpr (is_window<Slot>) slot.refuse(strays);
  };
  (ask(argument_of<Slots>(b)), ...);
  fail_for_long_offset(strays.far_axis());
}

// What a loop does with the stray offsets of each call.

template <class Body>
struct throw_at_once {
  static constexpr bool watches = Body::has_windows;
  const Body* original;  // not the loop's local copy, whose address must not escape

  STRATA_INLINE void operator()([[maybe_unused]] const stray_set& strays) const {
    if constexpr (watches) {
      if ((strays.near | static_cast<unsigned>(strays.far)) != 0) {
        refuse_offset(*original, strays.near, strays.far);
      }
    }
  }
};

template <class Slot>
inline constexpr bool has_two_axes_at_most = true;
template <class Slot>
  requires is_window<Slot>
inline constexpr bool has_two_axes_at_most<Slot> = Slot::made::rank <= 2;

template <class Body>
struct gather_strays;

template <class Function, class... Slots>
struct gather_strays<body<Function, Slots...>> {
  static constexpr bool watches = (is_window<Slots> || ...);
  // A set narrower than the elements would lengthen the vectors, and a wider one take several.
  static constexpr bool is_narrow = ((is_window<Slots> && Slots::dense_step(0) < 4) || ...) &&
                                    (has_two_axes_at_most<Slots> && ...);
  using bits = std::conditional_t<is_narrow, unsigned short, unsigned>;

  STRATA_INLINE void operator()(const call_strays& strays) {
    // GCC 12 takes a sum of a fixed value out of a loop, but not an OR. That OR would cost a
    // 7-point stencil 3% of its speed.
    if (strays.is_constant) {
      constant_count_ += index_t{strays.near != 0};
      constant_near_ = strays.near;
    } else {
      near_ |= static_cast<bits>(strays.near);
    }
    far_ = greater(far_, strays.far);
  }

  /// The stray offsets of all the calls so far.
  STRATA_INLINE stray_set all() const {
    // The compiler may have copied a call for each of its branches, with other constants in each.
    const unsigned constants = constant_near_ != 0 ? constant_near_ : stray_set::unknown_near;
    return {constant_count_ != 0 ? constants : near_, far_};
  }

 private:
  bits near_ = 0;
  int far_ = 0;
  index_t constant_count_ = 0;
  unsigned constant_near_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail

// Calls a function that has windows, and finds its *stray* offsets: those outside a window's reach.
//
// A loop that may throw cannot be vectorised. So a window clamps each offset to its reach and notes
// it, and the loop throws when the row is done. Where the offsets do not change from call to call,
// the compiler moves all of that out of the loop. core/stray_offset.hpp has the encoding.
#pragma once

#include <type_traits>

#include "../core/stray_offset.hpp"
#include "isa.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Calls a function that returns void or bool. Returns false only if the function did.
template <class Function, class... Args>
STRATA_FLAT inline bool call_for_bool(const Function& function, Args&... args) {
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

/// Records the offsets that one call gives to one argument. `watched(arg)` is what the function
/// gets. This general form is for arguments that are not windows, and does nothing.
template <class Arg>
struct offset_watch {
  Arg& watched(Arg& arg) { return arg; }
  stray_set strays(const Arg&) const { return {}; }
  bool is_constant() const { return true; }
};

template <class Arg>
  requires requires { typename Arg::offsets_used; }
struct offset_watch<Arg> {
  std::remove_const_t<Arg> watched(Arg& window) { return {window, &used}; }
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
    const bool keep_going = call_for_bool(function, as_lvalue(watches.watched(args))...);
    int far = 0;
    ((far = greater(far, watches.strays(args).far)), ...);
    strays.near = (0U | ... | watches.strays(args).near);
    strays.far = far;
    strays.is_constant = (watches.is_constant() && ...);
    return keep_going;
  }
};

/// Calls the function and sets `strays` to its stray offsets. Returns false if the function did.
template <class Function, class... Args>
STRATA_FLAT inline bool call_watching(call_strays& strays, const Function& function,
                                      Args&... args) {
  return watched_call<Function, Args...>::run(strays, function, args...);
}

/// Throws index_error, with the reach of the first window that one of these offsets is outside.
template <class Function, class... Slots>
[[noreturn]] __attribute__((cold, noinline)) void fail_for_strays(const body<Function, Slots...>& b,
                                                                  unsigned near, int far) {
  if (near == stray_set::unknown_near) fail<index_error>("window: an offset is outside its reach");
  const stray_set strays{near, far};
  const auto check = [&]<class Slot>([[maybe_unused]] const Slot& slot) {
    if constexpr (is_window<Slot>) slot.refuse(strays);
  };
  (check(argument_of<Slots>(b)), ...);
  fail_for_long_offset(strays.far_axis());
}

/// Handles the stray offsets of a call by throwing, for loops that are not vectorised.
template <class Body>
struct throw_at_once {
  static constexpr bool watches = Body::has_windows;
  const Body* original;  // not the loop's local copy, whose address must not escape

  STRATA_INLINE void operator()([[maybe_unused]] const stray_set& strays) const {
    if constexpr (watches) {
      if ((strays.near | static_cast<unsigned>(strays.far)) != 0) {
        fail_for_strays(*original, strays.near, strays.far);
      }
    }
  }
};

template <class Slot>
inline constexpr bool has_two_axes_at_most = true;
template <class Slot>
  requires is_window<Slot>
inline constexpr bool has_two_axes_at_most<Slot> = Slot::made::rank <= 2;

/// Handles the stray offsets of a call by collecting them, so that a vectorised loop can throw
/// after its last call.
template <class Body>
struct collect_strays;

template <class Function, class... Slots>
struct collect_strays<body<Function, Slots...>> {
  static constexpr bool watches = (is_window<Slots> || ...);
  // The set of bits should be as wide as the elements. A narrower one would make the compiler take
  // more calls at a time, and a wider one would fill several vector registers. Two axes fit 16
  // bits.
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

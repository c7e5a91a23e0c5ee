// One call of a body's function on the CPU: makes or loads its arguments, calls it, and stores the
// elements that it wrote.
#pragma once

#include <type_traits>
#include <utility>

#include "window_calls.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Where a track is in a panel: its position at the panel's start, and its steps along a row and
/// from one row to the next.
struct cursor {
  char* data;
  index_t at, step, row_step;
};

/// The step that a vectorised loop is compiled for. With Backward, windows move to lower addresses.
template <class Slot, bool Backward>
constexpr index_t dense_step_of(int track) {
  return Backward && is_window<Slot> && track == 0 ? -Slot::dense_step(0) : Slot::dense_step(track);
}

/// The argument for a slot in call number `i` of a row. With Dense, tracks are known to have their
/// `dense_step_of`. This general form makes a computed argument.
template <class Slot, bool Dense, bool Backward = false>
struct call_argument {
  STRATA_INLINE call_argument(const Slot& slot, const cursor* cursors, index_t i,
                              bool inside = true)
      : value_(make(slot, cursors + Slot::track, i, inside,
                    std::make_integer_sequence<int, Slot::tracks>())) {}
  STRATA_INLINE const auto& get() const { return value_; }
  STRATA_INLINE void store() const {}

 private:
  template <int K>
  STRATA_INLINE static index_t position_of(const cursor* cursors, index_t i) {
    constexpr index_t known = Dense ? dense_step_of<Slot, Backward>(K) : any_step;
    return cursors[K].at + i * (known != any_step ? known : cursors[K].step);
  }

  // The tracks are a parameter pack, since GCC at -O2 would unroll a loop too late to vectorise.
  template <int... K>
  STRATA_INLINE static auto make(const Slot& slot, const cursor* cursors,
                                 [[maybe_unused]] index_t i, bool inside,
                                 std::integer_sequence<int, K...>) {
    const index_t at[] = {position_of<K>(cursors, i)..., 0};
    return slot.make(Slot::tracks == 0 ? nullptr : cursors->data, at, inside);
  }

  decltype(std::declval<Slot>().make(nullptr, nullptr, true)) value_;
};

/// An element is loaded into a local, and stored back after the call. So a read-only parameter
/// keeps its value when the same element is written through another, and conditional writes
/// vectorise.
template <class Slot, bool Dense, bool Backward>
  requires is_element<Slot>
struct call_argument<Slot, Dense, Backward> {
  using T = typename Slot::type;

  STRATA_INLINE call_argument(const Slot&, const cursor* cursors, index_t i, bool = true) {
    const cursor& c = cursors[Slot::track];
    address_ = reinterpret_cast<T*>(c.data + c.at + i * (Dense ? index_t{Slot::size} : c.step));
    if constexpr (Slot::mode != access::discard) copy_element(&cell_.value, address_);
  }
  STRATA_INLINE std::conditional_t<is_written<Slot>, T&, const T&> get() { return cell_.value; }
  STRATA_INLINE void store() const {
    if constexpr (is_written<Slot>) copy_element(address_, &cell_.value);
  }

 private:
  // Integers are copied as bytes, because `st::copy` moves elements of any type as integers, and
  // because a bool that was never written may hold any byte.
  STRATA_INLINE static void copy_element(T* to, const T* from) {
    if constexpr (std::is_integral_v<T> || !std::is_trivially_copy_assignable_v<T>) {
      memcpy_fixed<Slot::size>(to, from);
    } else {
      *to = *from;
    }
  }

  T* address_;
  cell<T> cell_;
};

/// Makes one call and stores its outputs. Passes any stray window offsets to `on_stray`. Returns
/// false if the function did.
template <class OnStray, class Function, class... Arguments>
STRATA_FLAT STRATA_INLINE bool call_and_store([[maybe_unused]] OnStray& on_stray,
                                              const Function& function, Arguments&&... arguments) {
  bool keep_going = true;
  if constexpr (OnStray::watches) {
    call_strays strays{};
    keep_going = call_watching(strays, function, arguments.get()...);
    on_stray(strays);
  } else if constexpr (std::is_void_v<decltype(function(arguments.get()...))>) {
    function(arguments.get()...);
  } else {
    keep_going = function(arguments.get()...);
  }
  (arguments.store(), ...);
  return keep_going;
}

}  // namespace strata::inline STRATA_ABI::detail

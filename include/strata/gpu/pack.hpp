// The packs of one GPU thread: what it holds of each argument for P neighbouring calls. Kernels
// call the function through these. Needs no standard header.
//
// A kernel sets a pack_set's position, and calls `start_loads` (needless if P is 1),
// `finish_loads`, `call` for each element, and `store`. It starts the loads of all its packs before
// it finishes any, so that they are in flight together. The compiler drops the loads of an output
// that the function always overwrites.
#pragma once

#include "../plan/interior.hpp"
#include "element_pack.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Makes a computed argument for element j of a pack. `more` goes to the slot's `make`.
template <class Slot>
STRATA_DEVICE auto make_at(const Slot& slot, const auto* tracks, const auto& where, int j,
                           bool inside, auto... more) {
  index_t at[Slot::tracks + 1];
  STRATA_UNROLL
  for (int k = 0; k != Slot::tracks; ++k) at[k] = where.count_at(tracks, Slot::track + k, j);
  char* data = nullptr;
  if constexpr (Slot::kind != role::plain) {
    data = tracks[Slot::track].data;
    at[0] = static_cast<int>(where.at[Slot::track] + j * tracks[Slot::track].along);
  }
  return slot.make(data, at, inside, more...);
}

/// What one thread holds of one argument for P calls. `get` returns the argument for call j. This
/// general form is for computed arguments, which need no loads or stores.
template <class Slot, int P, pack_kind Kind>
struct pack {
  STRATA_DEVICE void start_loads(const auto*, const auto&) {}
  STRATA_DEVICE void finish_loads(const auto*, const auto&) {}
  STRATA_DEVICE void store(const auto*, const auto&) {}

  STRATA_DEVICE auto get(const Slot& slot, const auto* tracks, const auto& where, int j,
                         bool inside) {
    return make_at(slot, tracks, where, j, inside);
  }
};

/// A window's pack records the offsets that the function used. They are checked after the stores,
/// since a branch between a thread's calls would keep their loads from being in flight together.
template <class Slot, int P, pack_kind Kind>
  requires is_window<Slot>
struct pack<Slot, P, Kind> {
  STRATA_DEVICE void start_loads(const auto*, const auto&) {}
  STRATA_DEVICE void finish_loads(const auto*, const auto&) {}
  STRATA_DEVICE void store(const auto*, const auto&) {}
  STRATA_DEVICE void check() const {
    if (slot_ != nullptr) slot_->check_in_kernel(used_);
  }

  STRATA_DEVICE auto get(const Slot& slot, const auto* tracks, const auto& where, int j,
                         bool inside) {
    slot_ = &slot;
    return make_at(slot, tracks, where, j, inside, &used_);
  }

 private:
  const Slot* slot_ = nullptr;
  typename Slot::offsets_used used_{};
};

template <class Slot, int P, pack_kind Kind>
  requires is_element<Slot>
struct pack<Slot, P, Kind> : element_pack<Slot, P, Kind> {};

/// One pack of every argument of a body, and their position. A reduction has one more track than
/// its body, and says so with Tracks.
template <class Body, int P, pack_kind Kind, int Tracks = Body::track_capacity>
struct pack_set;

template <class Function, class... Slots, int P, pack_kind Kind, int Tracks>
struct pack_set<body<Function, Slots...>, P, Kind, Tracks> : pack<Slots, P, Kind>... {
  using body_type = body<Function, Slots...>;

  STRATA_DEVICE void start_loads(const auto* tracks) {
    (pack<Slots, P, Kind>::start_loads(tracks, where), ...);
  }
  STRATA_DEVICE void finish_loads(const auto* tracks) {
    (pack<Slots, P, Kind>::finish_loads(tracks, where), ...);
  }
  /// Calls the function on element j; `inside` promises that no window meets an edge there.
  STRATA_DEVICE auto call(const body_type& b, const auto* tracks, int j, bool inside = false) {
    return b.function(
        as_lvalue(pack<Slots, P, Kind>::get(argument_of<Slots>(b), tracks, where, j, inside))...);
  }
  STRATA_DEVICE void store(const auto* tracks) {
    store_unchecked(tracks);
    check_offsets();
  }
  // The two halves of `store`, for a thread that stores several packs in a row.
  STRATA_DEVICE void store_unchecked(const auto* tracks) {
    (pack<Slots, P, Kind>::store(tracks, where), ...);
  }
  STRATA_DEVICE void check_offsets() const { (check_offsets_of<Slots>(), ...); }
  /// Calls the function on each element that is not masked, and stores the results.
  STRATA_DEVICE void call_and_store(const body_type& b, const auto* tracks) {
    STRATA_UNROLL
    for (int j = 0; j < P; ++j) {
      if (Kind == pack_kind::whole || where.has(j)) call(b, tracks, j);
    }
    store(tracks);
  }

  /// Whether no window meets an edge at element 0.
  STRATA_DEVICE bool is_inside(const body_type& b, const auto* tracks) const {
    return (is_inside_for(argument_of<Slots>(b), tracks) && ...);
  }

  pack_position<Tracks> where;

 private:
  template <class Slot>
  STRATA_DEVICE void check_offsets_of() const {
    if constexpr (is_window<Slot>) pack<Slot, P, Kind>::check();
  }

  template <class Slot>
  STRATA_DEVICE bool is_inside_for(const Slot& slot, const auto* tracks) const {
    span inside{0, 1};
    if constexpr (Slot::kind == role::edged_window) {
      STRATA_UNROLL
      for (int k = 1; k != Slot::tracks; ++k) {
        narrow_to_interior(inside, slot, k, where.count_at(tracks, Slot::track + k, 0), 0);
      }
    }
    return inside.high != 0;
  }
};

}  // namespace strata::inline STRATA_ABI::detail

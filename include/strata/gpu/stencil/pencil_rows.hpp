// Makes the calls of several rows of a pencil together. There is no store between them, so their
// loads merge and are in flight at the same time. Needs no standard header.
//
// The calls are made by recursion, since nvcc unrolls loops only after it has looked for loads to
// merge.
#pragma once

#include "../pack.hpp"
#include "window.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Chooses how many rows of a pencil run together, from the reads of the first. More rows share
/// more loads, but need more registers. For constant offsets the compiler works this out, and drops
/// the code of the other rows.
template <class Pencil>
class row_groups {
 public:
  /// Returns a power of two that is no greater than the last, so the groups fill a pencil exactly.
  STRATA_DEVICE int next(const stencil_outline& outline) {
    is_short_ &= !outline.has_long_offset;
    is_box_ &= outline.has_corner;
    const int count = !is_short_ ? 1 : is_box_ || Pencil::pack == 1 ? 4 : 2;
    return lesser(count, int{Pencil::rows});
  }

 private:
  bool is_short_ = true, is_box_ = true;
};

template <class Body, class Pencil>
class pencil_rows;

template <class Function, class... Slots, class Pencil>
class pencil_rows<body<Function, Slots...>, Pencil> : pencil_reads<Slots, Pencil>... {
  using body_type = body<Function, Slots...>;
  static constexpr int P = Pencil::pack;
  static constexpr pack_kind kind =
      Pencil::form == pencil_form::aligned ? pack_kind::whole : pack_kind::masked;

 public:
  /// `last_row` is the pencil's last, counted from the first that is to run now.
  STRATA_DEVICE pencil_rows(const body_type& b, const gpu_track* tracks, int last_row)
      : body_(b), tracks_(tracks), last_row_(last_row) {}

  /// The tracks' offsets at the first cell of a row. The caller sets them for all rows.
  STRATA_DEVICE auto& offsets(int row) { return packs_[row].where.at; }

  /// Runs as many rows as `groups` chooses, and returns their number.
  template <class Sink>
  STRATA_DEVICE int run(row_groups<Pencil>& groups, Sink& sink) {
    (pencil_reads<Slots, Pencil>::begin(argument_of<Slots>(body_), tracks_, packs_, zero_), ...);
    call_rows<0, 1>(sink);
    const int count = groups.next(outline_);
    call_further_rows<1>(count, sink);
    store_rows<0>(count);
    // There are no marks only if nothing was read. Testing them is what keeps them in the kernel.
    if (marks_.count() != 0) (pencil_reads<Slots, Pencil>::check(argument_of<Slots>(body_)), ...);
    return count;
  }

 private:
  /// Makes the calls from row First up to row `count`. Both are powers of two.
  template <int First, class Sink>
  STRATA_DEVICE void call_further_rows([[maybe_unused]] int count, [[maybe_unused]] Sink& sink) {
    if constexpr (First < Pencil::rows) {
      if (count == First) return;
      call_rows<First, First>(sink);
      call_further_rows<2 * First>(count, sink);
    }
  }

  template <int First, int Count, class Sink>
  STRATA_DEVICE void call_rows(Sink& sink) {
    STRATA_UNROLL
    for (int row = First; row < First + Count; ++row) {
      packs_[row].where.mask = (1U << P) - 1;
      packs_[row].start_loads(tracks_);
    }
    STRATA_UNROLL
    for (int row = First; row < First + Count; ++row) packs_[row].finish_loads(tracks_);
    call_cells<First * P, Count * P>(sink);
  }

  template <int First, int Count, class Sink>
  STRATA_DEVICE void call_cells(Sink& sink) {
    if constexpr (Count == 1) {
      call_cell(First / P, First % P, sink);
    } else {
      call_cells<First, Count / 2>(sink);
      call_cells<First + Count / 2, Count / 2>(sink);
    }
  }

  template <class Sink>
  STRATA_DEVICE void call_cell(int row, int lane, Sink& sink) {
    sink.take([&] {
      return body_.function(as_lvalue(argument(argument_of<Slots>(body_), row, lane))...);
    });
  }

  template <class Slot>
  STRATA_DEVICE decltype(auto) argument([[maybe_unused]] const Slot& slot, int row, int lane) {
    if constexpr (is_window<Slot>) {
      return pencil_reads<Slot, Pencil>::window({row, lane, last_row_, zero_, &marks_, &outline_});
    } else {
      pack<Slot, P, kind>& own = packs_[row];
      return own.get(slot, tracks_, packs_[row].where, lane, true);
    }
  }

  template <int First>
  STRATA_DEVICE void store_rows([[maybe_unused]] int count) {
    if constexpr (First < Pencil::rows) {
      if (First == count) return;
      packs_[First].store_unchecked(tracks_);
      store_rows<First + 1>(count);
    }
  }

  const body_type& body_;
  const gpu_track* tracks_;
  int last_row_;
  unsigned zero_ = opaque_zero();
  stencil_outline outline_{};
  offset_marks marks_{};
  pack_set<body_type, P, kind> packs_[Pencil::rows];
};

}  // namespace strata::inline STRATA_ABI::detail

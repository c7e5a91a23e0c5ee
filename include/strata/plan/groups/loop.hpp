// The loop of a reduction by groups, as both back ends see it. See ../reducer.hpp for the terms.
//
// Such a loop has two count tracks after those of its operands. The *position* track moves on the
// reduced axes, and is an index into the labels. The result track moves on the kept axes, as in any
// reduction. The label then adds a multiple of `group_step` to it.
#pragma once

#include "../reducer.hpp"
#include "../reduction_passes.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A group's number for each position, or -1 for a position that is skipped.
struct label_table {
  const int* values;
  int groups;
  /// The extent of the labels' last axis, or 0 if unknown. A loop may have merged that axis with
  /// others. It affects only speed and rounding.
  index_t row_length = 0;
};

/// Where a reduction by groups stores its output.
template <class Result>
struct group_target {
  char* data;
  index_t group_step;  // from the output of one group to that of the next
  /// Whether it stores results. If not, it adds to accumulators, and leaves empty groups alone.
  bool finishes;
  Result if_empty;
};

/// Stores the accumulator of a group that is not empty, for result number `at`.
template <class Reducer>
STRATA_DEVICE void store_group(const Reducer& r, const group_target<typename Reducer::result>& to,
                               index_t at, const typename Reducer::accumulator& value) {
  using R = typename Reducer::result;
  if (to.finishes) {
    reinterpret_cast<R*>(to.data)[at] = static_cast<R>(r.finish(value));
  } else {
    accumulate_into(r.op, reinterpret_cast<typename Reducer::accumulator*>(to.data)[at], value);
  }
}

inline track& position_track(const loop& l) { return l.tracks[l.track_count - 2]; }

/// How the axes of a reduction lie after `put_kept_axes_first`.
struct kept_axes {
  int rank;
  index_t size;      // the results of one group
  bool are_fastest;  // whether neighbours in memory belong to neighbouring results along axis 0
};

/// Moves the kept axes of a simplified loop before the reduced ones, and otherwise keeps their
/// order. If the first kept axis has fewer than `short_row` elements, the longest takes its place.
STRATA_RARE kept_axes put_kept_axes_first(loop& l, index_t short_row) {
  kept_axes kept{0, 1, !is_reduced(l, 0) && l.extent[0] >= short_row};
  for (int d = 0; d < l.rank; ++d) {
    if (is_reduced(l, d)) continue;
    kept.size *= l.extent[d];
    for (int e = d; e > kept.rank; --e) swap_axes(l, e, e - 1);
    ++kept.rank;
  }
  const bool is_short = l.extent[0] < short_row;
  for (int d = 1; d < kept.rank && is_short; ++d) {
    if (l.extent[d] > l.extent[0]) swap_axes(l, 0, d);
  }
  return kept;
}

/// How far a track moves to reach a *row* of positions. Rows run along axis `first`, and are
/// numbered over the axes after it, with the lowest fastest.
inline index_t row_offset(const loop& l, const track& t, int first, index_t row) {
  index_t offset = 0;
  for (int d = first + 1; d < l.rank - 1; row /= l.extent[d++])
    offset += row % l.extent[d] * t.stride[d];
  return offset + row * t.stride[l.rank - 1];
}

/// The labels of a loop's rows of positions, which run along axis `first`.
class label_rows {
 public:
  label_rows(const loop& l, int first, const label_table& labels)
      : length(first < l.rank ? l.extent[first] : 1),
        step(first < l.rank ? position_track(l).stride[first] : 0),
        loop_(l),
        first_(first),
        values_(labels.values + position_track(l).start) {
    for (int d = first + 1; d < l.rank; ++d) count *= l.extent[d];
  }

  const int* start_of(index_t row) const {
    return values_ + row_offset(loop_, position_track(loop_), first_, row);
  }

  index_t length, step, count = 1;

 private:
  const loop& loop_;
  int first_;
  const int* values_;
};

/// Calls `visit(label, start, count)` for each run of positions that have the same label, unless
/// they are skipped. The row has `length` labels, which lie `step` apart.
template <class Visit>
void for_each_run_in_row(const int* labels, index_t step, index_t length, const Visit& visit) {
  for (index_t begin = 0, end = 0; begin < length; begin = end) {
    const int label = labels[begin * step];
    for (++end; end < length && labels[end * step] == label;) ++end;
    if (label >= 0) visit(label, begin, end - begin);
  }
}

/// The same for one row after the other. `start` counts the positions before the run, in all rows.
template <class Visit>
void for_each_label_run(const label_rows& rows, const Visit& visit) {
  for (index_t row = 0; row < rows.count; ++row) {
    for_each_run_in_row(rows.start_of(row), rows.step, rows.length,
                        [&](int label, index_t start, index_t count) {
                          visit(label, row * rows.length + start, count);
                        });
  }
}

}  // namespace strata::inline STRATA_ABI::detail

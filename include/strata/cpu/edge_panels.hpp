// Runs a panel whose windows have edge rules, with a vectorised loop that has no edge code.
//
// The panel is cut into boxes in which all calls find their neighbours at the same distances: the
// interior, each row along an edge, and each column at the ends of the rows. For a box at an edge,
// the windows are *pinned*: they get those distances, and then count as lying in the interior.
// Where a window cannot be pinned, as at a constant edge, each read applies the rule.
#pragma once

#include "inner_loops.hpp"

namespace strata::inline STRATA_ABI::detail {

using dense_function = void (*)(const void* body, const cursor*, index_t length, index_t rows,
                                bool streams);

template <class Body>
class edge_panel;

template <class Function, class... Slots>
class edge_panel<body<Function, Slots...>> {
  using body_type = body<Function, Slots...>;
  static constexpr int tracks = body_type::tracks;
  /// The ends of several rows run together, while those rows are still in the cache. These are the
  /// fewest rows and calls in such a group, measured on Zen 5 against a periodic 7-point stencil.
  static constexpr index_t least_rows = 32, least_calls = 1 << 14;

 public:
  /// `dense` is the body's vectorised loop.
  edge_panel(const body_type& b, dense_function dense, const cursor* cursors, index_t length,
             bool streams)
      : body_(b), dense_(dense), cursors_(cursors), length_(length), streams_(streams) {}

  /// The calls of one column run in the order of their rows, as a reduction needs.
  STRATA_PLAIN void run(index_t rows) const {
    const index_t at_a_time = greater(+least_rows, least_calls / greater<index_t>(length_, 1));
    span alike{0, rows};
    (narrow_rows<Slots>(alike), ...);
    for (index_t row = 0, count = 0; row < rows; row += count) {
      count = row >= alike.low && row < alike.high ? lesser(alike.high - row, at_a_time) : 1;
      span middle{0, length_};
      (narrow_columns<Slots>(middle, row), ...);
      if (middle.low >= middle.high) middle = {0, 0};
      if (middle.length() > 0) run_box(row, count, middle, true);
      run_end(row, count, {0, middle.low});
      run_end(row, count, {middle.high, length_});
    }
  }

 private:
  /// Narrows `rows` to those that meet no edge on any axis that changes from row to row.
  template <class Slot>
  void narrow_rows([[maybe_unused]] span& rows) const {
    if constexpr (Slot::kind == role::edged_window) {
      const Slot& window = argument_of<Slot>(body_);
      for (int k = 1; k != Slot::tracks; ++k) {
        const cursor& c = cursors_[Slot::track + k];
        if (c.row_step == 0) continue;
        // How far the first row may move down and up.
        const index_t across = (length_ - 1) * c.step;
        const index_t down = c.at + lesser<index_t>(across, 0) - window.first_inside(k);
        const index_t up = window.last_inside(k) - c.at - greater<index_t>(across, 0);
        const index_t behind = c.row_step > 0 ? down : up;
        const index_t ahead = c.row_step > 0 ? up : down;
        const index_t step = magnitude(c.row_step);
        if (behind < 0) rows.low = greater(rows.low, divide_up(-behind, step));
        rows.high = lesser(rows.high, ahead < 0 ? 0 : ahead / step + 1);
      }
    }
  }

  /// Narrows `columns` to those that meet no edge on any axis that changes along a row.
  template <class Slot>
  void narrow_columns([[maybe_unused]] span& columns, [[maybe_unused]] index_t row) const {
    if constexpr (Slot::kind == role::edged_window) {
      for (int k = 1; k != Slot::tracks; ++k) {
        const cursor& c = cursors_[Slot::track + k];
        if (c.step == 0) continue;
        narrow_to_interior(columns, argument_of<Slot>(body_), k, c.at + row * c.row_step, c.step);
      }
    }
  }

  /// Pins a window on the axes where the call at `at` meets an edge, and parks its count tracks in
  /// the interior. Returns false if it cannot.
  template <class Slot>
  static bool pin([[maybe_unused]] slot_holder<Slot>& holder, [[maybe_unused]] cursor* at) {
    if constexpr (Slot::kind == role::edged_window) {
      Slot& window = holder.argument;
      for (int k = 1; k != Slot::tracks; ++k) {
        cursor& c = at[Slot::track + k];
        const bool is_inside = c.at >= window.first_inside(k) && c.at <= window.last_inside(k);
        if (!is_inside && !window.pin(k, c.at)) return false;
        c = {nullptr, window.first_inside(k), 0, 0};
      }
    }
    return true;
  }

  /// Sets cursors for the box from this row and column on. With `downwards`, its one column becomes
  /// a row.
  void point_at(index_t row, index_t column, bool downwards, cursor* at) const {
    for (int k = 0; k != tracks; ++k) {
      const cursor& c = cursors_[k];
      at[k] = {c.data, c.at + row * c.row_step + column * c.step, downwards ? c.row_step : c.step,
               c.row_step};
    }
  }

  /// Runs the middle of some rows with the vectorised loop, or one column of them.
  STRATA_PLAIN void run_box(index_t row, index_t rows, span columns, bool is_middle) const {
    cursor at[tracks];
    point_at(row, columns.low, !is_middle, at);
    body_type pinned = body_;
    const bool is_pinned = (pin<Slots>(pinned, at) && ...);
    if (!is_pinned) point_at(row, columns.low, !is_middle, at);
    if (is_middle && is_pinned) {
      dense_(&pinned, at, columns.length(), rows, streams_);
    } else {
      strided_rows<body_type>(is_pinned ? &pinned : &body_, at, is_middle ? columns.length() : rows,
                              is_middle ? rows : 1);
    }
  }

  STRATA_PLAIN void run_end(index_t row, index_t rows, span columns) const {
    constexpr index_t fewest_to_pin = 8;  // calls that repay the cost of pinning
    if (rows >= fewest_to_pin) {
      for (index_t i = columns.low; i < columns.high; ++i) run_box(row, rows, {i, i + 1}, false);
    } else if (columns.length() > 0) {
      cursor at[tracks];
      point_at(row, columns.low, false, at);
      strided_rows<body_type>(&body_, at, columns.length(), rows);
    }
  }

  const body_type& body_;
  dense_function dense_;
  const cursor* cursors_;
  index_t length_;
  bool streams_;
};

}  // namespace strata::inline STRATA_ABI::detail

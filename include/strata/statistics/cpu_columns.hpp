// Adds lines of terms to the accumulators of their columns, and those to their groups'.
// plan/groups/columns.hpp explains the method.
#pragma once

#include "../plan/groups/tasks.hpp"
#include "cpu_listed_rows.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Adds the accumulators of columns to those of their groups, and clears them.
template <class Reducer>
STRATA_VECTORISED void flush_columns(const void* r, const column_flush* first,
                                     const column_flush* last, char* column_bytes,
                                     char* group_bytes) {
  using A = typename Reducer::accumulator;
  const auto op = static_cast<const Reducer*>(r)->op;
  const A identity = static_cast<const Reducer*>(r)->identity;
  A* const groups = reinterpret_cast<A*>(group_bytes);
  for (; first != last; ++first) {
    const column_flush f = *first;
    A* const columns = reinterpret_cast<A*>(column_bytes) + f.column;
    A total = f.group_row < 0 ? identity : groups[f.group_row];
    for (int i = 0; i < f.width; ++i) {
      total = static_cast<A>(op(std::as_const(total), std::as_const(columns[i])));
      columns[i] = identity;
    }
    if (f.group_row >= 0) groups[f.group_row] = total;
  }
}

/// A reducer with its type erased, and the loops over its accumulators that columns need.
struct column_reducer {
  const void* reducer;
  int accumulator_size;
  void (*clear)(const void* reducer, char* accumulators, index_t count);
  void (*flush_all)(const void* reducer, const column_flush* first, const column_flush* last,
                    char* columns, char* groups);
};

/// Runs tasks on one thread. It knows no function and no element type.
class column_runner {
 public:
  /// `update` is as for `add_listed_rows`.
  STRATA_RARE column_runner(const char* call, const column_reducer& r, const cpu_kernel& update,
                            const loop& l, const cpu_group_plan& plan)
      : r_(r),
        update_(update),
        loop_(l),
        plan_(plan),
        line_length_(plan.columns.line_length),
        operands_(l.track_count - 2) {
    index_t bytes = line_bytes(r.accumulator_size);
    for (int k = 0; k < operands_; ++k) bytes += is_repeated(k) ? line_bytes(l.tracks[k].size) : 0;
    lines_ = temp_buffer(call, memory_kind::host, bytes);
    r.clear(r.reducer, lines_.data(), line_length_);
    for (int k = 0; k < most_band_lines; ++k) line_numbers_[k] = k;
  }

  /// Adds one split of a result's terms to the accumulators, which have one for each group.
  STRATA_PLAIN void run(index_t result, index_t split, char* accumulators) const {
    const column_plan& plan = plan_.columns;
    // The cursors at the start of the result, at that of the row, and for `add_listed_rows`.
    auto* const start =
        static_cast<cursor*>(__builtin_alloca(sizeof(cursor) * (3 * operands_ + 2)));
    cursor* const row = start + operands_;
    for (int k = 0; k < operands_; ++k) {
      const track& t = loop_.tracks[k];
      const index_t step = t.stride[plan_.kept_rank];
      start[k] = {t.data, plan_.start_of(loop_, t, result), step, step * line_length_};
    }
    const int first = split == 0 ? 0 : plan.split_ends[split - 1];
    const column_flush* flushed =
        plan.flushes.data() + (first == 0 ? 0 : plan.bands[first - 1].flushes_end);
    for (int k = first; k < plan.split_ends[split]; ++k) {
      const line_band& b = plan.bands[k];
      if (k == first || b.row != plan.bands[k - 1].row) point_at_row(start, b.row, row);
      add(b, row, row + operands_);
      const column_flush* const end = plan.flushes.data() + b.flushes_end;
      r_.flush_all(r_.reducer, std::exchange(flushed, end), end, lines_.data(), accumulators);
    }
  }

 private:
  // A band is added in pieces, with prefetches between them. Measured on Zen 5 against
  // mean_by_region of strata-bench.
  static constexpr index_t piece_length = 512;  // columns
  static constexpr index_t piece_size = 1024;   // elements, but a piece may always have four lines
  static constexpr index_t prefetch_distance = 8192;  // bytes

  index_t line_bytes(int size) const { return round_up(line_length_ * size, cache_line); }

  /// Whether an operand has one element for a whole row, as weights by latitude do.
  bool is_repeated(int k) const {
    return update_.needs[k].dense_step != any_step &&
           loop_.tracks[k].stride[plan_.kept_rank] != update_.needs[k].dense_step;
  }

  /// Sets a cursor for each operand. A repeated element is first copied to fill a line.
  void point_at_row(const cursor* start, index_t row, cursor* cursors) const {
    char* buffer = lines_.data() + line_bytes(r_.accumulator_size);
    for (int k = 0; k < operands_; ++k) {
      const track& t = loop_.tracks[k];
      cursors[k] = start[k];
      cursors[k].at += row_offset(loop_, t, plan_.kept_rank, row);
      if (!is_repeated(k)) continue;
      update_.gatherers[k](buffer, 0, cursors[k], line_length_, 1, false);
      cursors[k] = {buffer, 0, 0, 0};
      buffer += line_bytes(t.size);
    }
  }

  void add(const line_band& b, const cursor* row, cursor* at) const {
    const index_t most_lines = 4 * greater<index_t>(piece_size / 4 / b.width, 1);
    for (index_t line = 0; line < b.lines; line += most_lines) {
      const index_t lines = lesser(most_lines, b.lines - line);
      for (index_t done = 0; done < b.width; done += piece_length) {
        const index_t length = lesser(piece_length, b.width - done);
        for (int k = 0; k < operands_; ++k) {
          at[k] = row[k];
          at[k].at += (b.start + done) * at[k].step + line * at[k].row_step;
          prefetch_after(k, at[k], length, lines);
        }
        add_listed_rows(update_, at, operands_,
                        lines_.data() + (b.column + done) * r_.accumulator_size, length,
                        line_numbers_, lines);
      }
    }
  }

  /// Keeps memory busy during the flushes. An operand that all results share is in the cache.
  STRATA_INLINE void prefetch_after(int k, const cursor& c, index_t length, index_t lines) const {
    const track& t = loop_.tracks[k];
    if (!t.is_memory() || (plan_.kept_rank > 0 && t.stride[0] == 0)) return;
    for (index_t line = 0; line < lines; ++line)
      prefetch_lines(c, prefetch_distance + line * c.row_step, length * c.step, 1);
  }

  const column_reducer& r_;
  const cpu_kernel& update_;
  const loop& loop_;
  const cpu_group_plan& plan_;
  index_t line_length_;
  int operands_;
  int line_numbers_[most_band_lines] = {};
  temp_buffer lines_;  // the columns' accumulators, and then a line for each repeated operand
};

}  // namespace strata::inline STRATA_ABI::detail

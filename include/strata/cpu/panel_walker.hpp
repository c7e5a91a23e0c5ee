// Runs a planned loop on the CPU: shares its panels among the threads, gathers the operands that
// need it, and calls an inner loop on each panel. It knows no function and no element type, so it
// is compiled only once. plan/cpu/elementwise.hpp explains panels and gathering.
#pragma once

#include "../plan/cpu/elementwise.hpp"
#include "../runtime/memory/temp_buffer.hpp"
#include "gather.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A body with its type erased, and pointers to its inner loops.
struct cpu_kernel {
  const void* body;
  bool (*strided)(const void* body, const cursor*, index_t length, index_t rows);
  // Null if the body has no vectorised loop, as when it has subarrays.
  void (*dense)(const void* body, const cursor*, index_t length, index_t rows, bool streams);
  const track_needs* needs;          // for each track
  const gather_function* gatherers;  // for each track; null if it cannot be gathered
};

/// The bytes from one thread's scratch memory to the next thread's. They share no cache line.
inline index_t scratch_pitch(const track& t) {
  return round_up(t.subarray_bytes(), host_alignment);
}

/// Allocates memory for every thread for each scratch track that has none yet, and points the track
/// to it. The result owns that memory.
STRATA_RARE temp_buffer provide_scratch(const loop& l, int threads) {
  const auto bytes_for = [&](const track& t) {
    return t.mode == access::scratch && t.data == nullptr ? scratch_pitch(t) * threads : 0;
  };
  index_t bytes = 0;
  for (const track& t : l) bytes += bytes_for(t);
  temp_buffer memory("scratch", memory_kind::host, bytes);
  for (track& t : l) {
    if (bytes_for(t) == 0) continue;
    bytes -= bytes_for(t);
    t.data = memory.data() + bytes;
  }
  return memory;
}

/// Prefetches `bytes` from `offset` after a cursor on, in `direction`, 1 or -1. They may lie
/// outside the array. It is inlined, because GCC drops calls to a function that only prefetches.
STRATA_INLINE void prefetch_lines(const cursor& c, index_t offset, index_t bytes, int direction) {
  const index_t address = reinterpret_cast<index_t>(c.data) + c.at + offset;
  for (index_t i = 0; i < bytes; i += cache_line) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer could not leave the array
    __builtin_prefetch(reinterpret_cast<const char*>(address + direction * i));
  }
}

/// Numbers the panels of a loop, with axis 0 fastest, and runs any range of them.
class panel_walker {
 public:
  STRATA_PLAIN panel_walker(const cpu_kernel& kernel, const loop& l, const cpu_plan& plan)
      : kernel_(kernel), loop_(l), plan_(plan) {
    for (int d = 0; d < l.rank; ++d) {
      step_[d] = d == 0 ? plan.length : d == 1 ? plan.rows : 1;
      panels_[d] = step_[d] == l.extent[d] ? 1 : divide_up(l.extent[d], step_[d]);
      count_ *= panels_[d];
    }
  }

  index_t count() const { return count_; }

  /// Runs the panels from `begin` to `end`, with the scratch memory of thread number `thread`.
  /// Returns false as soon as the function does.
  STRATA_PLAIN bool run(index_t begin, index_t end, int thread = 0) const {
    // The second half is for the cursors into the gather buffer.
    auto* cursors =
        static_cast<cursor*>(__builtin_alloca(sizeof(cursor) * (2 * loop_.track_count + 1)));
    index_t index[max_rank] = {};
    for (index_t d = 0, rest = begin; rest != 0; rest /= panels_[d++]) {
      index[d] = rest % panels_[d] * step_[d];
    }
    const temp_buffer buffer =
        plan_.gathers ? temp_buffer("foreach", memory_kind::host, buffer_bytes()) : temp_buffer();
    if (plan_.gathers && plan_.path != cpu_path::strided) {
      point_into(buffer.data(), cursors + loop_.track_count);
    }
    const streaming_scope scope{plan_.path == cpu_path::streaming};
    for (index_t panel = begin; panel < end; ++panel) {
      const index_t length = lesser(plan_.length, loop_.extent[0] - index[0]);
      const index_t rows = lesser(plan_.rows, loop_.extent[1] - index[1]);
      point_at(index, thread, cursors);
      if (plan_.prefetches) prefetch_streams(cursors, rows);
      if (plan_.path == cpu_path::strided && plan_.gathers) {
        run_gathering_subarrays(cursors, cursors + loop_.track_count, length, buffer.data());
      } else if (plan_.path == cpu_path::strided) {
        if (!kernel_.strided(kernel_.body, cursors, length, rows)) return false;
      } else if (plan_.gathers) {
        run_gathering_rows(cursors, cursors + loop_.track_count, length, rows, scope.streams);
      } else {
        kernel_.dense(kernel_.body, cursors, length, rows, scope.streams);
      }
      for (int d = 0; d < loop_.rank && (index[d] += step_[d]) >= loop_.extent[d]; ++d)
        index[d] = 0;
    }
    return true;
  }

 private:
  struct streaming_scope {  // NOLINT(cppcoreguidelines-special-member-functions)
    bool streams;
    ~streaming_scope() {
      if (streams) finish_streaming();
    }
  };

  /// Sets the cursors for the panel that starts at `index`.
  void point_at(const index_t* index, int thread, cursor* out) const {
    for (const track& t : loop_) {
      index_t at = t.mode == access::scratch ? thread * scratch_pitch(t) : t.start;
      for (int d = 0; d < loop_.rank; ++d) at += index[d] * t.stride[d];
      *out++ = {t.data, at, t.stride[0], t.stride[1]};
    }
  }

  /// The bytes between a track's rows, or subarrays, in the gather buffer. It is an odd number of
  /// cache lines, so that a column of the buffer spreads over the cache's sets.
  index_t pitch(const track& t) const {
    const index_t bytes = t.whole != nullptr ? t.subarray_bytes() : plan_.gather_length * t.size;
    return (divide_up(bytes, cache_line) | 1) * cache_line;
  }

  /// The bytes of a track's rows in the gather buffer. A repeated row is there only once.
  index_t gathered_bytes(const track& t) const {
    return pitch(t) * (t.stride[1] == 0 ? 1 : plan_.rows);
  }

  index_t buffer_bytes() const {
    index_t bytes = 0;
    for (int k = 0; k < loop_.track_count; ++k) {
      const track& t = loop_.tracks[k];
      if (plan_.path == cpu_path::strided) {
        if (needs_subarray_gather(&t, kernel_.needs[k])) bytes += pitch(t) * plan_.length;
      } else if (needs_gather(t, kernel_.needs[k])) {
        bytes += gathered_bytes(t);
      }
    }
    return bytes;
  }

  /// Runs a row of calls on contiguous copies of their strided subarrays, and copies the written
  /// ones back.
  STRATA_RARE void run_gathering_subarrays(const cursor* sources, cursor* gathered, index_t length,
                                           char* buffer) const {
    for (int k = 0; k < loop_.track_count; ++k) gathered[k] = sources[k];
    for (int k = 0; k < loop_.track_count; ++k) {
      const track& t = loop_.tracks[k];
      if (!needs_subarray_gather(&t, kernel_.needs[k])) continue;
      const cursor from{sources[k].data, sources[k].at, sources[k + 1].at * t.size, t.stride[0]};
      if (t.mode != access::discard) {
        kernel_.gatherers[k](buffer, pitch(t), from, t.whole->subarray_size, length, false);
      }
      gathered[k] = {buffer, 0, pitch(t), 0};
      gathered[k + 1].at = 1;
      buffer += pitch(t) * length;
    }
    kernel_.strided(kernel_.body, gathered, length, 1);
    for (int k = 0; k < loop_.track_count; ++k) {
      const track& t = loop_.tracks[k];
      if (!t.is_written() || !needs_subarray_gather(&t, kernel_.needs[k])) continue;
      kernel_.gatherers[k](sources[k].data + sources[k].at, sources[k + 1].at * t.size,
                           {gathered[k].data, 0, pitch(t), t.size}, length, t.whole->subarray_size,
                           false);
    }
  }

  /// Gives each gathered track its rows in the buffer, and the other tracks their own steps.
  void point_into(char* buffer, cursor* gathered) const {
    for (int k = 0; k < loop_.track_count; ++k) {
      const track& t = loop_.tracks[k];
      gathered[k] = {t.data, 0, t.stride[0], t.stride[1]};
      if (!needs_gather(t, kernel_.needs[k])) continue;
      gathered[k] = {buffer, 0, t.size, t.stride[1] == 0 ? 0 : pitch(t)};
      buffer += gathered_bytes(t);
    }
  }

  /// Prefetches as much as the panel holds of each track that is one stream, some way ahead.
  STRATA_INLINE void prefetch_streams(const cursor* cursors, index_t rows) const {
    const index_t distance = 8192;  // bytes; measured on Zen 5 with sums of rows of 4 and 32 KiB
    for (const track& t : loop_) {
      if (is_one_stream(loop_, t)) prefetch_lines(*cursors, distance, rows * t.stride[1], 1);
      ++cursors;
    }
  }

  /// Prefetches `count` elements some way ahead of a cursor that runs backwards. If that is past
  /// the `rest` of its row, they are among the first of the next row.
  STRATA_INLINE void prefetch_reversed(const cursor& c, index_t count, index_t rest) const {
    const index_t distance = 2048;  // bytes; measured on Zen 5 with rows of 16 and 32 KiB
    const index_t size = -c.step;
    const index_t to_next_row = distance >= rest * size ? c.row_step + loop_.extent[0] * size : 0;
    prefetch_lines(c, to_next_row - distance, count * size, -1);
  }

  /// Runs a panel `gather_length` columns at a time. For each such piece it gathers the strided
  /// tracks, runs the vectorised loop on the cursors `gathered`, and copies reversed outputs back.
  /// A track is gathered if its two cursors have different steps.
  void run_gathering_rows(cursor* sources, cursor* gathered, index_t length, index_t rows,
                          bool streams) const {
    const int tracks = loop_.track_count;
    // Shorten the first piece, so that the others start on a cache line of the lead track.
    index_t count = plan_.gather_length;
    if (count < length) {
      const track* lead = lead_track(loop_);
      const cursor& c = sources[lead - loop_.tracks];
      count -= reinterpret_cast<index_t>(c.data + c.at) % cache_line / lead->size;
    }
    // Whole reversed rows make one stream if they are read in the direction in which they follow
    // each other.
    const bool takes_whole_rows = count >= length;
    for (; length > 0; length -= count, count = plan_.gather_length) {
      count = lesser(count, length);
      for (int k = 0; k < tracks; ++k) {
        cursor& source = sources[k];
        cursor& dense = gathered[k];
        if (dense.step == source.step) {
          dense.at = source.at;
        } else if (loop_.tracks[k].mode != access::discard) {
          kernel_.gatherers[k](dense.data, dense.row_step, source, count,
                               source.row_step == 0 ? 1 : rows,
                               takes_whole_rows && source.row_step > 0);
          if (!takes_whole_rows && has_reversed_rows(loop_.tracks[k])) {
            prefetch_reversed(source, count, length);
          }
        }
        source.at += count * source.step;
      }
      kernel_.dense(kernel_.body, gathered, count, rows, streams);
      for (int k = 0; k < tracks && plan_.gathers_outputs; ++k) {
        const cursor& source = sources[k];
        const cursor& dense = gathered[k];
        if (dense.step == source.step || !loop_.tracks[k].is_written()) continue;
        // The output runs backwards and `at` is already past the piece, so the piece's lowest
        // address is one element above `at`.
        kernel_.gatherers[k](source.data + source.at + dense.step, source.row_step,
                             {dense.data, (count - 1) * dense.step, -dense.step, dense.row_step},
                             count, rows, !takes_whole_rows || source.row_step < 0);
      }
    }
  }

  const cpu_kernel& kernel_;
  const loop& loop_;
  cpu_plan plan_;
  index_t step_[max_rank];    // the extents of a panel
  index_t panels_[max_rank];  // their number along each axis
  index_t count_ = 1;
};

/// Plans a simplified loop and runs it in any order. Returns the plan.
STRATA_RARE cpu_plan run_panels(const cpu_kernel& kernel, loop& l, int threads,
                                const cpu_tuning& tuning) {
  const cpu_plan plan = kernel.dense == nullptr
                            ? plan_subarrays_on_cpu(l, kernel.needs, threads, tuning)
                            : plan_cpu(l, kernel.needs, threads, tuning);
  const temp_buffer scratch = provide_scratch(l, threads);
  const panel_walker walker(kernel, l, plan);
  parallel_for(walker.count(), threads,
               [&](index_t begin, index_t end) { walker.run(begin, end, team_member(threads)); });
  return plan;
}

/// Runs a loop in the order of its axes; returns false as soon as the function does.
inline bool run_panels_in_order(const cpu_kernel& kernel, loop& l) {
  pad_to_two_axes(l);
  const temp_buffer scratch = provide_scratch(l, 1);
  const panel_walker walker(kernel, l, {cpu_path::strided, l.extent[0], l.extent[1], false, false});
  return walker.run(0, walker.count());
}

}  // namespace strata::inline STRATA_ABI::detail

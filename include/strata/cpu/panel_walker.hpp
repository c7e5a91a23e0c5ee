// Walks the blocks of a planned loop. Knows no function and no element type.
#pragma once

#include "../plan/cpu/elementwise.hpp"
#include "../runtime/memory/temp_buffer.hpp"
#include "gather.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A body with its type erased.
struct cpu_kernel {
  const void* body;
  bool (*strided)(const void* body, const cursor*, index_t length, index_t rows);
  // Null if the calls have parts.
  void (*dense)(const void* body, const cursor*, index_t length, index_t rows, bool streams);
  const cpu_track* wishes;         // for each track
  const gather_function* stagers;  // likewise
};

/// From one thread's scratch memory to the next one's; they share no cache line.
inline index_t scratch_pitch(const track& t) {
  return round_up(t.subarray_bytes(), host_alignment);
}

/// Gives each scratch track that has no memory yet some for every thread.
STRATA_RARE temp_buffer provide_scratch(const loop& l, int threads) {
  const auto needs = [&](const track& t) {
    return t.mode == access::scratch && t.data == nullptr ? scratch_pitch(t) * threads : 0;
  };
  index_t bytes = 0;
  for (const track& t : l) bytes += needs(t);
  temp_buffer memory("scratch", memory_kind::host, bytes);
  for (track& t : l) {
    if (needs(t) == 0) continue;
    bytes -= needs(t);
    t.data = memory.data() + bytes;
  }
  return memory;
}

class panel_walker {
 public:
  STRATA_PLAIN panel_walker(const cpu_kernel& kernel, const loop& l, const cpu_plan& plan)
      : kernel_(kernel), loop_(l), plan_(plan) {
    for (int d = 0; d < l.rank; ++d) {
      step_[d] = d == 0 ? plan.length : d == 1 ? plan.rows : 1;
      blocks_[d] = step_[d] == l.extent[d] ? 1 : divide_up(l.extent[d], step_[d]);
      count_ *= blocks_[d];
    }
  }

  index_t count() const { return count_; }

  /// Runs the blocks from `begin` to `end`; returns false as soon as the function does.
  STRATA_PLAIN bool run(index_t begin, index_t end, int member = 0) const {
    auto* cursors =
        static_cast<cursor*>(__builtin_alloca(sizeof(cursor) * (2 * loop_.track_count + 1)));
    index_t index[max_rank] = {};
    for (index_t d = 0, rest = begin; rest != 0; rest /= blocks_[d++]) {
      index[d] = rest % blocks_[d] * step_[d];
    }
    const temp_buffer stage =
        plan_.gathers ? temp_buffer("foreach", memory_kind::host, staging_bytes()) : temp_buffer();
    const streaming_scope scope{plan_.path == cpu_path::streaming};
    for (index_t block = begin; block < end; ++block) {
      const index_t length = lesser(plan_.length, loop_.extent[0] - index[0]);
      const index_t rows = lesser(plan_.rows, loop_.extent[1] - index[1]);
      point_at(index, member, cursors);
      if (plan_.path == cpu_path::strided && plan_.gathers) {
        run_gathered(cursors, cursors + loop_.track_count, length, stage.data());
      } else if (plan_.path == cpu_path::strided) {
        if (!kernel_.strided(kernel_.body, cursors, length, rows)) return false;
      } else if (plan_.gathers) {
        run_staged(cursors, cursors + loop_.track_count, length, rows, stage.data(), scope.streams);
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

  void point_at(const index_t* index, int member, cursor* out) const {
    for (const track& t : loop_) {
      index_t at = t.mode == access::scratch ? member * scratch_pitch(t) : t.start;
      for (int d = 0; d < loop_.rank; ++d) at += index[d] * t.stride[d];
      *out++ = {t.data, at, t.stride[0], t.stride[1]};
    }
  }

  /// An odd number of cache lines, so that a column of the buffer spreads over the cache's sets.
  index_t pitch(const track& t) const {
    const index_t bytes = t.whole != nullptr ? t.subarray_bytes() : plan_.piece * t.size;
    return (divide_up(bytes, cache_line) | 1) * cache_line;
  }

  index_t staging_bytes() const {
    index_t bytes = 0;
    for (int k = 0; k < loop_.track_count; ++k) {
      const track& t = loop_.tracks[k];
      if (plan_.path == cpu_path::strided) {
        if (needs_subarray_gather(&t, kernel_.wishes[k])) bytes += pitch(t) * plan_.length;
      } else if (needs_gather(t, kernel_.wishes[k])) {
        bytes += pitch(t) * plan_.rows;
      }
    }
    return bytes;
  }

  /// Runs a row of calls on dense copies of their strided parts, and copies written ones back.
  STRATA_RARE void run_gathered(const cursor* sources, cursor* staged, index_t length,
                                char* stage) const {
    for (int k = 0; k < loop_.track_count; ++k) staged[k] = sources[k];
    for (int k = 0; k < loop_.track_count; ++k) {
      const track& t = loop_.tracks[k];
      if (!needs_subarray_gather(&t, kernel_.wishes[k])) continue;
      const cursor from{sources[k].data, sources[k].at, sources[k + 1].at * t.size, t.stride[0]};
      if (t.mode != access::discard) {
        kernel_.stagers[k](stage, pitch(t), from, t.whole->subarray_size, length);
      }
      staged[k] = {stage, 0, pitch(t), 0};
      staged[k + 1].at = 1;
      stage += pitch(t) * length;
    }
    kernel_.strided(kernel_.body, staged, length, 1);
    for (int k = 0; k < loop_.track_count; ++k) {
      const track& t = loop_.tracks[k];
      if (!t.is_written() || !needs_subarray_gather(&t, kernel_.wishes[k])) continue;
      kernel_.stagers[k](sources[k].data + sources[k].at, sources[k + 1].at * t.size,
                         {staged[k].data, 0, pitch(t), t.size}, length, t.whole->subarray_size);
    }
  }

  /// Runs a block piece by piece, each time pointing `staged` at copies of the strided tracks.
  void run_staged(cursor* sources, cursor* staged, index_t length, index_t rows, char* stage,
                  bool streams) const {
    // Pieces after the first start on a cache line of the lead.
    index_t count = plan_.piece;
    if (count < length) {
      const track* lead = lead_of(loop_);
      const cursor& c = sources[lead - loop_.tracks];
      count -= reinterpret_cast<index_t>(c.data + c.at) % cache_line / lead->size;
    }
    for (; length > 0; length -= count, count = plan_.piece) {
      count = lesser(count, length);
      char* next = stage;
      for (int k = 0; k < loop_.track_count; ++k) {
        const track& t = loop_.tracks[k];
        cursor& source = sources[k];
        if (needs_gather(t, kernel_.wishes[k])) {
          const bool repeats = source.row_step == 0;
          if (t.mode != access::discard)
            kernel_.stagers[k](next, pitch(t), source, count, repeats ? 1 : rows);
          staged[k] = {next, 0, t.size, repeats ? 0 : pitch(t)};
          next += pitch(t) * plan_.rows;
        } else {
          staged[k] = {source.data, source.at, source.step, source.row_step};
        }
        source.at += count * source.step;
      }
      kernel_.dense(kernel_.body, staged, count, rows, streams);
      for (int k = 0; k < loop_.track_count; ++k) {
        const track& t = loop_.tracks[k];
        if (!t.is_written() || !needs_gather(t, kernel_.wishes[k])) continue;
        // It runs backwards, so the piece's lowest element is the last that `at` has passed.
        kernel_.stagers[k](sources[k].data + sources[k].at + t.size, sources[k].row_step,
                           {staged[k].data, (count - 1) * t.size, -t.size, staged[k].row_step},
                           count, rows);
      }
    }
  }

  const cpu_kernel& kernel_;
  const loop& loop_;
  cpu_plan plan_;
  index_t step_[max_rank];
  index_t blocks_[max_rank];
  index_t count_ = 1;
};

/// Runs a simplified loop in any order.
STRATA_RARE cpu_plan run_panels(const cpu_kernel& kernel, loop& l, int threads,
                                const cpu_tuning& tuning) {
  const cpu_plan plan = kernel.dense == nullptr
                            ? plan_subarrays_on_cpu(l, kernel.wishes, threads, tuning)
                            : plan_cpu(l, kernel.wishes, threads, tuning);
  const temp_buffer scratch = provide_scratch(l, threads);
  const panel_walker walker(kernel, l, plan);
  share(walker.count(), threads,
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

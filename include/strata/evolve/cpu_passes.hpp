// Runs the passes of an `evolve` on the CPU, where each thread takes blocks through its cache.
//
// The margins of a block are computed twice, which only pays while the function is cheap beside the
// memory traffic. So each pass measures the two, and the next takes its depth from that. A cell's
// arithmetic is the same in any block, so the depth changes no result.
#pragma once

#include "buffered_block.hpp"
#include "stagewise.hpp"

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpass-failed"  // not every function can be vectorised
#elif defined(__CUDACC__)
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1675  // nvcc passes on a pragma that it does not know
#endif

namespace strata::inline STRATA_ABI::detail {

/// The vectorised loop over a box of a buffer, in the form that `multiversioned` takes.
///
/// It goes through a row in aligned groups of Group cells. Each end of the row gets one more group,
/// which overlaps its neighbour. That is quicker than single calls.
template <class Calls, index_t Group>
struct buffered_rows {
  using box = basic_box<index_t[3], index_t[3]>;

  template <isa>
  STRATA_INLINE static void run(const Calls* given, const box* cells) {
    const Calls calls = *given;  // a copy, which no store can change
    const index_t begin = cells->offset[2];
    const index_t end = end_on(*cells, 2);
    const index_t aligned = round_up(begin, Group);
    const index_t starts[] = {begin, aligned, end - Group};
    const index_t groups[] = {begin != aligned, (end - aligned) / Group, end % Group != 0};
    for (index_t z = cells->offset[0], end_z = end_on(*cells, 0); z < end_z; ++z) {
      for (index_t y = cells->offset[1], end_y = end_on(*cells, 1); y < end_y; ++y) {
        STRATA_KEEP_LOOP
        for (int part = 0; part != 3; ++part) {
          const index_t first = starts[part];
          const index_t length = groups[part] * Group;
          STRATA_INDEPENDENT
          for (index_t i = 0; i < length; ++i) calls(z, y, first + i);
        }
      }
    }
  }

  /// For `multiversioned::mention_calls`.
  static void call_once(const Calls* calls, const box*) { (*calls)(0, 0, 0); }
};

/// The Team of a buffered_block that is one CPU thread.
template <index_t Group>
struct one_thread {
  using index = index_t;
  using box = basic_box<index[3], index[3]>;

  STRATA_ANY_SIDE
  template <class Work>
  STRATA_HD static void for_each(const box& cells, const Work& work) {
    for (index z = cells.offset[0]; z < end_on(cells, 0); ++z) {
      for (index y = cells.offset[1]; y < end_on(cells, 1); ++y) {
        for (index x = cells.offset[2]; x < end_on(cells, 2); ++x) work(z, y, x);
      }
    }
  }

  STRATA_ANY_SIDE
  template <class Calls>
  STRATA_HD static void run_calls(const box& cells, const box& called, const Calls& calls) {
    using versions = multiversioned<buffered_rows<Calls, Group>, const Calls*, const box*>;
    const box both = intersection(cells, called);
    if (both.shape[2] < Group) {
      for_each(both, calls);
    } else {
      versions::compiled_for(best_isa())(&calls, &both);
    }
    if constexpr (Calls::may_skip) {
      for_each_slab_outside(cells, called, [&](const box& slab) {
        for_each(slab, [&](index z, index y, index x) { calls.keep(z, y, x); });
      });
    }
  }

  template <class T>
  STRATA_HD static void copy(const box& cells, const cell_copy<T>& copy) {
    if (copy.from.stride[2] != 1 || copy.to.stride[2] != 1) return for_each(cells, copy);
    box starts = cells;
    starts.shape[2] = 1;
    for_each(starts, [&](index z, index y, index x) {
      STRATA_BUILTIN(memcpy)(static_cast<void*>(copy.to.template at<T>(z, y, x)),
                             copy.from.template at<T>(z, y, x), cells.shape[2] * sizeof(T));
    });
  }

  STRATA_HD static void barrier() {}
};

template <class Backend, class Scheme>
class cpu_passes {
  static constexpr int count = Scheme::operand_count;
  /// The cells that fill a cache line of every field.
  static constexpr index_t group =
      greater<index_t>(cache_line >> log2_up(Scheme::smallest_size), 1);

 public:
  /// `largest` is the largest pass to come, with the most steps that it may take. Unless
  /// `is_depth_given`, it may take fewer.
  cpu_passes(const Backend& backend, const Scheme& scheme, const evolve_pass<count>& largest,
             bool is_depth_given, const evolve_tuning& tuning)
      : backend_(backend),
        scheme_(scheme),
        tuning_(tuning),
        most_steps_(largest.steps),
        is_depth_given_(is_depth_given) {
    // The choice of the loop must not depend on the threads or on timings, since the two loops may
    // fuse other multiplies and adds.
    plan_ = plan_depth(largest.domain, largest.target, most_steps_, is_depth_given, costs_);
    is_stagewise_ =
        tuning.is_stagewise || !plan_.fits() ||
        (!is_depth_given && plan_.cost > stagewise_cost(largest.domain, largest.target, costs_));
    if (is_stagewise_) return;
    const index_t calls = lesser(cells_in(largest.target.shape), bytes_worth_a_team) *
                          lesser<index_t>(most_steps_, 8);
    costs_.workers = team_size(calls * buffered_cell_bytes<Scheme> / 2, backend.threads);
    buffers_ = temp_buffer("evolve", memory_kind::host, costs_.workers * buffer_bytes());
    // The first pass is shallow, in case the function is costly.
    if (!is_depth_given) costs_.call = 2;
    replan(largest);
  }

  index_t depth() const { return is_stagewise_ ? 1 : plan_.depth; }

  void run(const evolve_pass<count>& pass) {
    if (is_stagewise_) return stagewise_.run(backend_, scheme_, pass, tuning_);
    block_grid grid = plan_.grid;
    grid.box = pass.target;
    const auto threads = static_cast<int>(costs_.workers);
    double moving = 0;  // the seconds that the first thread spent on loads and stores
    double calling = 0;
    parallel_for(grid.count(), threads, [&](index_t begin, index_t end) {
      char* const memory = buffers_.data() + team_member(threads) * buffer_bytes();
      one_thread<group> team;
      for (index_t number = begin; number != end; ++number) {
        buffered_block<Scheme, decltype(team)> block(team, scheme_, pass, grid.block(number),
                                                     grid.padded, memory);
        const double start = seconds_now();
        block.load();
        const double loaded = seconds_now();
        block.advance();
        const double advanced = seconds_now();
        block.store();
        if (begin != 0) continue;
        moving += loaded - start + seconds_now() - advanced;
        calling += advanced - loaded;
      }
    });
    if (is_depth_given_ || moving <= 0) return;
    const double call = calling / moving / static_cast<double>(pass.steps * Scheme::stage_count);
    if (call > costs_.call / 2 && call < costs_.call * 2) return;
    costs_.call = call;
    replan(pass);
  }

 private:
  void replan(const evolve_pass<count>& pass) {
    plan_ = plan_depth(pass.domain, pass.target, most_steps_, is_depth_given_, costs_);
  }

  index_t buffer_bytes() const {
    return round_up(
        round_up(costs_.capacity, buffered_cell_multiple<Scheme>) * buffered_cell_bytes<Scheme>,
        host_alignment);
  }

  const Backend& backend_;
  const Scheme& scheme_;
  const evolve_tuning& tuning_;
  index_t most_steps_;
  bool is_depth_given_, is_stagewise_ = false;
  block_costs costs_{.capacity = tuning_.cpu_block_bytes / buffered_cell_bytes<Scheme>,
                     .row_multiple = group,
                     .row_cost = 4 * group,
                     .workers = 1,
                     .call = 0.25,
                     .per_stage = 100,
                     .per_pass = 3000};
  block_plan plan_;
  temp_buffer buffers_;  // one for each thread
  stagewise_passes<Scheme> stagewise_;
};

}  // namespace strata::inline STRATA_ABI::detail

#ifdef __clang__
#pragma clang diagnostic pop
#elif defined(__CUDACC__)
#pragma nv_diagnostic pop
#endif

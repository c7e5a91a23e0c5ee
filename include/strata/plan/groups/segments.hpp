// Plans a reduction by groups for the GPU. See loop.hpp for the terms.
//
// The positions are sorted by label into a list of *members*, and each group's members are cut into
// *segments*. A team of threads reduces one segment for a few results, so the order of the terms
// follows from the labels alone. If a group has several segments, each leaves a row of *partial*
// accumulators, and a further pass reduces those rows by the same method.
#pragma once

#include <vector>

#include "../gpu/grid.hpp"
#include "loop.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Measured on an H100 against mean_by_month and mean_by_region of strata-bench.
struct gpu_group_tuning {
  index_t least_chain = 32, longest_chain = 1024;  // members for one thread
  index_t enough_threads = 1 << 19;                // with fewer, chains are shortened
  index_t least_share = 8;                         // members that make another thread worthwhile
  index_t span_bytes = 48 << 10;  // of the operands in shared memory; see spans.hpp
  index_t least_span = 256, least_span_share = 4;  // positions; members of a group in a span
  index_t enough_bundles = 1 << 14;                // of spans, for all results together
  index_t partial_bytes = 256 << 20;               // of one launch
  index_t most_threads = 1 << 30;                  // of one launch
};

inline constexpr gpu_group_tuning default_gpu_group_tuning;

/// The results for which one thread has an accumulator.
inline constexpr int results_per_thread = 4;

struct segment {
  unsigned begin, end;  // in the list of members; they are equal for an empty group
  int label;
  int partial;  // its row of partial accumulators, or -1 if it is its group's only segment
};

struct segment_plan {
  /// The segments and then the members, as one upload.
  std::vector<unsigned> tables;
  index_t segment_count = 0;
  std::vector<int> partial_labels;
  int team_shift = 0;  // log2 of the threads in a team

  static constexpr index_t words_in_segment = sizeof(segment) / sizeof(unsigned);
};

/// The teams that a segment needs to cover all results.
inline index_t teams_per_segment(const loop& l, const kept_axes& kept) {
  const index_t length = kept.rank > 0 ? l.extent[0] : 1;
  return kept.size / length * divide_up(length, results_per_thread);
}

/// Plans a loop whose kept axes come first. With `lists_empty`, an empty group gets a segment too.
inline segment_plan plan_segments(const loop& l, const kept_axes& kept, const label_table& labels,
                                  bool lists_empty, const gpu_group_tuning& tuning) {
  struct label_run {
    int label;
    unsigned start, count;
  };
  std::vector<label_run> runs;
  std::vector<unsigned> sizes(labels.groups);
  index_t members = 0;
  index_t filled_groups = 0;
  for_each_label_run({l, kept.rank, labels}, [&](int label, index_t start, index_t count) {
    runs.push_back({label, static_cast<unsigned>(start), static_cast<unsigned>(count)});
    filled_groups += sizes[label] == 0 ? 1 : 0;
    sizes[label] += count;
    members += count;
  });

  // Neighbouring threads must read neighbouring memory. So they take different results if the kept
  // axes are the fastest, and otherwise different members.
  segment_plan plan;
  if (!kept.are_fastest) {
    const index_t usual_size = members / greater<index_t>(filled_groups, 1);
    plan.team_shift = log2_down(lesser(usual_size / tuning.least_share, warp_threads));
  }
  const index_t teams = lesser(teams_per_segment(l, kept), tuning.enough_threads);
  const index_t longest =
      clamped(members * teams / tuning.enough_threads, tuning.least_chain, tuning.longest_chain)
      << plan.team_shift;

  const auto segments_for = [&](index_t size) {
    return size == 0 && lists_empty ? 1 : divide_up(size, longest);
  };
  for (const unsigned size : sizes) plan.segment_count += segments_for(size);
  plan.tables.resize(plan.segment_count * plan.words_in_segment + members);
  unsigned* next = plan.tables.data();
  index_t first = 0;
  for (int label = 0; label < labels.groups; ++label) {
    const index_t size = sizes[label];
    const index_t count = segments_for(size);
    for (index_t k = 0; k < count; ++k, next += plan.words_in_segment) {
      const segment one{static_cast<unsigned>(first + size * k / count),
                        static_cast<unsigned>(first + size * (k + 1) / count), label,
                        count == 1 ? -1 : static_cast<int>(plan.partial_labels.size())};
      memcpy_fixed<sizeof one>(next, &one);
      if (count > 1) plan.partial_labels.push_back(label);
    }
    sizes[label] = first;  // from here on, the place of the group's next member
    first += size;
  }
  for (const label_run& run : runs) {
    unsigned* const to = next + sizes[run.label];
    for (unsigned k = 0; k < run.count; ++k) to[k] = run.start + k;
    sizes[run.label] += run.count;
  }
  return plan;
}

}  // namespace strata::inline STRATA_ABI::detail

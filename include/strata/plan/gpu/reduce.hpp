// Plans one pass of a reduction on the GPU. See ../reducer.hpp for the terms.
//
// Threads load packs along axis 0, as in any loop. If that axis is reduced, the reduction runs
// *along* the packs, and a pack's elements go to one result. If it is kept, the reduction runs
// *across* them, and each element has a result of its own.
//
// A *team* is the threads of a thread block that work on the same result, or across on the same
// pack of results. Each thread reduces a *chain* of packs, and the team then combines its
// accumulators. If one team cannot take all the terms, they are cut into splits.
#pragma once

#include "../reduction_passes.hpp"
#include "elementwise.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Which kernels were compiled for a reduction. `reduce_variants` in gpu/reduce.hpp decides that.
struct reduce_kernels {
  int pack_along, pack_across, narrow_pack;
  int threads;
};

template <class V>
inline constexpr reduce_kernels reduce_kernels_of{V::pack_along, V::pack_across, V::narrow_pack,
                                                  V::threads};

/// Measured on an H100 against the sums of strata-bench and their sweep.
struct gpu_reduce_tuning {
  index_t chain = 32;            // packs for one thread, at most
  index_t least_chain = 4;       // a multiple of the packs that a thread loads at a time
  index_t enough_blocks = 1024;  // to fill the GPU; with fewer, chains are shortened
  index_t least_width = 32;      // neighbouring packs that a thread block takes across
};

inline constexpr gpu_reduce_tuning default_gpu_reduce_tuning;

struct gpu_reduce_plan {
  reduce_grid grid;
  int pack;
  bool across, whole;         // `whole`: every pack is complete and aligned
  unsigned align_mask;        // as in gpu_grid
  index_t row_items, splits;  // `row_items`: the packs in a row
  unsigned blocks;
};

/// Plans one piece of a simplified loop. Reorders the axes so that all reduced ones come first if
/// axis 0 is reduced, and all kept ones if it is kept.
STRATA_RARE gpu_reduce_plan plan_gpu_reduce(loop& l, const reduce_kernels& kernels,
                                            const gpu_reduce_tuning& tuning) {
  gpu_reduce_plan plan{};
  plan.across = !is_reduced(l, 0);
  for (int d = 1, alike = 1; d < l.rank; ++d) {
    if (is_reduced(l, d) == plan.across) continue;
    for (int e = d; e > alike; --e) swap_axes(l, e, e - 1);
    ++alike;
  }

  plan.pack = plan.across ? kernels.pack_across : kernels.pack_along;
  if (2 * l.extent[0] <= plan.pack) plan.pack = lesser(plan.pack, kernels.narrow_pack);
  plan.whole = plan.pack > 1 && is_aligned(l, plan.pack);
  index_t length = l.extent[0];
  // Align the packs of long rows on the lead track. Across, that cannot be done, because every row
  // must be cut into the same packs.
  if (const track* lead = lead_track(l); plan.pack > 1 && !plan.whole && !plan.across &&
                                         lead->stride[0] == lead->size &&
                                         length >= 8 * index_t{plan.pack}) {
    plan.align_mask = static_cast<unsigned>(plan.pack * lead->size - 1);
    length += phases_of(l, *lead, 0, plan.align_mask + 1).most;
  }
  plan.row_items = divide_up(length, plan.pack);

  index_t results = 1;
  index_t terms = 1;
  for (int d = 0; d < l.rank; ++d) {
    (is_reduced(l, d) ? terms : results) *= d == 0 ? plan.row_items : l.extent[d];
  }
  reduce_grid& grid = plan.grid;
  // If each result is a single pack, the results are handed out as if they were terms, so that a
  // thread has several loads in flight.
  grid.term_is_result = terms == 1 && !plan.across;
  if (grid.term_is_result) swap_values(results, terms);

  // The largest team that leaves each thread a short chain. Across, a thread block must also take
  // enough neighbouring results for its loads to coalesce.
  const int threads_shift = log2_down(kernels.threads);
  int team_shift = lesser(log2_down(terms / tuning.least_chain), threads_shift);
  if (plan.across) {
    team_shift = lesser(team_shift, threads_shift - log2_up(lesser(results, tuning.least_width)));
  }
  const index_t team = index_t{1} << team_shift;
  const index_t blocks_per_split = divide_up(results, kernels.threads / team);
  index_t chain = grid.term_is_result ? tuning.least_chain : tuning.chain;
  if (terms > team * chain) {
    // Shorten the chains until there are enough thread blocks, and then even out the splits. Chains
    // of single elements may shrink to 1, since those may be slow calls, as with edge rules.
    const index_t least =
        plan.pack == 1 && !plan.across && !grid.term_is_result ? 1 : tuning.least_chain;
    chain =
        clamped<index_t>(blocks_per_split * terms / (team * tuning.enough_blocks), least, chain);
    chain = round_up(divide_up(terms, team * divide_up(terms, team * chain)),
                     lesser(chain, tuning.least_chain));
  }
  const index_t splits = divide_up(terms, team * chain);

  grid.results = static_cast<unsigned>(results);
  grid.terms = static_cast<unsigned>(terms);
  grid.result_step = plan.across ? 1 : grid.terms;
  grid.term_step = plan.across ? grid.results : 1;
  grid.split_terms = static_cast<unsigned>(team * chain);
  grid.blocks_per_split = make_divider(blocks_per_split);
  grid.team_shift = team_shift;
  grid.member_shift = plan.across ? threads_shift - team_shift : 0;
  plan.splits = grid.term_is_result ? 1 : splits;
  plan.blocks = static_cast<unsigned>(blocks_per_split * splits);
  return plan;
}

/// Fills in `grid`, and one of `tracks` for each track, for a planned pass.
STRATA_RARE void describe_reduction(const loop& l, const gpu_reduce_plan& plan, gpu_grid& grid,
                                    gpu_track* tracks) {
  grid.align_mask = plan.align_mask;
  describe_rows(l, plan.pack, plan.row_items, grid, tracks);
}

}  // namespace strata::inline STRATA_ABI::detail

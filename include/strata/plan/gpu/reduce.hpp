// Lays out one pass of a reduction on the GPU.
//
// Threads load packs along axis 0, as in any loop. If that axis is reduced, a pack's elements go
// to one result; if it is kept, the reduction runs *across* the packs and each element has its own.
#pragma once

#include "../reduction_passes.hpp"
#include "elementwise.hpp"

namespace strata::inline STRATA_ABI::detail {

/// What was compiled for a reduction.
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
  index_t least_chain = 4;       // a multiple of those that it loads at a time
  index_t enough_blocks = 1024;  // to fill the GPU; with fewer, chains are shortened
  index_t least_width = 32;      // neighbouring packs that a block takes across
};

struct gpu_reduce_plan {
  reduce_grid grid;
  int pack;
  bool across, whole;
  unsigned align_mask;
  index_t row_items, splits;
  unsigned blocks;
};

/// Plans one piece of a simplified loop, and puts the axes that are like axis 0 first.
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
  // Across, every row must be cut into the same packs.
  if (const track* lead = lead_of(l); plan.pack > 1 && !plan.whole && !plan.across &&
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
  // Results of one pack each are handed out like terms, so that a thread has several in flight.
  grid.spreads = terms == 1 && !plan.across;
  if (grid.spreads) swap_values(results, terms);

  const int threads_shift = log2_down(kernels.threads);
  int team_shift = lesser(log2_down(terms / tuning.least_chain), threads_shift);
  if (plan.across) {
    team_shift = lesser(team_shift, threads_shift - log2_up(lesser(results, tuning.least_width)));
  }
  const index_t team = index_t{1} << team_shift;
  const index_t groups = divide_up(results, kernels.threads / team);
  index_t chain = grid.spreads ? tuning.least_chain : tuning.chain;
  if (terms > team * chain) {
    // Single elements may be slow calls, such as those with edge rules.
    const index_t least = plan.pack == 1 && !plan.across && !grid.spreads ? 1 : tuning.least_chain;
    chain = clamped<index_t>(groups * terms / (team * tuning.enough_blocks), least, chain);
    chain = round_up(divide_up(terms, team * divide_up(terms, team * chain)),
                     lesser(chain, tuning.least_chain));
  }
  const index_t shares = divide_up(terms, team * chain);

  grid.results = static_cast<unsigned>(results);
  grid.terms = static_cast<unsigned>(terms);
  grid.result_step = plan.across ? 1 : grid.terms;
  grid.term_step = plan.across ? grid.results : 1;
  grid.share = static_cast<unsigned>(team * chain);
  grid.groups = make_divider(groups);
  grid.team_shift = team_shift;
  grid.member_shift = plan.across ? threads_shift - team_shift : 0;
  plan.splits = grid.spreads ? 1 : shares;
  plan.blocks = static_cast<unsigned>(groups * shares);
  return plan;
}

/// Fills `grid`, and one of `tracks` for each track.
STRATA_RARE void describe_reduction(const loop& l, const gpu_reduce_plan& plan, gpu_grid& grid,
                                    gpu_track* tracks) {
  grid.align_mask = plan.align_mask;
  describe_rows(l, plan.pack, plan.row_items, grid, tracks);
}

}  // namespace strata::inline STRATA_ABI::detail

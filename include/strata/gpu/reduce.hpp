// One thread's work in the reduce kernel, and the choice among that kernel's forms.
// plan/gpu/reduce.hpp explains teams, and reducing along or across. Needs no standard header.
//
// Each thread reduces its own terms in `accumulate`. Its team then combines the threads'
// accumulators as a tree in shared memory, with one `combine` for each level. In `finish`, the
// team's first thread stores the result.
#pragma once

#include "stencil/reduce.hpp"
#include "variants.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Which forms of the reduce kernel are compiled for a reduction. Keeps is false if the reduction
/// keeps no axis, and so has one result.
template <class Reducer, class Body, int Rank, bool Keeps>
struct reduce_variants {
  static constexpr int size = sizeof(typename Reducer::accumulator);
  static constexpr int shared_bytes = 48 << 10;
  static_assert(size * 32 <= shared_bytes,
                "On the GPU an accumulator can have at most 1536 bytes.");

  static constexpr bool keeps = Keeps;
  static constexpr int rank = is_partial<Body> && !Keeps ? 1 : greater(Rank, 1);
  static constexpr int threads = size * thread_block_size <= shared_bytes ? thread_block_size : 32;
  /// Whether the reduction runs in the bricks of a stencil, and not in the rows of any other loop.
  static constexpr bool in_bricks = Body::has_windows && !Keeps && threads == thread_block_size;
  static constexpr int pack_along = is_partial<Body> ? 1 : variants<Body, Rank>::pack;
  /// Across, each element of a pack has an accumulator in registers, which limits the pack's size.
  static constexpr int pack_across = [] {
    int pack = Keeps ? pack_along : 1;
    while (pack > 1 && pack * size > 128) pack /= 2;
    return pack;
  }();
  /// A smaller pack for rows that are too short for those two, as the channels of an image are.
  static constexpr int narrow_pack = Keeps ? 4 : pack_bytes;
};

template <class Reducer, class Body, int Rank>
struct reduce_params {
  Reducer reducer;
  Body body;
  elementwise_params<Rank, Body::tracks + 1> rows;
  reduce_grid grid;
  reduce_target target;
};

template <class Reducer, class Body, int Rank, int Threads, int P, pack_kind Kind, bool Across>
class reduce_thread {
  using A = typename Reducer::accumulator;
  using term_packs = pack_set<Body, P, Kind, Body::tracks + 1>;
  static constexpr int accumulators = Across ? P : 1;
  /// The packs that a thread loads at a time. More would hide more latency, but would take
  /// registers from other threads.
  static constexpr int packs_in_flight = P == 1                                ? 4
                                         : Body::tracks > 1                    ? 1
                                         : Kind == pack_kind::whole && !Across ? 4
                                                                               : 2;

 public:
  using launch_type = reduce_params<Reducer, Body, Rank>;
  using shared_type = cell<A>[accumulators][Threads];
  static constexpr int threads = Threads;
  static constexpr int least_blocks = 0;  // no limit on the registers

  STRATA_DEVICE reduce_thread(const launch_type& launch, shared_type& shared, unsigned thread_block,
                              unsigned thread)
      : launch_(launch), shared_(shared), thread_(thread) {
    const reduce_grid& grid = launch.grid;
    const unsigned teams = Threads >> grid.team_shift;
    split_ = grid.blocks_per_split.quotient(thread_block);
    member_ = (thread >> grid.member_shift) & ((1U << grid.team_shift) - 1);
    const unsigned team =
        (grid.member_shift == 0 ? thread >> grid.team_shift : thread) & (teams - 1);
    result_ = (thread_block - split_ * grid.blocks_per_split.divisor) * teams + team;
  }

  /// Reduces this thread's terms, and leaves its accumulators in shared memory.
  STRATA_DEVICE void accumulate() const {
    const reduce_grid& grid = launch_.grid;
    const unsigned step = packs_in_flight << grid.team_shift;
    const unsigned begin = split_ * grid.split_terms;
    const unsigned end = result_ < grid.results ? lesser(begin + grid.split_terms, grid.terms) : 0;
    cell<A> so_far[accumulators];
    STRATA_UNROLL
    for (int j = 0; j < accumulators; ++j) so_far[j].value = launch_.reducer.identity;

    unsigned first = begin + member_;
    const auto& op = launch_.reducer.op;
    // bincount's operation has a second form, which it keeps for as long as the labels are
    // scattered. A branch between the two inside one loop would slow both.
    if constexpr (requires { op.for_scattered(); }) {
      STRATA_ROLLED
      for (bool suits = op.has_shared_bins(); suits && first < end; first += step) {
        add_packs(op.for_scattered(), first, end, so_far);
        suits = op.is_scattered(so_far->value);
      }
    }
    STRATA_ROLLED
    for (; first < end; first += step) add_packs(op, first, end, so_far);
    STRATA_UNROLL
    for (int j = 0; j < accumulators; ++j) shared_[j][thread_].value = so_far[j].value;
  }

  /// The number of threads whose accumulators the tree combines.
  STRATA_DEVICE unsigned team_size() const {
    return launch_.grid.term_is_result ? 1 : 1U << launch_.grid.team_shift;
  }

  /// One level of the tree: each of the team's first `half` threads adds the accumulators of the
  /// thread `half` places on. A barrier must come before each level.
  STRATA_DEVICE void combine(unsigned half) const {
    if (member_ >= half) return;
    STRATA_ROLLED
    for (int j = 0; j < accumulators; ++j) {
      accumulate_into(launch_.reducer.op, shared_[j][thread_].value,
                      shared_[j][thread_ + (half << launch_.grid.member_shift)].value);
    }
  }

  STRATA_DEVICE void finish() const {
    if (member_ != 0 || result_ >= launch_.grid.results || launch_.grid.term_is_result) return;
    pack_position<Body::tracks + 1> where;
    find(result_ * launch_.grid.result_step, where);
    STRATA_ROLLED
    for (int j = 0; j < accumulators; ++j) {
      if (accumulators == 1 || Kind == pack_kind::whole || where.has(j)) {
        store_result(shared_[j][thread_].value, where, j);
      }
    }
  }

 private:
  STRATA_DEVICE void find(unsigned item, pack_position<Body::tracks + 1>& where) const {
    find_pack<Body, Rank, P, Kind>(launch_.rows, item, where);
  }

  /// Loads this thread's next packs, from term `first` on, and adds their terms to the
  /// accumulators.
  STRATA_DEVICE void add_packs(const auto& op, unsigned first, unsigned end,
                               cell<A>* so_far) const {
    const reduce_grid& grid = launch_.grid;
    const auto* tracks = launch_.rows.tracks;
    term_packs packs[packs_in_flight];
    STRATA_UNROLL
    for (int u = 0; u < packs_in_flight; ++u) {
      const unsigned term = first + (u << grid.team_shift);
      find(result_ * grid.result_step + term * grid.term_step, packs[u].where);
      if (term >= end) packs[u].where.mask = 0;
    }
    // Nothing is computed between the loads. The last word of a misaligned pack's second vector is
    // never used, and arithmetic that was given its register would wait for that load to finish.
    STRATA_UNROLL
    for (int u = 0; u < packs_in_flight; ++u) {
      if (packs[u].where.mask != 0) packs[u].start_loads(tracks);
    }
    STRATA_UNROLL
    for (int u = 0; u < packs_in_flight; ++u) {
      if (packs[u].where.mask != 0) packs[u].finish_loads(tracks);
    }
    STRATA_UNROLL
    for (int u = 0; u < packs_in_flight; ++u) {
      if (packs[u].where.mask != 0) add_terms(op, packs[u], so_far);
    }
  }

  /// Calls the function on the elements of a loaded pack, and adds the terms to the accumulators.
  STRATA_DEVICE void add_terms(const auto& op, term_packs& packs, cell<A>* so_far) const {
    const auto* tracks = launch_.rows.tracks;
    const auto call = [&](int j, bool inside) {
      accumulate_into(op, so_far[Across ? j : 0].value,
                      static_cast<A>(packs.call(launch_.body, tracks, j, inside)));
    };
    // With windows, a pack is one element. A warp in the interior skips the edge rules.
    if (Body::has_edges && holds_for_warp(packs.is_inside(launch_.body, tracks))) {
      call(0, true);
    } else {
      STRATA_UNROLL
      for (int j = 0; j < P; ++j) {
        if (Kind == pack_kind::whole || packs.where.has(j)) call(j, false);
      }
    }
    packs.store(tracks);
    if (!Across && launch_.grid.term_is_result) {
      store_result(so_far->value, packs.where, 0);
      so_far->value = launch_.reducer.identity;
    }
  }

  STRATA_DEVICE void store_result(const A& value, const auto& where, int j) const {
    store_reduced(launch_.reducer, launch_.target,
                  where.count_at(launch_.rows.tracks, Body::tracks, j),
                  launch_.grid.term_is_result ? 0 : split_, value);
  }

  const launch_type& launch_;
  shared_type& shared_;
  unsigned thread_, member_;  // this thread's number in its thread block, and in its team
  unsigned split_, result_;   // what the team works on
};

template <class V, class Reducer, class Body, int P, bool Across, class Use>
void with_reduce_kernel_of(int pack, bool is_whole, const Use& use) {
  if constexpr (P > V::narrow_pack) {
    if (pack < P)
      return with_reduce_kernel_of<V, Reducer, Body, V::narrow_pack, Across>(pack, is_whole, use);
  }
  if constexpr (P > 1) {
    using aligned = reduce_thread<Reducer, Body, V::rank, V::threads, P, pack_kind::whole, Across>;
    if (is_whole) return use(static_cast<aligned*>(nullptr));
  }
  using any =
      reduce_thread<Reducer, Body, V::rank, V::threads, P, pack_kind::masked, (Across && P > 1)>;
  use(static_cast<any*>(nullptr));
}

/// Calls `use` with a null pointer to the reduce_thread type that a plan asks for.
template <class V, class Reducer, class Body, class Use>
void with_reduce_kernel(bool across, int pack, bool is_whole, const Use& use) {
  if constexpr (V::keeps) {
    if (across)
      return with_reduce_kernel_of<V, Reducer, Body, V::pack_across, true>(pack, is_whole, use);
  }
  with_reduce_kernel_of<V, Reducer, Body, V::pack_along, false>(pack, is_whole, use);
}

}  // namespace strata::inline STRATA_ABI::detail

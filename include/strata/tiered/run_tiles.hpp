// submit_in_tiles: runs a loop that has tiered operands as an ordinary loop on each tile. libstrata
// chooses the tiles and brings their elements into memory. This file points the tracks at them.
#pragma once

#include "../array/copy.hpp"
#include "operands.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The loop over one tile of `whole`. Its tracks are stored in `tracks`.
inline loop loop_on(const loop_tile& t, const loop& whole, track* tracks) {
  loop piece = whole;
  piece.tracks = tracks;
  std::copy(whole.begin(), whole.end(), tracks);
  for (int k = 0; k != whole.rank; ++k) {
    advance(piece, whole.rank - 1 - k, t.offset[k]);
    piece.extent[whole.rank - 1 - k] = t.shape[k];
  }
  return piece;
}

struct stays_in_memory {};

/// The operand in memory that a leaf becomes on a tile, if it is the tiered leaf number K.
template <int K, int Number, bool Writes, class Operand>
auto on_tile([[maybe_unused]] const leaf<Number, Writes, Operand>& one,
             [[maybe_unused]] const loop_tile& t) {
  if constexpr (Operand::is_tiered) {
    return one.operand.at(t.operands[K]);
  } else {
    return stays_in_memory{};
  }
}

/// The slot of a leaf on a tile, given the result of `on_tile`. Describes its tracks if it is
/// tiered.
template <int Rank, class Slot, int Number, bool Writes, class Operand, class InMemory>
Slot slot_on_tile(const Slot& given, const leaf<Number, Writes, Operand>&,
                  [[maybe_unused]] const InMemory& operand, [[maybe_unused]] track* tracks) {
  if constexpr (Operand::is_tiered) {
    return {operand.template bind<Rank, Writes>(tracks + Slot::track)};
  } else {
    return given;
  }
}

inline namespace STRATA_BUILD {

/// Describes a tiered array to libstrata, with the function that copies its elements.
template <class Executor, class Work, class T, int N, class Space>
array_use use_of(const tiered_array<T, N, Space>& a, int operand) {
  using B = bits_t<std::remove_const_t<T>>;
  array_use use{&internals::of(a), tier_of<Space>(), access::discard, operand};
  if constexpr (!Executor::on_gpu || std::is_same_v<Space, host>) {
    use.copier = copy_on_cpu<B, N>;
  } else if constexpr (Work::brings_kernels) {
    use.copier = copy_on_gpu<B, N, Work>;
  } else {
    use.copier = [](const prepared_loop& p) {
      copy_prepared<B, N, Space, Space>(current_executor(), p);
    };
  }
  return use;
}

template <class Executor, class Work, int Number, bool Writes, class Operand>
void add_use([[maybe_unused]] tiered_loop& l,
             [[maybe_unused]] const leaf<Number, Writes, Operand>& one) {
  if constexpr (Operand::is_tiered) {
    using T = typename decltype(one.operand.elements)::element_type;
    l.uses.push_back(use_of<Executor, Work>(one.operand.elements, Number));
    one.operand.kind.describe(l.uses.back(), Writes, std::is_const_v<T>);
  }
}

/// Copies the inputs in memory that outputs in memory overlap, once for all the tiles.
template <int Rank, class Executor, class Work>
alias_copies copy_aliased(const prepared_loop& p, [[maybe_unused]] const Work& work) {
  if constexpr (Executor::on_gpu && launchable<Work, Rank>) {
    using backend = decltype(gpu_backend_for<Rank>(work));
    if (gpu_in_use()) return {p, backend::memory, alias_copier<backend>};
  }
  if (Executor::on_gpu && p.any_aliased) wait_for_gpu(p.call);
  return {p, memory_kind::host, alias_copier<cpu_backend<true>>};
}

/// How a kind of work runs on tiles. Reductions and copies specialise this.
template <class Work>
struct tiled {
  /// Adds what libstrata must know of the work.
  template <class Executor>
  static void describe(const Work&, const loop&, tiered_loop&) {}

  /// Runs one tile, whose loop is `p`. `with_slots(use)` binds the tiered operands to the tile, and
  /// returns `use(slots)`.
  template <int Rank, class Executor, class Function, class WithSlots>
  static bool run(const Executor& on, const prepared_loop& p, const Work& work,
                  const Function& function, const WithSlots& with_slots, const tiered_loop&,
                  const loop_tile&) {
    return with_slots(
        [&](const auto& slots) { return submit<Rank>(on, p, work, function, slots); });
  }
};

/// `submit` for a loop whose tiered operands have no tracks yet. It waits until all tiles have run.
template <int Rank, class Executor, class Work, class Function, class... Slots, int... K,
          class... Leaves>
bool submit_in_tiles(const Executor& on, const prepared_loop& p, const Work& work,
                     const Function& function, const arguments<Slots...>& slots,
                     const items<std::integer_sequence<int, K...>, Leaves...>& leaves) {
  loop_scope scope(on, p);
  refuse_if_restricted(p.call, "use a tiered array");
  tiered_loop l{p.call, Rank, {}, {}, Executor::on_gpu, Executor::ordered, 0, 0, {}};
  for (int k = 0; k != Rank; ++k) l.extent[k] = p.l.extent[Rank - 1 - k];
  (add_use<Executor, Work>(l, item_at<K>(leaves)), ...);
  tiled<Work>::template describe<Executor>(work, p.l, l);
  scope.count_more_bytes(bytes_of(l));

  const alias_copies copies = copy_aliased<Rank, Executor>(p, work);
  l.run = [&](const loop_tile& t) {
    [[maybe_unused]] constexpr int most_extra_tracks = 2;  // as a reduction by groups has
    track tracks[(most_extra_tracks + ... + Slots::tracks)];
    loop piece = loop_on(t, p.l, tracks);
    // The tracks of windows and subarrays point into the results of `on_tile`, which therefore must
    // last until `use` returns.
    const auto with_slots = [&](const auto& use) {
      return use(arguments<Slots...>{{slot_on_tile<Rank>(
          argument_of<Slots>(slots), item_at<K>(leaves),
          on_tile<sum_of_first<K, int{Leaves::is_tiered}...>()>(item_at<K>(leaves), t),
          tracks)}...});
    };
    return tiled<Work>::template run<Rank>(on, {p.call, piece}, work, function, with_slots, l, t);
  };
  return run_tiles(l);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail

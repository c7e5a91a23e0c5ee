// A loop with tiered operands is an ordinary loop on each tile. libstrata chooses the tiles and
// brings their elements; here the tracks are moved to each, and the usual back end runs it.
#pragma once

#include "../reduce/reduce.hpp"
#include "operands.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The `out` of a reduction. Its elements have no address until a tile finishes.
template <class T, int N, class Space>
struct tiered_results : tiered_array<T, N, Space> {
  T* data() const { return nullptr; }
};

template <class T, int N, class Space>
tiered_results<T, N, Space> results_in(const tiered_array<T, N, Space>& out) {
  return {out};
}

template <class Reducing, class Out>
struct reducing_into_tiers : Reducing {
  static constexpr bool is_tiered = true;
  const Out& results;
};

template <class Reducing, class Out>
reducing_into_tiers<Reducing, Out> into_tiers(const Reducing& how, const Out& out) {
  return {how, out};
}

template <class Executor>
concept reduces = requires(const Executor& how) { how.reducer; };

/// The executor behind one that reduces or copies.
template <class Executor>
const auto& plain_of(const Executor& how) {
  if constexpr (requires { how.on; }) {
    return how.on;
  } else {
    return how;
  }
}

/// The part of `whole` that is a tile, with its tracks in `room`.
inline loop loop_on(const loop_tile& t, const loop& whole, track* room) {
  loop part = whole;
  part.tracks = room;
  std::copy(whole.begin(), whole.end(), room);
  for (int k = 0; k != whole.rank; ++k) {
    advance(part, whole.rank - 1 - k, t.offset[k]);
    part.extent[whole.rank - 1 - k] = t.shape[k];
  }
  return part;
}

struct stays_in_memory {};

/// The operand in memory that a use becomes on a tile, where it is tiered use number K.
template <int K, int Number, bool Writes, class Operand>
auto on_tile([[maybe_unused]] const use<Number, Writes, Operand>& u,
             [[maybe_unused]] const loop_tile& t) {
  if constexpr (Operand::is_tiered) {
    return u.operand.at(t.operands[K]);
  } else {
    return stays_in_memory{};
  }
}

template <int Rank, int Index, int Track, class Argument, int Number, bool Writes, class Operand,
          class InMemory>
slot<Index, Track, Argument> rebound(const slot<Index, Track, Argument>& given,
                                     const use<Number, Writes, Operand>&,
                                     [[maybe_unused]] const InMemory& operand,
                                     [[maybe_unused]] track* tracks) {
  if constexpr (Operand::is_tiered) {
    return {operand.template bind<Rank, Writes>(tracks + Track)};
  } else {
    return given;
  }
}

/// Makes a reduction leave accumulators where a tile says.
template <class Executor, class Reducer, bool Keeps>
reducing<Executor, Reducer, Keeps> leaving_accumulators(
    const reducing<Executor, Reducer, Keeps>& how, const loop_tile& t, const loop& l) {
  result_track(l) =
      track_at(t.accumulators, l.rank, sizeof(typename Reducer::accumulator), access::discard);
  return {{}, how.on, how.reducer, t.accumulators.data, false, false};
}

/// A bit for each axis, in C order, that a reduction's results do not have.
template <class Reducing>
unsigned reduced_axes([[maybe_unused]] const Reducing& how, const loop& l) {
  unsigned bits = 0;
  for (int k = 0; k != l.rank; ++k) {
    bool reduced = is_reduced(l, l.rank - 1 - k);
    if constexpr (Reducing::is_tiered) reduced = internals::of(how.results).extent[k] <= 1;
    bits |= (reduced ? 1U : 0U) << k;
  }
  return bits;
}

inline namespace STRATA_BUILD {

/// An executor may bring its own ways to copy on the GPU.
template <class Executor, class T, int N, class Space>
tiered_use use_of(const tiered_array<T, N, Space>& a, int operand) {
  using B = bits_t<std::remove_const_t<T>>;
  tiered_use use{&internals::of(a), tier_of<Space>(), access::discard, operand};
  if constexpr (!Executor::on_gpu || std::is_same_v<Space, host>) {
    use.copier = copy_on_cpu<B, N>;
  } else if constexpr (requires { typename Executor::has_own_copies; }) {
    use.copier = Executor::template own_copier<B, N>;
  } else {
    use.copier = [](const prepared_loop& j) {
      copy_prepared<B, N, Space, Space>(current_executor(), j);
    };
  }
  return use;
}

template <class Executor, int Number, bool Writes, class Operand>
void add_use([[maybe_unused]] tiered_loop& l,
             [[maybe_unused]] const use<Number, Writes, Operand>& u) {
  if constexpr (Operand::is_tiered) {
    using source = decltype(u.operand.elements);
    using T = typename source::element_type;
    l.uses.push_back(use_of<Executor>(u.operand.elements, Number));
    u.operand.kind.describe(l.uses.back(), Writes, std::is_const_v<T>);
  }
}

/// Runs a tile that combines rows of accumulators. `part` is the loop on it.
template <int Rank, class Reducing>
void combine_rows(const char* call, const Reducing& how, const tiered_loop& whole,
                  const loop_tile& t, const loop& part) {
  using reducer_type = std::remove_cvref_t<decltype(how.reducer)>;
  const track& results = result_track(part);
  track tracks[2] = {
      track_at(t.accumulators, Rank, sizeof(typename reducer_type::accumulator), access::read)};
  loop l = part;
  l.tracks = tracks;
  l.track_count = 2;
  loop_tile first_row = t;
  for (int k = 0; k != Rank; ++k) {
    if ((whole.reduced >> k & 1U) != 0) first_row.accumulators.extent[k] = 1;
  }
  auto to = leaving_accumulators(how, first_row, l);
  if (t.finishes) {
    tracks[1] = results;
    if constexpr (Reducing::is_tiered) {
      tracks[1] = track_at(t.operands[whole.uses.size() - 1], Rank,
                           sizeof(typename reducer_type::result), access::discard);
    }
    to.out = how.returns ? how.out : tracks[1].data + tracks[1].start;
    to.returns = how.returns;
    to.finishes = true;
  }
  execute<Rank>(to, {call, l, false, false}, no_function{});
}

/// The way to copy inputs in memory that outputs in memory overlap.
template <int Rank, class Executor>
const copier& snapshots_for([[maybe_unused]] const prepared_loop& j) {
  if constexpr (Executor::on_gpu && requires { typename Executor::has_own_copies; }) {
    if (gpu_in_use()) return Executor::template own_alias_copier<Rank>;
#ifdef __CUDACC__
  } else if constexpr (Executor::on_gpu) {
    if (gpu_in_use()) return gpu_copier<Rank>;
#endif
  }
  if (Executor::on_gpu && j.any_aliased) wait_for_gpu(j.call);
  return host_copier;
}

/// `execute` for a job whose tiered operands have no tracks yet.
template <int Rank, class Executor, class Function, int... K, class... Uses, class... Slots>
bool execute_in_tiles(const Executor& on, const prepared_loop& j, const Function& function,
                      std::integer_sequence<int, K...>,
                      const items<std::integer_sequence<int, K...>, Uses...>& uses,
                      const Slots&... slots) {
  using plain = std::remove_cvref_t<decltype(plain_of(on))>;
  loop_scope scope(plain_of(on), j);
  refuse_if_restricted(j.call, "use a tiered array");
  tiered_loop l{j.call, Rank, {}, {}, Executor::on_gpu, plain::ordered, 0, 0, {}};
  for (int k = 0; k != Rank; ++k) l.extent[k] = j.l.extent[Rank - 1 - k];
  (add_use<Executor>(l, item_at<K>(uses)), ...);
  if constexpr (Executor::is_tiered) {
    l.uses.push_back(use_of<Executor>(on.results, 0));
  }
  if constexpr (reduces<Executor>) {
    l.accumulator_size = sizeof on.reducer.identity;
    l.reduced = reduced_axes(on, j.l);
  }
  scope.count_more_bytes(bytes_of(l));

  const alias_copies copies(j.call, j.l, j.any_aliased, snapshots_for<Rank, Executor>(j));
  l.run = [&](const loop_tile& t) {
    track tracks[(1 + ... + Slots::tracks)];
    loop part = loop_on(t, j.l, tracks);
    const auto run = [&](const auto& how) {
      return execute<Rank>(
          how, {j.call, part, false, false}, function,
          rebound<Rank>(slots, item_at<K>(uses),
                        on_tile<sum_of_first<K, int{Uses::is_tiered}...>()>(item_at<K>(uses), t),
                        tracks)...);
    };
    if constexpr (reduces<Executor>) {
      t.combines ? combine_rows<Rank>(j.call, on, l, t, part)
                 : run(leaving_accumulators(on, t, part));
    } else if constexpr (Executor::ordered) {
      return run(on);
    } else {
      run(on);
    }
    return true;
  };
  return run_tiles(l);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail

// From operands to a loop: `prepare_loop` finds its shape, and `run_loop` describes its memory,
// checks that for overlap and submits it. foreach, reductions, tiered copies and formulas all come
// this way.
#pragma once

#include "../plan/broadcast.hpp"
#include "../plan/overlap.hpp"
#include "../runtime/memory/array_storage.hpp"
#include "flatten_expression.hpp"
#include "signature.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The number of tracks that an operand has in a loop of that rank.
template <int Rank, class Operand>
inline constexpr int tracks_in = leaf<0, false, Operand>::template argument<Rank>::tracks;
template <int Rank, class Indices, class... Operands>
inline constexpr int tracks_in<Rank, items<Indices, Operands...>> =
    (0 + ... + tracks_in<Rank, Operands>);
template <int Rank, composite Operand>
inline constexpr int tracks_in<Rank, Operand> = tracks_in<Rank, decltype(Operand::operands)>;

/// Whether a call on the GPU must wait, because the host could see what it does. A loop with no
/// array writes through captured views, which might be of any pinned or managed array.
template <class... Spaces>
bool host_could_see() {
  if constexpr ((std::is_void_v<Spaces> && ...)) return array_storage::any_pinned_or_managed();
  return (is_one_of<Spaces, host, pinned, managed> || ...);
}

/// Broadcasts the operands' shapes into the extents of a loop, and returns its size. Throws
/// shape_error, and error if a number or an index does not fit its parameter.
template <class Signature, int... I, class... Operands>
index_t shape_loop(const char* call, loop& l, const Signature& parameters,
                   std::integer_sequence<int, I...>, const Operands&... operands) {
  const auto find_size = [&](const auto&... extents) {
    const operand_shape shapes[] = {
        {{extents.values, extents.size()},
         parameters.template is_written<I, Operands>() ? " is written" : Operands::fixed,
         operands.shrunk_axes()}...};
    return broadcast_shapes(call, l, shapes, sizeof...(I));
  };
  const index_t size = find_size(operands.extents()...);
  (parameters.template check_value<I>(call, size, operands), ...);
  return size;
}

/// A loop that has its shape, and room for tracks that are yet to be described.
template <int Tracks>
struct shaped_loop : non_copyable {
  template <class Signature, class... Operands>
  shaped_loop(const char* name, const Signature& parameters, const Operands&... operands)
      : call(name),
        l{Signature::rank, {}, tracks, Tracks},
        size(shape_loop(call, l, parameters, indices_for<Operands...>(), operands...)) {}

  const char* call;
  track tracks[Tracks + 1];
  loop l;
  index_t size;
};

/// The first step of every loop over operands. ExtraTracks follow those of the operands. Throws as
/// shape_loop does.
template <int ExtraTracks = 0, class Signature, class... Operands>
shaped_loop<(ExtraTracks + ... + tracks_in<Signature::rank, Operands>)> prepare_loop(
    const char* call, const Signature& parameters, const Operands&... operands) {
  return {call, parameters, operands...};
}

/// The slot of leaf number K among all these leaves.
template <int Rank, int K, class Leaf, class... Leaves>
using slot_of_leaf = slot<K, sum_of_first<K, Leaves::template argument<Rank>::tracks...>(),
                          typename Leaf::template argument<Rank>>;

template <int Rank, class Slot, class Leaf>
Slot bind_leaf(const Leaf& one, track* tracks) {
  const Slot bound{one.template bind<Rank>(tracks + Slot::track)};
  for (int k = 0; k != Slot::tracks; ++k) tracks[Slot::track + k].operand = Leaf::number;
  return bound;
}

/// Describes the tracks of all the leaves, and returns their slots.
template <int Rank, int... K, class... Leaves>
arguments<slot_of_leaf<Rank, K, Leaves, Leaves...>...> bind_leaves(
    const items<std::integer_sequence<int, K...>, Leaves...>& leaves,
    [[maybe_unused]] track* tracks) {
  return {
      {bind_leaf<Rank, slot_of_leaf<Rank, K, Leaves, Leaves...>>(item_at<K>(leaves), tracks)}...};
}

/// Checks a loop whose leaves are bound, and throws overlap_error. Space is that of its extra
/// track.
template <class Space, class Indices, class... Leaves>
prepared_loop check_loop(const char* call, loop& l, const items<Indices, Leaves...>&) {
  return {call, l, check_overlap(call, l), host_could_see<Space, typename Leaves::space...>(),
          prefetcher_for<Space, typename Leaves::space...>()};
}

/// Whether one of the leaves is a table, whose elements no track describes.
template <class Leaves>
inline constexpr bool has_tables = false;
template <class Indices, class... Leaves>
inline constexpr bool has_tables<items<Indices, Leaves...>> = (Leaves::is_table || ...);

/// Points the slots of tables that the loop overwrites at copies, which last as long as the result.
/// The overload for loops that have tables is in statistics/taken.hpp.
template <class Executor, class Leaves, class Slots>
  requires(!has_tables<Leaves>)
std::nullptr_t protect_tables(const Executor&, const loop&, const Leaves&, Slots&) {
  return nullptr;
}

inline namespace STRATA_BUILD {

/// Does `work` over a loop from prepare_loop that is not empty. Space is the memory space of its
/// extra track, if it has one. Returns false if the function ended the loop.
template <class Signature, class Space = void, int Tracks, class Executor, class Work,
          class Function, class... Operands>
bool run_loop(shaped_loop<Tracks>& shaped, const Executor& on, const Work& work,
              const Function& function, const Operands&... operands) {
  constexpr int rank = Signature::rank;
  const auto leaves = leaves_of<Signature>(indices_for<Operands...>(), operands...);
  auto slots = bind_leaves<rank>(leaves, shaped.tracks);
  const prepared_loop p = check_loop<Space>(shaped.call, shaped.l, leaves);
  [[maybe_unused]] const auto table_copies = protect_tables(on, p.l, leaves, slots);
  const auto& of_leaves = function_of_leaves<Executor::on_gpu, Signature>(function, operands...);
  if constexpr (Work::is_tiered || (tiered_leaf_count<Operands> + ... + 0) > 0) {
    return submit_in_tiles<rank>(on, p, work, of_leaves, slots, leaves);  // in tiered/run_tiles.hpp
  } else {
    return submit<rank>(on, p, work, of_leaves, slots);
  }
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail

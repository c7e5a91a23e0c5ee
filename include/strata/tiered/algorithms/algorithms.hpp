// cumsum, sort, argsort and unique of operands that read tiered arrays. They use no memory beyond
// the cache's budget and their result.
//
// This header needs both algorithm.hpp and tiered.hpp, so whichever of those comes second includes
// it. The public functions find these by argument-dependent lookup.
#pragma once

#include "../../algorithms/cumsum.hpp"
#include "../../algorithms/sort.hpp"
#include "select.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Visits boxes of a shape that hold whole lanes along an axis, and at most `most` elements.
template <int N>
void for_each_group_of_lanes(shape<N> extents, int axis, index_t most,
                             const slab_plan::visitor& visit) {
  const index_t length = std::exchange(extents[axis], 1);
  const cell_grid lanes = grid_for({}, listed(extents));
  slab_plan(lanes, lanes.extent, most / length).for_each(lanes.whole(), [&](dynamic_box box) {
    box.shape[axis] = length;
    visit(box);
  });
}

inline namespace STRATA_BUILD {

/// Computes the operand into the result, and then sums the result in place.
template <class Executor, class X, int N>
auto cumsum_tiered(const Executor& on, const X& x, const shape<N>& extents, int axis) {
  auto result = new_result<sum_t<operand_element<X>>, typename X::space>("cumsum", extents);
  if (result.empty()) return result;
  loop_as("cumsum", on, cast_and_assign{}, discard(result.reshaped(x.extents())), x);
  const auto lanes = result.reshaped(shape<3>(-1, extents[axis], result.strides()[axis]));
  cumsum_lanes<true>(on, lanes, lanes.as_const());
  if (Executor::on_gpu) wait_for_gpu("cumsum");
  return result;
}

/// Runs a tiered loop whose tiles hold whole lanes, and sorts each tile a group of lanes at a time.
template <class Executor, class T, int N, class Space>
void sort_tiered(const Executor& on, const tiered_array<T, N, Space>& a, int axis) {
  const char* const call = "sort";
  check_spaces<Executor, Space>();
  if (a.empty()) return;
  // The keys, and the second copy of them that sorting needs.
  constexpr index_t bytes_each = 2 * sizeof(T);
  const index_t length = a.extent(axis);
  const reserved_memory reserved =
      reserve_memory_to_sort(call, {internals::of(a)}, working_tier<Executor>, a.size() / length,
                             length, bytes_each, 2 * sizeof(T));
  tiered_loop l{call, N - 1, {}, {use_of<Executor, foreach_work>(a, 1)}, Executor::on_gpu, false,
                0,    0,     {}};
  l.uses[0].mode = access::write;
  l.uses[0].inner = 1U << axis;
  for (int k = 0; k != N - 1; ++k) l.extent[k] = a.extent(k < axis ? k : k + 1);
  l.run = [&](const loop_tile& t) {
    const auto tile = view_at<T, N, Space>(t.operands[0]);
    for_each_group_of_lanes(
        tile.shape(), axis, reserved.bytes / bytes_each,
        [&](const dynamic_box& box) { sort_view(on, cropped(tile, box), axis); });
    return true;
  };
  run_tiles(l);
}

/// One pass over the operand writes its keys to the result. Then each group of lanes of the result
/// is replaced by the indices that sort it.
template <class Executor, class X>
auto argsort_tiered(const Executor& on, const X& x, int axis) {
  const char* const call = "argsort";
  using key = typename sort_keys<operand_element<X>>::key;
  constexpr index_t bytes_each = 2 * (sizeof(key) + sizeof(index_t));
  const auto extents = x.extents();
  const index_t size = checked_count(call, extents);
  if (size == 0) return new_result<index_t, typename X::space>(call, extents);
  const auto reserve = [&] {
    return reserve_memory_to_sort(call, leaves_of(x), working_tier<Executor>, size / extents[axis],
                                  extents[axis], bytes_each, 0);
  };
  reserve();  // throws for a lane that is too long, before anything is read
  auto result = new_result<index_t, typename X::space>(call, extents);
  loop_as(call, on, to_key<true>{}, discard(result), x);
  const reserved_memory reserved = reserve();
  for_each_group_of_lanes(extents, axis, reserved.bytes / bytes_each, [&](const dynamic_box& box) {
    const auto lanes = with_axis_last(cropped(result.view(), box), axis);
    working_array<Executor, key, X::rank> keys(lanes.shape(), uninitialized);
    loop_as(call, on, cast_and_assign{}, discard(keys), lanes.as_const());
    const auto order = argsort_rows<working_space<Executor>>(on, keys);
    copy_views(call, on, lanes, order.view());
  });
  if (Executor::on_gpu) wait_for_gpu(call);
  return result;
}

/// Merges the distinct keys of each slab into a set, which spills to disk if it must.
template <class Executor, class X>
auto unique_tiered(const Executor& on, const X& x) {
  const char* const call = "unique";
  using T = operand_element<X>;
  using key = typename sort_keys<T>::key;
  const tiered_leaves leaves = leaves_of(x);
  const cell_grid grid = grid_for(x);
  const index_t size = checked_count(call, x.extents());
  const slab_reader<key, to_key<true>, Executor, X> reader(call, on, x, grid, leaves[0]);
  const reserved_memory reserved =
      reserve_memory(call, leaves, tier::host, saturated_product(size, 2 * sizeof(key)));
  external_set<key> all_keys(leaves[0], reserved.bytes);
  // A key, its flag, and two more copies of it: while sorting, or on the way to the set.
  slab_buffer<Executor, key> buffer(call, leaves, size, 3 * sizeof(key) + 1);
  slab_plan(grid, grid.extent, buffer.capacity())
      .for_each(grid.whole(), [&](const dynamic_box& box) {
        const auto keys = buffer.shaped(shape_of<X::rank>(box));
        reader.read(box, keys);
        const auto distinct = strata::to<host>(on, distinct_keys(on, flat(keys)));
        all_keys.insert({distinct.data(), distinct.data() + distinct.size()});
      });
  auto result = new_result<T, typename X::space>(call, shape{all_keys.finish()});
  index_t done = 0;
  all_keys.for_each_batch(buffer.capacity(), [&](std::span<key> batch) {
    const auto keys = buffer.shaped(shape<1>(batch.size()));
    copy_views(call, on, keys, view<const key, 1>(batch.data(), keys.shape()));
    loop_as(call, on, from_key{}, discard(result.slice(range(done, done + keys.size()))),
            keys.as_const());
    done += keys.size();
  });
  if (Executor::on_gpu) wait_for_gpu(call);
  return result;
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail

// Sends each rank any box of an array that is divided among the ranks.
#pragma once

#include "../array/copy.hpp"
#include "collective.hpp"
#include "decomposition.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class T, int N>
void add_packet(std::vector<strided_packet>& packets, int rank, const view<T, N>& v) {
  if (v.empty()) return;
  const shape<N> extents = v.shape();
  const coords<N> strides = v.strides();
  packets.push_back({rank,
                     reinterpret_cast<char*>(const_cast<std::remove_const_t<T>*>(v.data())),
                     sizeof(T),
                     {extents.begin(), extents.end()},
                     {strides.begin(), strides.end()}});
}

inline namespace STRATA_BUILD {

/// Returns on each rank, in host memory, the points of the box `wanted(rank)`. `points` are those
/// that this rank owns, and `faces` is as for a decomposition. Collective.
template <class Executor, class T, int N, class Space, class Wanted>
array<T, N> redistribute(const collective& all, const Executor& on,
                         const decomposition<N>& partition, unsigned faces,
                         const view<const T, N, Space>& points, const Wanted& wanted) {
  const index_box<N> held = partition.subdomain_of(all.rank, faces);
  const index_box<N> own = wanted(all.rank);
  array<T, N> result;
  array<T, N> fetched;
  view<const T, N> source;
  all.all_or_none([&] {
    result = array<T, N>(own.shape, uninitialized);
    if constexpr (Executor::on_gpu) wait_for(all.call, state_of(on));
    if constexpr (std::is_same_v<Space, device>) {
      source = (fetched = strata::to<host>(on, points)).view();
    } else {
      source = points;
    }
    const index_box<N> kept = intersection(own, held);
    strata::copy(cpu, cropped(result.view(), kept, own.offset), cropped(source, kept, held.offset));
  });
  std::vector<strided_packet> receives;
  std::vector<strided_packet> sends;
  for (int other = 0; other != all.size; ++other) {
    if (other == all.rank) continue;
    add_packet(receives, other,
               cropped(result.view(), intersection(own, partition.subdomain_of(other, faces)),
                       own.offset));
    add_packet(sends, other, cropped(source, intersection(wanted(other), held), held.offset));
  }
  all.transfer(receives, sends);
  return result;
}

/// The whole array on `root`, and an empty one on the other ranks. Throws index_error or
/// memory_error, on all ranks or none.
template <class Executor, class T, int N, class Space>
array<T, N> gather_on(const collective& all, const Executor& on, const decomposition<N>& partition,
                      unsigned faces, const view<const T, N, Space>& points, int root) {
  all.expect_same<index_error>("root " + std::to_string(root));
  if (root < 0 || root >= all.size)
    fail<index_error>(all.call, ": the root is ", root, " of ", all.size, " ranks");
  return redistribute(all, on, partition, faces, points, [&](int rank) {
    return index_box<N>{{}, rank == root ? partition.whole(faces) : shape<N>()};
  });
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail

// All ranks write or read their parts of one array at once, on a file system that they share.
#pragma once

#include "../tiered/files.hpp"
#include "redistribute.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The box of the chunks whose first cell is in a subdomain. That subdomain's rank writes them, so
/// each chunk has one writer.
template <int N>
index_box<N> chunks_starting_in(index_box<N> subdomain, const shape<N>& chunks,
                                const shape<N>& whole) {
  for (int k = 0; k != N; ++k) {
    const auto next_start = [&](index_t at) {
      return lesser(divide_up(at, chunks[k]) * chunks[k], whole[k]);
    };
    subdomain.shape[k] =
        next_start(subdomain.offset[k] + subdomain.shape[k]) - next_start(subdomain.offset[k]);
    subdomain.offset[k] = next_start(subdomain.offset[k]);
  }
  return subdomain;
}

template <class T, int N>
tiered_array<T, N> cropped(const tiered_array<T, N>& a, const index_box<N>& p) {
  return [&]<int... K>(std::integer_sequence<int, K...>) {
    return a.slice(range(p.offset[K], p.offset[K] + p.shape[K])...);
  }(std::make_integer_sequence<int, N>());
}

inline namespace STRATA_BUILD {

/// Fills `out`, a new array that only rank 0 has, from the points that each rank owns. The other
/// ranks open it too if it is a Zarr array, and otherwise send their points to rank 0.
template <class Executor, class T, int N, class Space>
void write_together(const collective& all, const Executor& on, const file_request& file,
                    tiered_array<T, N> out, const decomposition<N>& partition, unsigned faces,
                    const view<const T, N, Space>& points) {
  const std::string hidden =
      all.broadcast_text(0, all.rank == 0 ? draft_of(internals::of(out)).string() : "");
  all.all_or_none([&] {
    if (all.rank != 0 && !hidden.empty()) out = {unchecked{}, join_draft(file, hidden)};
  });
  const shape<N> whole = partition.whole(faces);
  const auto written_by = [&](int rank) {
    if (hidden.empty()) return index_box<N>{{}, rank == 0 ? whole : shape<N>()};
    return chunks_starting_in(partition.subdomain_of(rank, faces), out.chunks(), whole);
  };
  const array<T, N> cells = redistribute(all, on, partition, faces, points, written_by);
  all.all_or_none([&] {
    if (all.rank != 0 && hidden.empty()) return;
    // If a write fails, rank 0 removes the hidden array. Other ranks must have closed it by then.
    const auto own = cropped(out, written_by(all.rank));
    out = {};
    copy_tiered(all.call, cpu, own, cells);
    own.flush();
  });
}

template <class T, int N>
array<T, N> read_box(const char* call, const tiered_array<const T, N>& in,
                     const index_box<N>& box) {
  array<T, N> cells(box.shape, uninitialized);
  const auto part = cropped(in, box);
  copy_tiered(call, cpu, cells, part);
  return cells;
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail

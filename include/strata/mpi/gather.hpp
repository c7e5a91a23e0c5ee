// mpi::gather, which brings a distributed array to one rank.
#pragma once

#include "../ranks/redistribute.hpp"
#include "array.hpp"

namespace strata::inline STRATA_ABI {
namespace mpi {
inline namespace STRATA_BUILD {

/// The whole array in host memory on `root`, and an empty one on the other ranks. Throws
/// index_error or memory_error, on all ranks or none.
template <detail::executor Executor, class T, int N, class Space>
strata::array<T, N> gather(const Executor& on, const array<T, N, Space>& u, int root = 0) {
  const detail::call_on_array all("mpi::gather", u);
  return detail::gather_on(all, on, detail::array_access::of(u).partition, 0, u.local(), root);
}

template <class T, int N, class Space>
strata::array<T, N> gather(const array<T, N, Space>& u, int root = 0) {
  return mpi::gather(detail::default_executor<Space>{}, u, root);
}

}  // namespace STRATA_BUILD
}  // namespace mpi
}  // namespace strata::inline STRATA_ABI

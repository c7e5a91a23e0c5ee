// mpi::gather, and `redistribute`, which sends each rank any box of a distributed array.
#pragma once

#include "array.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// Starts to send or receive a view's elements in C order. An MPI datatype describes the strides,
/// so nothing is packed.
template <class T, int N, class Post>
void post_view(const collective& all, Post post, const view<T, N>& v, int other,
               std::vector<MPI_Request>& requests) {
  if (v.empty()) return;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  all.check(MPI_Type_contiguous(sizeof(T), MPI_BYTE, &type));
  for (int k = N - 1; k >= 0; --k) {
    MPI_Datatype inner = type;
    all.check(MPI_Type_create_hvector(static_cast<int>(v.extent(k)), 1,
                                      v.strides()[k] * index_t{sizeof(T)}, inner, &type));
    all.check(MPI_Type_free(&inner));
  }
  all.check(MPI_Type_commit(&type));
  all.check(post(v.data(), 1, type, other, 1, all.comm, &requests.emplace_back()));
  all.check(MPI_Type_free(&type));
}

inline namespace STRATA_BUILD {

/// Returns on each rank, in host memory, the cells of the box `wanted(rank)`. Collective.
template <class Executor, class T, int N, class Space, class Wanted>
array<T, N> redistribute(const collective& all, const Executor& on,
                         const mpi::array<T, N, Space>& u, const Wanted& wanted) {
  const auto& subdomain = array_access::of(u);
  const index_box<N> own = wanted(all.rank);
  array<T, N> result;
  array<T, N> fetched;
  view<const T, N> source;
  all.all_or_none([&] {
    result = array<T, N>(own.shape, uninitialized);
    if constexpr (Executor::on_gpu) wait_for(all.call, state_of(on));
    if constexpr (std::is_same_v<Space, device>) {
      source = (fetched = strata::to<host>(on, subdomain.cells)).view();
    } else {
      source = subdomain.cells.view();
    }
  });
  coords<N> origin = subdomain.bounds.offset;
  for (int k = 0; k != N; ++k) origin[k] -= subdomain.partition.halo[k];
  std::vector<MPI_Request> requests;
  for (int other = 0; other != all.size; ++other) {
    const auto from_other = intersection(own, subdomain.partition.subdomain_of(other));
    post_view(all, MPI_Irecv, cropped(result.view(), from_other, own.offset), other, requests);
    const auto to_other = intersection(wanted(other), subdomain.bounds);
    post_view(all, MPI_Isend, cropped(source, to_other, origin), other, requests);
  }
  all.check(MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE));
  return result;
}

}  // namespace STRATA_BUILD
}  // namespace detail

namespace mpi {
inline namespace STRATA_BUILD {

/// The whole array in host memory on `root`, and an empty one on the other ranks. Throws
/// index_error or memory_error, on all ranks or none.
template <detail::executor Executor, class T, int N, class Space>
strata::array<T, N> gather(const Executor& on, const array<T, N, Space>& u, int root = 0) {
  const detail::collective all = detail::begin_collective("mpi::gather", u);
  all.expect_same<index_error>("root " + std::to_string(root));
  if (root < 0 || root >= all.size)
    detail::fail<index_error>(all.call, ": the root is ", root, " of ", all.size, " ranks");
  return detail::redistribute(
      all, on, u, [&](int rank) { return part<N>{{}, rank == root ? u.shape() : shape<N>()}; });
}

template <class T, int N, class Space>
strata::array<T, N> gather(const array<T, N, Space>& u, int root = 0) {
  return mpi::gather(detail::default_executor<Space>{}, u, root);
}

}  // namespace STRATA_BUILD
}  // namespace mpi
}  // namespace strata::inline STRATA_ABI

// Reductions over all ranks of a communicator, and over distributed arrays.
#pragma once

#include "../ranks/reduce.hpp"
#include "array.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

inline namespace STRATA_BUILD {

template <class Executor, class Array, class A, class Op>
A reduce_array(const char* call, const Executor& on, const Array& u, const A& identity,
               const Op& op) {
  return reduce_ranks(call_on_array(call, u), identity, op, [&](const A& start) {
    return strata::reduce(in_any_order(on), start, op, u.local(), identity_function{});
  });
}

template <bool Greatest, class Executor, class Array>
auto extreme_of_array(const char* call, const Executor& on, const Array& u) {
  if (cells_in(u.shape()) == 0)
    fail<shape_error>(call, ": shape ", u.shape(), " has no element to choose");
  return reduce_array(call, on, u, extremum_identity<typename Array::value_type, Greatest>(),
                      extremum<Greatest>{});
}

}  // namespace STRATA_BUILD
}  // namespace detail

namespace mpi {
inline namespace STRATA_BUILD {

/// `st::reduce` on each rank, with the results combined. What one rank throws, all throw.
template <detail::executor Executor, class T, class Op, class... Args>
T reduce(const Executor& on, MPI_Comm comm, const T& identity, const Op& op, Args&&... args) {
  const detail::mpi_collective all("mpi::reduce", comm);
  all.expect_same_call(detail::describe_reduction<T, Op>());
  return detail::reduce_ranks(
      all, identity, op, [&](const auto& start) { return strata::reduce(on, start, op, args...); });
}
/// The same, with the executor that `st::reduce` chooses.
template <class T, class Op, class... Args>
T reduce(MPI_Comm comm, const T& identity, const Op& op, Args&&... args) {
  const detail::mpi_collective all("mpi::reduce", comm);
  all.expect_same_call(detail::describe_reduction<T, Op>());
  return detail::reduce_ranks(
      all, identity, op, [&](const auto& start) { return strata::reduce(start, op, args...); });
}

/// `st::reduce_into` on each rank, after which `out` has the combined results on all of them. It
/// has the same shape on all ranks, or they throw shape_error. What one rank throws, all throw.
template <detail::executor Executor, detail::viewable Out, class T, class Op, class... Args>
void reduce_into(const Executor& on, MPI_Comm comm, Out&& out, const T& identity, const Op& op,
                 Args&&... args) {
  const detail::mpi_collective all("mpi::reduce_into", comm);
  all.expect_same_call(detail::describe_reduction<T, Op>());
  detail::reduce_ranks_into(all, on, detail::view_of(out), identity, op,
                            [&](const auto& own, const auto& start) {
                              strata::reduce_into(on, own, start, op, args...);
                            });
}
template <detail::viewable Out, class T, class Op, class... Args>
void reduce_into(MPI_Comm comm, Out&& out, const T& identity, const Op& op, Args&&... args) {
  mpi::reduce_into(detail::executor_for<Out, Args...>{}, comm, out, identity, op, args...);
}

// As st::sum, mean, min and max, over all subdomains without their halos. Collective.

template <detail::executor Executor, class T, int N, class Space>
detail::sum_t<T> sum(const Executor& on, const array<T, N, Space>& u) {
  return static_cast<detail::sum_t<T>>(
      detail::reduce_array("mpi::sum", on, u, detail::total_t<T>(), plus));
}

template <detail::executor Executor, class T, int N, class Space>
detail::mean_t<T> mean(const Executor& on, const array<T, N, Space>& u) {
  const detail::divide_by per_cell{static_cast<double>(detail::cells_in(u.shape()))};
  return static_cast<detail::mean_t<T>>(per_cell(
      detail::reduce_array("mpi::mean", on, u, detail::wide_t<detail::mean_t<T>>(), plus)));
}

template <detail::executor Executor, class T, int N, class Space>
T min(const Executor& on, const array<T, N, Space>& u) {
  return detail::extreme_of_array<false>("mpi::min", on, u);
}

template <detail::executor Executor, class T, int N, class Space>
T max(const Executor& on, const array<T, N, Space>& u) {
  return detail::extreme_of_array<true>("mpi::max", on, u);
}

template <class T, int N, class Space>
auto sum(const array<T, N, Space>& u) {
  return mpi::sum(detail::default_executor<Space>{}, u);
}
template <class T, int N, class Space>
auto mean(const array<T, N, Space>& u) {
  return mpi::mean(detail::default_executor<Space>{}, u);
}
template <class T, int N, class Space>
auto min(const array<T, N, Space>& u) {
  return mpi::min(detail::default_executor<Space>{}, u);
}
template <class T, int N, class Space>
auto max(const array<T, N, Space>& u) {
  return mpi::max(detail::default_executor<Space>{}, u);
}

}  // namespace STRATA_BUILD
}  // namespace mpi
}  // namespace strata::inline STRATA_ABI

// Reductions over all ranks. Rank 0 combines the ranks' results in order and broadcasts the
// outcome, so all ranks get the same bits.
#pragma once

#include "array.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// Starts mpi::reduce, and checks that all ranks reduce the same type. Only Strata's own operations
/// are compared, since two functions of the user's may differ in type but do the same.
template <class T, class Op>
collective begin_reduce(MPI_Comm comm) {
  const char* const op = std::is_same_v<Op, addition>          ? " with st::plus"
                         : std::is_same_v<Op, extremum<false>> ? " with st::minimum"
                         : std::is_same_v<Op, extremum<true>>  ? " with st::maximum"
                                                               : "";
  const collective all("mpi::reduce", comm);
  all.expect_same_call(" of " + type_name<T>() + op);
  return all;
}

inline namespace STRATA_BUILD {

/// Combines the results of `reduce_local(identity)` on all ranks. What one rank throws, all throw.
template <class T, class Op, class ReduceLocal>
T reduce_ranks(const collective& all, const T& identity, const Op& op,
               const ReduceLocal& reduce_local) {
  constexpr bool is_sum = std::is_same_v<Op, addition>;
  using A = std::conditional_t<is_sum, std::conditional_t<signed_integer<T>, long, wide_t<T>>, T>;
  struct report {
    A value;
    bool failed;
  };
  report result{static_cast<A>(identity), false};
  std::vector<report> each(all.rank == 0 ? all.size : 0, result);
  std::exception_ptr problem;
  const auto attempt = [&](const auto& work) {
    try {
      work();
    } catch (...) {
      problem = std::current_exception();
      result.failed = true;
    }
  };
  constexpr int size = sizeof(report);
  attempt([&] { result.value = reduce_local(result.value); });
  all.check(MPI_Gather(&result, size, MPI_BYTE, each.data(), size, MPI_BYTE, 0, all.comm));
  attempt([&] {
#ifndef __CUDA_ARCH__  // nvcc's device pass has no use for this host code
    for (std::size_t k = 1; k < each.size() && !result.failed; ++k) {
      result.failed = each[k].failed;
      result.value = static_cast<A>(
          cpu_form<true>(callable(op))(std::as_const(result.value), std::as_const(each[k].value)));
    }
#endif
  });
  all.check(MPI_Bcast(&result, size, MPI_BYTE, 0, all.comm));
  if (result.failed) all.throw_if_any_failed(problem);
  if constexpr (is_sum && signed_integer<T>) {
    if (!fits_in<T>(result.value)) {
      fail<error>(all.call, ": the sum ", result.value, " does not fit the identity's type ",
                  type_name<T>().c_str(), ": write the identity as 0L");
    }
  }
  return static_cast<T>(result.value);
}

template <class Executor, class Array, class A, class Op>
A reduce_array(const char* call, const Executor& on, const Array& u, const A& identity,
               const Op& op) {
  return reduce_ranks(begin_collective(call, u), identity, op, [&](const A& start) {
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
  return detail::reduce_ranks(
      detail::begin_reduce<T, Op>(comm), identity, op,
      [&](const auto& start) { return strata::reduce(on, start, op, args...); });
}
/// The same, with the executor that `st::reduce` chooses.
template <class T, class Op, class... Args>
T reduce(MPI_Comm comm, const T& identity, const Op& op, Args&&... args) {
  return detail::reduce_ranks(
      detail::begin_reduce<T, Op>(comm), identity, op,
      [&](const auto& start) { return strata::reduce(start, op, args...); });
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

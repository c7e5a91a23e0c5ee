// Reductions over all ranks. Rank 0 combines their results in order, so all get the same bits.
#pragma once

#include "array.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// Starts mpi::reduce. Only Strata's own operations are compared, since two functions of the user's
/// may do the same.
template <class T, class Op>
collective call_with(MPI_Comm comm) {
  const char* const op = std::is_same_v<Op, addition>          ? " with st::plus"
                         : std::is_same_v<Op, extremum<false>> ? " with st::minimum"
                         : std::is_same_v<Op, extremum<true>>  ? " with st::maximum"
                                                               : "";
  const collective all("mpi::reduce", comm);
  all.expect_same_call(" of " + type_name<T>() + op);
  return all;
}

inline namespace STRATA_BUILD {

/// `own(identity)` reduces this rank's terms.
template <class T, class Op, class Own>
T reduce_ranks(const collective& all, const T& identity, const Op& op, const Own& own) {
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
  attempt([&] { result.value = own(result.value); });
  all.check(MPI_Gather(&result, size, MPI_BYTE, each.data(), size, MPI_BYTE, 0, all.comm));
  attempt([&] {
#ifndef __CUDA_ARCH__  // as in execute_on_cpu
    for (std::size_t k = 1; k < each.size() && !result.failed; ++k) {
      result.failed = each[k].failed;
      result.value = static_cast<A>(
          cpu_form<true>(callable(op))(std::as_const(result.value), std::as_const(each[k].value)));
    }
#endif
  });
  all.check(MPI_Bcast(&result, size, MPI_BYTE, 0, all.comm));
  if (result.failed) all.share(problem);
  if constexpr (is_sum && signed_integer<T>) {
    if (!fits_in<T>(result.value)) {
      fail<error>(all.call, ": the sum ", result.value, " does not fit the identity's type ",
                  type_name<T>().c_str(), ": write the identity as 0L");
    }
  }
  return static_cast<T>(result.value);
}

template <class Executor, class Array, class A, class Op>
A reduce_blocks(const char* call, const Executor& on, const Array& u, const A& identity,
                const Op& op) {
  return reduce_ranks(call_on(call, u), identity, op, [&](const A& start) {
    return strata::reduce(in_any_order(on), start, op, u.local(), pass_on{});
  });
}

template <bool Greatest, class Executor, class Array>
auto extreme_of_blocks(const char* call, const Executor& on, const Array& u) {
  if (cells_in(u.shape()) == 0)
    fail<shape_error>(call, ": shape ", u.shape(), " has no element to choose");
  return reduce_blocks(call, on, u, bound<typename Array::value_type, Greatest>(),
                       extremum<Greatest>{});
}

}  // namespace STRATA_BUILD
}  // namespace detail

namespace mpi {
inline namespace STRATA_BUILD {

/// `st::reduce` on each rank, with the results combined. What one rank throws, all throw.
template <detail::executor Executor, class T, class Op, class... Args>
T reduce(const Executor& on, MPI_Comm comm, const T& identity, const Op& op, Args&&... args) {
  return detail::reduce_ranks(detail::call_with<T, Op>(comm), identity, op, [&](const auto& start) {
    return strata::reduce(on, start, op, args...);
  });
}

template <class T, class Op, class... Args>
T reduce(MPI_Comm comm, const T& identity, const Op& op, Args&&... args) {
  return detail::reduce_ranks(detail::call_with<T, Op>(comm), identity, op, [&](const auto& start) {
    return strata::reduce(start, op, args...);
  });
}

// As their namesakes in `strata`, over all blocks without their halos.

template <detail::executor Executor, class T, int N, class Space>
detail::sum_t<T> sum(const Executor& on, const array<T, N, Space>& u) {
  return static_cast<detail::sum_t<T>>(
      detail::reduce_blocks("mpi::sum", on, u, detail::total_t<T>(), plus));
}

template <detail::executor Executor, class T, int N, class Space>
detail::mean_t<T> mean(const Executor& on, const array<T, N, Space>& u) {
  const detail::divide_by per_cell{static_cast<double>(detail::cells_in(u.shape()))};
  return static_cast<detail::mean_t<T>>(per_cell(
      detail::reduce_blocks("mpi::mean", on, u, detail::wide_t<detail::mean_t<T>>(), plus)));
}

template <detail::executor Executor, class T, int N, class Space>
T min(const Executor& on, const array<T, N, Space>& u) {
  return detail::extreme_of_blocks<false>("mpi::min", on, u);
}

template <detail::executor Executor, class T, int N, class Space>
T max(const Executor& on, const array<T, N, Space>& u) {
  return detail::extreme_of_blocks<true>("mpi::max", on, u);
}

#define STRATA_ON_DEFAULT(name)                             \
  template <class T, int N, class Space>                    \
  auto name(const array<T, N, Space>& u) {                  \
    return mpi::name(detail::default_executor<Space>{}, u); \
  }
STRATA_ON_DEFAULT(sum)
STRATA_ON_DEFAULT(mean)
STRATA_ON_DEFAULT(min)
STRATA_ON_DEFAULT(max)
#undef STRATA_ON_DEFAULT

}  // namespace STRATA_BUILD
}  // namespace mpi
}  // namespace strata::inline STRATA_ABI

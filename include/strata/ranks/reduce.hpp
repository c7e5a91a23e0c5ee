// Combines the results of a reduction on each rank, so that all ranks get the same bits.
#pragma once

#include <climits>

#include "../reduce/named.hpp"
#include "collective.hpp"

namespace strata::inline STRATA_ABI::detail {

/// What the ranks compare of a reduction. Only Strata's own operations count, since two functions
/// of the user's may differ in type but do the same.
template <class T, class Op>
std::string describe_reduction() {
  const char* const op = std::is_same_v<Op, addition>          ? " with st::plus"
                         : std::is_same_v<Op, extremum<false>> ? " with st::minimum"
                         : std::is_same_v<Op, extremum<true>>  ? " with st::maximum"
                                                               : "";
  return " of " + type_name<T>() + op;
}

inline namespace STRATA_BUILD {

/// Runs `compute`, and then combines each of the `count` values with those of the other ranks. What
/// one rank throws, all throw.
template <class A, class Op, class Compute>
void combine_ranks(const collective& all, A* values, index_t count, [[maybe_unused]] const Op& op,
                   const Compute& compute) {
  const auto merge = [&]([[maybe_unused]] char* own, [[maybe_unused]] const char* other) {
#ifndef __CUDA_ARCH__  // nvcc's device pass has no use for this host code
    for (index_t k = 0; k != count; ++k, own += sizeof(A), other += sizeof(A)) {
      A a = values[0];
      A b = a;
      memcpy_fixed<sizeof(A)>(&a, own);
      memcpy_fixed<sizeof(A)>(&b, other);
      a = static_cast<A>(cpu_form<true>(callable(op))(std::as_const(a), std::as_const(b)));
      memcpy_fixed<sizeof(A)>(own, &a);
    }
#endif
  };
  all.combine(reinterpret_cast<char*>(values), static_cast<int>(count * sizeof(A)), merge,
              all.exception_of(compute));
}

/// Combines what `reduce_local(identity)` returns on all ranks.
template <class T, class Op, class ReduceLocal>
T reduce_ranks(const collective& all, const T& identity, const Op& op,
               const ReduceLocal& reduce_local) {
  auto result = static_cast<accumulator_t<widened_result_t<T, Op>, Op>>(identity);
  combine_ranks(all, &result, 1, op, [&] { result = reduce_local(std::as_const(result)); });
  return checked_result<T, Op>(all.call, result);
}

/// Overwrites `out` on all ranks with the combination of their own results. `reduce_local(own,
/// identity)` puts those in the view `own`, which starts with the identity in each element.
template <class Executor, class R, int N, class Space, class T, class Op, class ReduceLocal>
void reduce_ranks_into(const collective& all, const Executor& on, const view<R, N, Space>& out,
                       const T& identity, const Op& op, const ReduceLocal& reduce_local) {
  using A = accumulator_t<widened_result_t<T, Op>, Op>;
  if constexpr (check_destination<R, T>()) {
    all.expect_same<shape_error>(message("out of shape ", out.shape()).c_str());
    if (out.size() >= INT_MAX / index_t{sizeof(A)})
      fail<shape_error>(all.call, ": out has shape ", out.shape(),
                        ", but the limit is 2 GiB of results");
    const auto start = static_cast<A>(identity);
    array<A, N> results;
    all.all_or_none([&] { results = array<A, N>(out.shape(), start); });
    combine_ranks(all, results.data(), results.size(), op, [&] {
      auto own = strata::to<Space>(on, results);
      reduce_local(own.view(), start);
      strata::copy(on, results, own);
      if constexpr (Executor::on_gpu) wait_for(all.call, state_of(on));
    });
    array<R, N> converted(out.shape(), uninitialized);
    for (index_t k = 0; k != results.size(); ++k)
      converted.data()[k] = static_cast<R>(results.data()[k]);
    strata::copy(on, out, converted);
  }
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail

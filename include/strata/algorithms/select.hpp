// take, extract and searchsorted: choosing elements by index or by condition, and finding where
// values belong in a sorted array.
#pragma once

#include "../core/seq.hpp"
#include "../cpu/sort_select.hpp"
#include "take_indices.hpp"

#ifdef __CUDACC__
#include "../gpu/cub.hpp"
#endif

namespace strata::inline STRATA_ABI {
namespace detail {

/// Copies one element for `take`. `offset` is the element's offset along all the other axes.
template <class B>
struct take_element {
  const B* data;
  index_t extent, stride;
  template <class I>
  STRATA_HD void operator()(B& to, const I& index, index_t offset) const {
    const auto i = static_cast<index_t>(index);
    to = data[offset + (i < 0 ? i + extent : i) * stride];
  }
};

struct find_insertion_point {
  template <class Sorted, class T>
  STRATA_HD void operator()(index_t& position, const Sorted& sorted, const T& x) const {
    position = seq::lower_bound(sorted, x);
  }
};

struct flag_nonzero {
  template <class T>
  STRATA_HD void operator()(bool& flag, const T& x) const {
    flag = is_nonzero(x);
  }
};

inline namespace STRATA_BUILD {

/// Calls `use` with a view of X, which is computed first if it is an expression.
template <class Executor, class X, class Use>
auto with_view(const char* call, const Executor& on, X& x, const Use& use) {
  if constexpr (viewable<X>) {
    return use(view_of(x).as_const());
  } else {
    return use(dense_input(call, on, x).elements);
  }
}

/// Fills the result of `take`. The indices must have been checked.
template <class Executor, class T, int Rank, int N, class Space, class I, int M, class IndexSpace>
void take_into(const Executor& on, const view<T, Rank, Space>& result,
               const view<const T, N, Space>& x, const view<const I, M, IndexSpace>& indices,
               int axis) {
  offsets_operand<Rank> in_x{{}, {result.shape(), {}}};
  layout<Rank> in_indices{result.shape(), {}};
  for (int k = 0; k != Rank; ++k) {
    const bool is_index = k >= axis && k < axis + M;
    in_x.of.strides[k] = is_index ? 0 : x.strides()[k < axis ? k : k - M + 1];
    in_indices.strides[k] = is_index ? indices.strides()[k - axis] : 0;
  }
  loop_as("take", on, take_element<bits_t<T>>{as_bits(x).data(), x.extent(axis), x.strides()[axis]},
          discard(as_bits(result)),
          view<const I, Rank, IndexSpace>(unchecked{}, indices.data(), in_indices), in_x);
}

/// `take` from a view, by indices of any kind.
template <class Executor, class T, int N, class Space, class Indices>
auto take_along(const Executor& on, const view<const T, N, Space>& x, Indices& indices, int axis) {
  if constexpr (out_of_core<Indices>) {
    return take_by_slabs(in_any_order(on), x, operand_for(indices), axis);
  } else {
    return with_view("take", on, indices, [&](const auto& index_view) {
      check_indices("take", on, make_view_operand<false>(index_view), x.shape(), axis);
      const auto extents = taken_shape(x.shape(), index_view.shape(), axis);
      array<T, decltype(extents)::size(), Space> result(extents, uninitialized);
      take_into(on, result.view(), x, index_view, axis);
      return result;
    });
  }
}

/// The elements of a contiguous view whose flags are set.
template <class Executor, class T, class Space, class FlagSpace>
array<T, 1, Space> select_flagged([[maybe_unused]] const char* call, const Executor& on,
                                  const view<const T, 1, Space>& x,
                                  const view<const bool, 1, FlagSpace>& flags) {
  array<T, 1, Space> result({strata::count_nonzero(on, flags)}, uninitialized);
  if (result.empty()) return result;
  auto* const to = as_bits(result.view()).data();
#ifdef __CUDACC__
  if constexpr (Executor::on_gpu) {
    if (gpu_in_use()) {
      select_on_gpu(call, to, as_bits(x).data(), flags.data(), x.size());
      wait_if_visible<Space>(call);
      return result;
    }
  }
#endif

  // count_nonzero has waited for the stream, so the CPU may read the elements now.
  select_on_cpu(to, as_bits(x).data(), flags.data(), x.size(), threads_of(on));
  return result;
}

}  // namespace STRATA_BUILD
}  // namespace detail

inline namespace STRATA_BUILD {

/// The elements of `x` at the indices `which` along an axis. The axes of `which` replace that axis
/// in the result. Negative indices count from the end. Throws index_error for a bad axis or index.
template <detail::executor Executor, detail::array_like X, detail::array_like Indices,
          detail::integer I>
auto take(const Executor& on, X&& x, Indices&& which, I axis) {
  const int along = detail::checked_axis("take", detail::saturated(axis), detail::rank_of<X>);
  const detail::call_scope scope("take", on);
  if constexpr (!detail::check_index_type<detail::value_t<Indices>>()) {
    return;
  } else if constexpr (detail::out_of_core<X>) {
    return take_tiered(detail::in_any_order(on), detail::operand_for(x), x.shape(),
                       detail::operand_for(which), along);
  } else {
    return detail::with_view("take", on, x, [&](const auto& from) {
      return detail::take_along(on, from, which, along);
    });
  }
}
/// The same, from all elements in C order.
template <detail::executor Executor, detail::array_like X, detail::array_like Indices>
auto take(const Executor& on, X&& x, Indices&& which) {
  const detail::call_scope scope("take", on);
  if constexpr (!detail::check_index_type<detail::value_t<Indices>>()) {
    return;
  } else if constexpr (detail::out_of_core<X>) {
    return take_tiered(detail::in_any_order(on), detail::operand_for(x), shape{x.size()},
                       detail::operand_for(which), 0);
  } else {
    const detail::dense_input input("take", on, x);
    return detail::take_along(on, detail::flat(input.elements), which, 0);
  }
}
STRATA_DEFAULT_EXECUTOR_OVERLOAD(take, detail::array_like<First>)

/// The elements of `x`, in C order, where `condition` is not zero. Throws shape_error unless both
/// have the same size.
template <detail::executor Executor, detail::array_like Condition, detail::array_like X>
auto extract(const Executor& on, Condition&& condition, X&& x) {
  if (condition.size() != x.size()) {
    detail::fail<shape_error>("extract: the condition has shape ", condition.shape(),
                              ", but the elements have shape ", x.shape());
  }
  const detail::call_scope scope("extract", on);
  if constexpr ((detail::out_of_core<Condition> && detail::rank_of<X> > 0) ||
                detail::out_of_core<X>) {
    return extract_tiered(detail::in_any_order(on), detail::operand_for(condition),
                          detail::operand_for(x));
  } else {
    detail::working_array<Executor, bool, detail::rank_of<Condition>> flags(condition.shape(),
                                                                            uninitialized);
    detail::loop_as("extract", on, detail::flag_nonzero{}, strata::discard(flags), condition);
    const detail::dense_input input("extract", on, x);
    return detail::select_flagged("extract", on, detail::flat(input.elements),
                                  detail::flat(flags).as_const());
  }
}
STRATA_DEFAULT_EXECUTOR_OVERLOAD(extract, detail::array_like<First>)

/// For each element of `x`, the first index of `sorted` whose element is not less. Numbers of
/// different types compare by value, and NaN comes last.
template <detail::executor Executor, detail::array_like Sorted, detail::array_like X>
auto searchsorted(const Executor& on, Sorted&& sorted, X&& x) {
  static_assert(detail::rank_of<Sorted> == 1, "searchsorted needs a sorted operand of rank 1.");
  const detail::call_scope scope("searchsorted", on);
  if constexpr (detail::out_of_core<X>) {
    check_result_of(detail::operand_for(x), "searchsorted", sizeof(index_t));
  }
  detail::result_array<Executor, X, index_t, detail::rank_of<X>> result(x.shape(), uninitialized);
  if constexpr (detail::out_of_core<Sorted>) {
    search_tiered(detail::in_any_order(on), result.view(), detail::operand_for(sorted),
                  detail::operand_for(x));
  } else {
    detail::with_view("searchsorted", on, sorted, [&](const auto& in_memory) {
      detail::loop_as("searchsorted", on, detail::find_insertion_point{}, strata::discard(result),
                      strata::lanes(in_memory, 0), x);
    });
  }
  return result;
}
/// The same for one number.
template <detail::executor Executor, detail::array_like Sorted, detail::number T>
index_t searchsorted(const Executor& on, Sorted&& sorted, const T& x) {
  const detail::call_scope scope("searchsorted", on);
  detail::working_array<Executor, T, 0> one(shape<0>(), uninitialized);
  strata::fill(on, one, x);
  return strata::searchsorted(on, sorted, one).at();
}
STRATA_DEFAULT_EXECUTOR_OVERLOAD(searchsorted, detail::array_like<First>)

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI

// sort, argsort and unique. Each number is first mapped to an unsigned key with the same order and
// NaN last, so that the CPU and the GPU only ever sort unsigned integers.
#pragma once

#include "select.hpp"
#include "sort_keys.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// With MergeTies, -0 and +0 get the same key, and so do all NaNs.
template <bool MergeTies>
struct to_key {
  template <class Key, class T>
  STRATA_HD void operator()(Key& key, const T& x) const {
    if constexpr (MergeTies && !std::is_integral_v<T>) {
      key = static_cast<Key>(sort_keys<T>::of(is_nan(x)  ? static_cast<T>(__builtin_nanf(""))
                                              : x == T() ? T()
                                                         : x));
    } else {
      key = static_cast<Key>(sort_keys<T>::of(x));
    }
  }
};
struct from_key {
  template <class T, class Key>
  STRATA_HD void operator()(T& x, const Key& key) const {
    x = sort_keys<T>::value(key);
  }
};
struct flag_change {
  template <class Key>
  STRATA_HD void operator()(bool& flag, const Key& key, const Key& previous) const {
    flag = key != previous;
  }
};

/// The view with one axis and the last exchanged.
template <class T, int N, class Space>
view<T, N, Space> with_axis_last(const view<T, N, Space>& v, int axis) {
  layout<N> swapped{v.shape(), v.strides()};
  swap_values(swapped.extents[axis], swapped.extents[-1]);
  swap_values(swapped.strides[axis], swapped.strides[-1]);
  return {unchecked{}, v.data(), swapped};
}

inline namespace STRATA_BUILD {

/// The keys of `x` in a new array, with `axis` and the last axis exchanged.
template <bool MergeTies, class Executor, class X>
auto keys_along(const char* call, const Executor& on, X& x, int axis) {
  shape<rank_of<X>> extents = x.shape();
  swap_values(extents.values[axis], extents.values[greater(rank_of<X> - 1, 0)]);
  working_array<Executor, typename sort_keys<value_t<X>>::key, rank_of<X>> keys(extents,
                                                                                uninitialized);
  if constexpr (rank_of<X> > 0) {
    loop_as(call, on, to_key<MergeTies>{}, discard(with_axis_last(keys.view(), axis)), x);
  } else {
    loop_as(call, on, to_key<MergeTies>{}, discard(keys), x);
  }
  return keys;
}

/// Sorts each row of `length` keys. With Indexed, it puts `indices` in the order of the keys, and
/// the keys are of no use afterwards.
template <bool Indexed, class Executor, class Keys>
void sort_rows(const char* call, const Executor& on, Keys& keys, index_t length,
               index_t* indices = nullptr) {
  if (keys.empty() || length == 1) return;
  const index_t rows = keys.size() / length;
#ifdef __CUDACC__
  if constexpr (Executor::on_gpu) {
    if (gpu_in_use()) return sort_rows_on_gpu<Indexed>(call, keys.data(), indices, rows, length);
  }
#endif
  const auto work = [=, data = keys.data(), threads = threads_of(on)] {
    sort_rows_on_cpu<Indexed>(call, data, indices, rows, length, threads);
  };
  Executor::on_gpu ? queue_on_host(make_task(work)) : work();
}

template <class Executor, class T, int N, class Space>
void sort_view(const Executor& on, const view<T, N, Space>& v, int axis) {
  auto keys = keys_along<false>("sort", on, v, axis);
  sort_rows<false>("sort", on, keys, v.extent(axis));
  loop_as("sort", on, from_key{}, discard(v), with_axis_last(keys.as_const(), axis));
}

/// The indices that would sort contiguous keys along their last axis. This overwrites the keys.
template <class Space, class Executor, class Keys>
array<index_t, Keys::rank, Space> argsort_rows(const Executor& on, Keys& keys) {
  array<index_t, Keys::rank, Space> order(keys.shape(), uninitialized);
  offsets_operand<Keys::rank> column{{}, {keys.shape(), {}}};
  column.of.strides[-1] = 1;
  loop_as("argsort", on, cast_and_assign{}, discard(order), column);
  sort_rows<true>("argsort", on, keys, keys.extent(-1), order.data());
  return order;
}

/// Sorts contiguous keys in place, and returns them without duplicates.
template <class Executor, class Key, class Space>
array<Key, 1, Space> distinct_keys(const Executor& on, const view<Key, 1, Space>& keys) {
  sort_rows<false>("unique", on, keys, keys.size());
  const auto sorted = keys.as_const();
  working_array<Executor, bool, 1> is_first(sorted.shape(), uninitialized);
  strata::fill(on, is_first.slice(range(0, 1)), true);
  loop_as("unique", on, flag_change{}, discard(is_first.slice(range(1, none))),
          sorted.slice(range(1, none)), sorted.slice(range(0, -1)));
  return select_flagged("unique", on, sorted, is_first.as_const());
}

}  // namespace STRATA_BUILD
}  // namespace detail

inline namespace STRATA_BUILD {

/// Sorts along an axis in place, with NaN last. Throws index_error for a bad axis.
template <detail::executor Executor, detail::array_like V, detail::integer I = int>
void sort(const Executor& on, V&& v, I axis = -1) {
  const int along = detail::checked_axis("sort", detail::saturated(axis), detail::rank_of<V>);
  if constexpr (!detail::stored<V>) {
    static_assert(detail::never<V>,
                  "This needs elements in memory: compute the expression with st::eval.");
  } else if constexpr (std::is_const_v<detail::element_in<V>>) {
    static_assert(detail::never<V>, "Sorting moves elements, but these are const.");
  } else {
    const detail::call_scope scope("sort", on);
    if constexpr (detail::tiered<V>) {
      if constexpr (detail::out_of_core<V>) sort_tiered(detail::in_any_order(on), v, along);
    } else {
      detail::sort_view(on, detail::view_of(v), along);
    }
  }
}
STRATA_DEFAULT_EXECUTOR_OVERLOAD(sort, detail::array_like<First>)

/// The indices that would sort along an axis; equal elements keep their order.
template <detail::executor Executor, detail::array_like X, detail::integer I = int>
auto argsort(const Executor& on, X&& x, I axis = -1) {
  constexpr int rank = detail::rank_of<X>;
  const int along = detail::checked_axis("argsort", detail::saturated(axis), rank);
  const detail::call_scope scope("argsort", on);
  if constexpr (detail::out_of_core<X>) {
    return argsort_tiered(detail::in_any_order(on), detail::operand_for(x), along);
  } else {
    using space = detail::result_space<Executor, detail::space_of<X>>;
    auto keys = detail::keys_along<true>("argsort", on, x, along);
    auto order = detail::argsort_rows<space>(on, keys);
    if (Executor::on_gpu) detail::wait_if_visible<space>("argsort");
    if (along == rank - 1) return order;
    return strata::to<space>(on, detail::with_axis_last(order.view(), along));
  }
}
STRATA_DEFAULT_EXECUTOR_OVERLOAD(argsort, detail::array_like<First>)

/// The distinct elements in order, with one NaN last if there are any.
template <detail::executor Executor, detail::array_like X>
auto unique(const Executor& on, X&& x) {
  const detail::call_scope scope("unique", on);
  if constexpr (detail::out_of_core<X>) {
    return unique_tiered(detail::in_any_order(on), detail::operand_for(x));
  } else {
    auto keys =
        detail::keys_along<true>("unique", on, x, detail::greater(detail::rank_of<X> - 1, 0));
    const auto distinct = detail::distinct_keys(on, detail::flat(keys));
    detail::result_array<Executor, X, detail::value_t<X>, 1> result(distinct.shape(),
                                                                    uninitialized);
    detail::loop_as("unique", on, detail::from_key{}, strata::discard(result), distinct);
    return result;
  }
}
STRATA_DEFAULT_EXECUTOR_OVERLOAD(unique, detail::array_like<First>)

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI

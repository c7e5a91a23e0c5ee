// copy, fill and to, where a tiered array is on either side.
#pragma once

#include "reduce.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// Copies raw elements B between two memory spaces.
template <class B, class To, class From>
struct copy_work : compiled_work {};

template <class To, class From>
concept either_tiered = stored<To> && stored<From> && (tiered<To> || tiered<From>);

inline namespace STRATA_BUILD {

/// Each tile is copied as a view would be, and so across the bus too.
template <class B, class To, class From>
struct tiled<copy_work<B, To, From>> {
  template <class Executor>
  static void describe(const copy_work<B, To, From>&, const loop&, tiered_loop&) {}

  template <int Rank, class Executor, class WithSlots>
  static bool run(const Executor& on, const prepared_loop& p, const copy_work<B, To, From>&,
                  copy_bits, const WithSlots& with_slots, const tiered_loop&, const loop_tile&) {
    with_slots([&](const auto&) { copy_prepared<B, Rank, To, From>(on, p); });
    return true;
  }
};

template <class Executor, class To, class From>
void copy_tiered(const char* call, const Executor& on, To& to, From& from) {
  using T = element_in<To>;
  if constexpr (!check_copy<T, value_t<From>>()) {
    return;
  } else if constexpr (From::rank > To::rank) {
    const auto inner = without_unit_axis(call, from, to.shape());
    copy_tiered(call, on, to, inner);
  } else {
    const auto written = as_discarded(to);
    const auto read = as_operand(from);
    using S = copy_signature<To::rank>;
    using to_space = typename To::space;
    using from_space = typename From::space;
    auto shaped = prepare_loop(call, S{}, written, read);
    if (shaped.size == 0) return;
    run_loop<S>(shaped, executor_for_copy<to_space, from_space>(on),
                copy_work<bits_t<T>, to_space, from_space>{}, copy_bits{}, written, read);
  }
}

template <class Executor, class T, int N, class Space>
void fill_tiered(const char* call, const Executor& on, const tiered_array<T, N, Space>& to,
                 const std::remove_const_t<T>& value) {
  static_assert(!std::is_const_v<T>, "The destination's elements are const.");
  using B = bits_t<std::remove_const_t<T>>;
  set_bits<B> setter{};
  memcpy_fixed<sizeof(T)>(&setter.value, &value);
  loop_as(call, on, setter, discard(tiered_array<B, N, Space>(unchecked{}, internals::of(to))));
}

template <class T, class Space>
std::remove_const_t<T> read_element(const tiered_array<T, 0, Space>& element) {
  cell<std::remove_const_t<T>> copy;
  const view<std::remove_const_t<T>, 0> to(&copy.value, {});
  copy_tiered("at", default_executor<Space>{}, to, element);
  return copy.value;
}

}  // namespace STRATA_BUILD
}  // namespace detail

inline namespace STRATA_BUILD {

// These are as for arrays in memory, except that a tiered source may not overlap the destination.

template <detail::executor Executor, class To, class From>
  requires detail::either_tiered<To, From>
void copy(const Executor& on, To&& to, From&& from) {
  detail::copy_tiered("copy", on, to, from);
}

STRATA_DEFAULT_EXECUTOR_OVERLOAD(copy, sizeof...(Rest) == 1 &&
                                           (detail::either_tiered<First, Rest> && ...))

template <detail::executor Executor, class T, int N, class Space,
          class Value = std::remove_const_t<T>>
  requires std::is_convertible_v<const Value&, T>
void fill(const Executor& on, const tiered_array<T, N, Space>& to, const Value& value) {
  detail::fill_tiered("fill", on, to,
                      detail::checked_scalar<std::remove_const_t<T>>("fill", value));
}

template <class T, int N, class Space, class Value = std::remove_const_t<T>>
  requires std::is_convertible_v<const Value&, T>
void fill(const tiered_array<T, N, Space>& to, const Value& value) {
  strata::fill(detail::default_executor<Space>{}, to, value);
}

template <class Space, detail::executor Executor, class T, int N, class From>
auto to(const Executor& on, const tiered_array<T, N, From>& from) {
  const detail::call_scope scope("to", detail::executor_for_copy<Space, From>(on));
  array<std::remove_const_t<T>, N, Space> result(from.shape(), uninitialized);
  detail::copy_tiered("to", on, result, from);
  return result;
}

template <class Space, class T, int N, class From>
auto to(const tiered_array<T, N, From>& from) {
  return strata::to<Space>(detail::default_executor<Space, From>{}, from);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI

// copy, fill and to, where a tiered array is on either side.
#pragma once

#include "run_tiles.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// As an executor, copies each tile as `copy` does a view, and so across the bus too.
template <class Executor, class B, class To, class From>
struct copying : executor_base {
  static constexpr bool on_gpu = Executor::on_gpu;
  Executor on;
};

template <class To, class From>
concept either_tiered = stored<To> && stored<From> && (tiered<To> || tiered<From>);

inline namespace STRATA_BUILD {

template <int Rank, class Executor, class B, class To, class From, class... Slots>
void execute(const copying<Executor, B, To, From>& how, const prepared_loop& j, copy_bits,
             const Slots&...) {
  copy_prepared<B, Rank, To, From>(how.on, j);
}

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
    track tracks[2] = {};
    loop l{To::rank, {}, tracks, 2};
    if (shape_copy(call, l, to.shape(), from.shape()) == 0) return;
    auto side = executor_for_copy<typename To::space, typename From::space>(on);
    run_leaves<To::rank, void>(
        call, l,
        copying<decltype(side), bits_t<T>, typename To::space, typename From::space>{{}, side},
        copy_bits{}, std::make_integer_sequence<int, 2>(),
        use<1, true, std::remove_const_t<decltype(written)>>{written},
        use<2, false, std::remove_const_t<decltype(read)>>{read});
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

template <class Reducing, class Out>
void fill_with_identity(const char* call, const Reducing& how, const Out& out) {
  fill_tiered(call, how.on, out, static_cast<typename Out::value_type>(how.reducer.identity));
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

template <class To, class From>
  requires detail::either_tiered<To, From>
void copy(To&& to, From&& from) {
  strata::copy(detail::default_executor<detail::space_of<To>, detail::space_of<From>>{}, to, from);
}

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

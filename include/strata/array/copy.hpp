// copy and fill, between any spaces and with any strides.
#pragma once

#include "../core/numeric/checked_scalar.hpp"
#include "host_device_copy.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {
template <class To, class From>
inline constexpr bool crosses_bus =
    is_one_of<device, To, From> && (is_one_of<host, To, From> || is_one_of<pinned, To, From>);

/// A copy across the bus needs the GPU, whatever executor it is given.
template <class To, class From, class Executor>
auto executor_for_copy(const Executor& on) {
  if constexpr (crosses_bus<To, From> && !Executor::on_gpu) {
    return gpu;
  } else {
    return plain_executor<Executor>(on);
  }
}

/// Whether elements U can be copied to elements T; if not, compilation fails with the reason.
template <class T, class U>
constexpr bool check_copy() {
  constexpr bool same = std::is_same_v<const T, const U>;
  static_assert(!std::is_const_v<T>, "The destination's elements are const.");
  static_assert(same, "copy needs one element type on both sides: convert with st::foreach.");
  return same && !std::is_const_v<T>;
}

/// A source of more axes than the destination, without its first. Throws shape_error.
template <class From, int N>
auto without_unit_axis(const char* call, const From& from, const shape<N>& to) {
  if (from.extent(0) != 1) {
    fail<shape_error>(call, ": operand 2 has shape ", from.shape(),
                      ", which does not broadcast to ", to);
  }
  return from.slice(0);
}

/// Sets the extents of a copy's loop and returns its size, or throws shape_error.
template <int N, int M>
index_t shape_copy(const char* call, loop& l, const shape<N>& to, const shape<M>& from) {
  const operand_shape shapes[] = {{{to.values, N}, " is written"}, {{from.values, M}, nullptr}};
  return broadcast_shapes(call, l, shapes, 2);
}

inline namespace STRATA_BUILD {

template <class Executor, class B, int Rank>
void copy_loop_on(const Executor& on, const prepared_loop& j) {
  execute<Rank>(on, j, copy_bits{}, slot<0, 0, element<B, access::discard>>{},
                slot<1, 1, element<B, access::read>>{});
}

template <class B, int Rank>
void copy_on_cpu(const prepared_loop& j) {
  copy_loop_on<cpu_executor, B, Rank>(cpu, j);
}
template <class B, int Rank>
void copy_on_gpu(const prepared_loop& j) {
  copy_loop_on<gpu_executor, B, Rank>(current_executor(), j);
}

/// Copies across the bus. A broadcast source crosses it once, and is repeated on arrival.
template <class B, int N, bool Uploads>
void copy_across(const prepared_loop& j, bool is_pinned) {
  constexpr loop_copier on_host = copy_on_cpu<B, N>;
  constexpr loop_copier on_device = has_kernels ? copy_on_gpu<B, N> : nullptr;
  constexpr loop_copier at_destination = Uploads ? on_device : on_host;
  constexpr loop_copier at_source = Uploads ? on_host : on_device;
  // Only managed memory can be on both sides at once, and the host can reach all of that.
  if (j.any_aliased || (!gpu_in_use() && !is_pinned)) {
    wait_for_gpu(j.call);
    return on_host(j);
  }
  if (!gpu_in_use()) return copy_on_gpu<B, N>(j);

  track pair[2] = {j.l.tracks[0], j.l.tracks[1]};
  loop distinct = j.l;
  distinct.tracks = pair;
  index_t bytes = sizeof(B);
  for (int d = 0; d < j.l.rank; bytes *= distinct.extent[d++]) {
    if (pair[1].stride[d] == 0) distinct.extent[d] = 1;
    pair[0].stride[d] = pair[1].stride[d] == 0 ? 0 : bytes;
  }
  if (at_destination == nullptr || distinct.size() == j.l.size() || (is_pinned && !Uploads)) {
    return transfer(j.call, j.l, at_destination, at_source).run(Uploads ? 0 : 1, is_pinned);
  }
  const temp_buffer arrived(j.call, Uploads ? memory_kind::device : memory_kind::host, bytes);
  pair[0].data = arrived.data();
  j.l.tracks[1] = pair[0];
  j.l.tracks[1].mode = access::read;
  transfer(j.call, distinct, at_destination, at_source).run(Uploads ? 0 : 1, is_pinned);
  at_destination({j.call, j.l, false, false});
}

/// Copies bits B in a loop of rank N.
template <class B, int N, class To, class From, class Executor>
void copy_prepared(const Executor& on, const prepared_loop& j) {
  constexpr bool uses_host = is_one_of<host, To, From>;
  if constexpr (!Executor::on_gpu) {
    if constexpr (check_spaces<Executor, To, From>()) copy_loop_on<Executor, B, N>(on, j);
  } else {
    call_scope scope(j.call, on, &j.l);
    if (uses_host)
      refuse_if_restricted(j.call, "use host memory, which means waiting: use pinned memory");
    if constexpr (crosses_bus<To, From>) {
      copy_across<B, N, std::is_same_v<To, device>>(j, !uses_host);
    } else if constexpr (uses_host) {
      wait_for_gpu(j.call);
      copy_on_cpu<B, N>(j);
    } else if (has_kernels || !gpu_in_use()) {
      copy_on_gpu<B, N>(j);
    } else {
      copy_without_kernel(j, is_one_of<device, To, From> ? nullptr : copy_on_cpu<B, N>);
    }
    scope.finish(host_could_see<To, From>(), checks_enabled);
  }
}

template <class Executor, class T, int N, class To, class U, int M, class From>
void copy_views(const char* call, const Executor& on, const view<T, N, To>& to,
                const view<U, M, From>& from) {
  if constexpr (!check_copy<T, U>()) {
    return;
  } else if constexpr (M > N) {
    copy_views(call, on, to, without_unit_axis(call, from, to.shape()));
  } else {
    track tracks[2] = {};
    describe<N>(tracks[0], to, access::discard);
    describe<N>(tracks[1], from, access::read);
    tracks[0].operand = 1;
    loop l{N, {}, tracks, 2};
    if (shape_copy(call, l, to.shape(), from.shape()) == 0) return;
    copy_prepared<bits_t<T>, N, To, From>(
        executor_for_copy<To, From>(on),
        {call, l, check_overlap(call, l), false, prefetcher_for<To, From>()});
  }
}

template <class Executor, class T, int N, class Space>
void fill_view(const char* call, const Executor& on, const view<T, N, Space>& to,
               const std::remove_const_t<T>& value) {
  static_assert(!std::is_const_v<T>, "The destination's elements are const.");
  if constexpr (!std::is_const_v<T>) {
    set_bits<bits_t<T>> setter{};
    memcpy_fixed<sizeof(T)>(&setter.value, &value);
    loop_as(call, on, setter, discard(as_bits(to)));
  }
}

}  // namespace STRATA_BUILD
}  // namespace detail

inline namespace STRATA_BUILD {

/// Copies `from`, broadcast to the shape of `to`, as if all of it were read first. They may be in
/// any spaces. Throws shape_error or overlap_error before anything is changed.
template <detail::executor Executor, detail::viewable To, detail::viewable From>
void copy(const Executor& on, To&& to, From&& from) {
  detail::copy_views("copy", on, detail::view_of(to), detail::view_of(from));
}

template <detail::viewable To, detail::viewable From>
void copy(To&& to, From&& from) {
  using executor = detail::default_executor<typename detail::view_t<To>::space,
                                            typename detail::view_t<From>::space>;
  strata::copy(executor{}, to, from);
}

/// Sets every element of `to`. Throws error, and changes nothing, if `value` is a number that the
/// elements cannot hold. Real elements may round it.
template <detail::executor Executor, detail::viewable To,
          class Value = typename std::remove_cvref_t<To>::value_type>
  requires std::is_convertible_v<const Value&, typename std::remove_cvref_t<To>::value_type>
void fill(const Executor& on, To&& to, const Value& value) {
  using T = typename std::remove_cvref_t<To>::value_type;
  detail::fill_view("fill", on, detail::view_of(to), detail::checked_scalar<T>("fill", value));
}

template <detail::viewable To, class Value = typename std::remove_cvref_t<To>::value_type>
  requires std::is_convertible_v<const Value&, typename std::remove_cvref_t<To>::value_type>
void fill(To&& to, const Value& value) {
  strata::fill(detail::default_executor<typename std::remove_cvref_t<To>::space>{}, to, value);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI

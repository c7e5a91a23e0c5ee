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

/// Drops the first axis of a source that has more axes than its destination. Throws shape_error
/// unless that axis has extent 1.
template <class From, int N>
auto without_unit_axis(const char* call, const From& from, const shape<N>& to) {
  if (from.extent(0) != 1) {
    fail<shape_error>(call, ": operand 2 has shape ", from.shape(),
                      ", which does not broadcast to ", to);
  }
  return from.slice(0);
}

/// The signature of a copy's loop, whose first operand is written.
template <int Rank>
struct copy_signature {
  static constexpr int rank = Rank;

  template <int J, class>
  static constexpr bool writes() {
    return J == 0;
  }
  template <int J, class>
  static constexpr bool is_written() {
    return J == 0;
  }
  template <int, class Operand>
  static void check_value(const char*, index_t, const Operand&) {}
};

template <class B>
using copy_arguments =
    arguments<slot<0, 0, element<B, access::discard>>, slot<1, 1, element<B, access::read>>>;

inline namespace STRATA_BUILD {

// These two are the loop_copiers for raw elements B in memory that one side can reach.

template <class B, int Rank>
void copy_on_cpu(const prepared_loop& p) {
  submit<Rank>(cpu, p, foreach_work{}, copy_bits{}, copy_arguments<B>{});
}
template <class B, int Rank, class Work = foreach_work>
void copy_on_gpu(const prepared_loop& p) {
  submit<Rank>(current_executor(), p, Work{}, copy_bits{}, copy_arguments<B>{});
}

/// Copies across the bus. A broadcast source crosses it once, and is repeated on arrival.
template <class B, int N, bool Uploads>
void copy_across(const prepared_loop& p, bool is_pinned) {
  constexpr loop_copier on_host = copy_on_cpu<B, N>;
  constexpr loop_copier on_device = has_kernels ? copy_on_gpu<B, N> : nullptr;
  constexpr loop_copier at_destination = Uploads ? on_device : on_host;
  constexpr loop_copier at_source = Uploads ? on_host : on_device;
  // Only managed memory can be on both sides at once, and the host can reach all of that.
  if (p.any_aliased || (!gpu_in_use() && !is_pinned)) {
    wait_for_gpu(p.call);
    return on_host(p);
  }
  if (!gpu_in_use()) return copy_on_gpu<B, N>(p);

  track pair[2] = {p.l.tracks[0], p.l.tracks[1]};
  loop distinct = p.l;
  distinct.tracks = pair;
  index_t bytes = sizeof(B);
  for (int d = 0; d < p.l.rank; bytes *= distinct.extent[d++]) {
    if (pair[1].stride[d] == 0) distinct.extent[d] = 1;
    pair[0].stride[d] = pair[1].stride[d] == 0 ? 0 : bytes;
  }
  if (at_destination == nullptr || distinct.size() == p.l.size() || (is_pinned && !Uploads)) {
    return transfer(p.call, p.l, at_destination, at_source).run(Uploads ? 0 : 1, is_pinned);
  }
  const temp_buffer arrived(p.call, Uploads ? memory_kind::device : memory_kind::host, bytes);
  pair[0].data = arrived.data();
  p.l.tracks[1] = pair[0];
  p.l.tracks[1].mode = access::read;
  transfer(p.call, distinct, at_destination, at_source).run(Uploads ? 0 : 1, is_pinned);
  at_destination({p.call, p.l});
}

/// Copies raw elements B in a loop of rank N, by whatever way suits the two spaces.
template <class B, int N, class To, class From, class Executor>
void copy_prepared(const Executor& on, const prepared_loop& p) {
  constexpr bool uses_host = is_one_of<host, To, From>;
  if constexpr (!Executor::on_gpu) {
    if constexpr (check_spaces<Executor, To, From>())
      submit<N>(on, p, foreach_work{}, copy_bits{}, copy_arguments<B>{});
  } else {
    call_scope scope(p.call, on, &p.l);
    if (uses_host)
      refuse_if_restricted(p.call, "use host memory, which means waiting: use pinned memory");
    if constexpr (crosses_bus<To, From>) {
      copy_across<B, N, std::is_same_v<To, device>>(p, !uses_host);
    } else if constexpr (uses_host) {
      wait_for_gpu(p.call);
      copy_on_cpu<B, N>(p);
    } else if (has_kernels || !gpu_in_use()) {
      copy_on_gpu<B, N>(p);
    } else {
      copy_without_kernel(p, is_one_of<device, To, From> ? nullptr : copy_on_cpu<B, N>);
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
    auto shaped = prepare_loop(call, copy_signature<N>{}, make_view_operand<true>(to),
                               make_view_operand<false>(from));
    if (shaped.size == 0) return;
    loop& l = shaped.l;
    l.tracks[0] = l.tracks[1] = {};
    describe<N>(l.tracks[0], to, access::discard);
    describe<N>(l.tracks[1], from, access::read);
    l.tracks[0].operand = 1;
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

STRATA_DEFAULT_EXECUTOR_OVERLOAD(copy, detail::viewable<First> && sizeof...(Rest) == 1 &&
                                           (detail::viewable<Rest> && ...))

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
  strata::fill(detail::executor_for<To>{}, to, value);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI

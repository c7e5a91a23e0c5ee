// Loading and saving whole arrays, as copies to and from a tiered array.
#pragma once

#include "../io/npy.hpp"
#include "../reduce/named.hpp"
#include "copy.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// The executor for a copy between Space and the host tier.
template <class Space, class Executor>
auto beside_host_tier(const Executor& on) {
  if constexpr (Executor::on_gpu) {
    return plain_executor<Executor>(on);
  } else {
    return executor_for_copy<Space, host>(in_any_order(on));
  }
}

inline namespace STRATA_BUILD {

template <class T, int N, class Space, class Executor>
array<T, N, Space> load_whole(const char* call, const Executor& on,
                              const std::filesystem::path& path, file_format format,
                              const load_options& options) {
  const auto side = beside_host_tier<Space>(on);
  const call_scope scope(call, side);
  if constexpr (std::is_same_v<Space, device> && !has_kernels) {
    // Only a kernel can put a chunk into a part of a device array.
    return strata::to<device>(side, load_whole<T, N, host>(call, cpu, path, format, options));
  } else {
    const tiered_array<const T, N> in(
        unchecked{},
        open_array({}, {call, path, format, request_to_read<T, host>()}, N, false, options));
    array<T, N, Space> result(in.shape(), uninitialized);
    copy_tiered(call, side, result, in);
    return result;
  }
}

template <class Executor, class A>
void save_whole(const char* call, const Executor& on, const std::filesystem::path& path,
                file_format format, const A& a, const save_options& options) {
  using T = typename A::value_type;
  check_storable<T>();
  const auto side = beside_host_tier<typename A::space>(on);
  if constexpr (std::is_same_v<typename A::space, device> && !has_kernels && !tiered<A>) {
    save_whole(call, cpu, path, format, strata::to<host>(side, a), options);
  } else {
    const call_scope scope(call, side);
    const auto extents = a.shape();
    selection source;
    if constexpr (tiered<A>) source = internals::of(a);
    const tiered_array<T, A::rank> out(
        unchecked{},
        create_for_copy(source, {call, path, format, request_for<T, host>()}, listed(extents),
                        {options.chunks, options.compression, options.dimension_names, true}));
    copy_tiered(call, side, out, a);
    publish(internals::of(out));
  }
}

}  // namespace STRATA_BUILD
}  // namespace detail

namespace npy {
inline namespace STRATA_BUILD {

/// Writes a tiered array in parts. Throws io_error, and then leaves the old file.
template <class T, int N, class Space>
void save(const detail::executor auto& on, const std::filesystem::path& path,
          const tiered_array<T, N, Space>& a) {
  detail::save_whole("npy::save", on, path, detail::file_format::npy, a, {});
}

template <class T, int N, class Space>
void save(const std::filesystem::path& path, const tiered_array<T, N, Space>& a) {
  npy::save(detail::default_executor<Space>{}, path, a);
}

}  // namespace STRATA_BUILD
}  // namespace npy
}  // namespace strata::inline STRATA_ABI

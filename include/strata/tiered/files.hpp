// Loads and saves whole arrays, by opening the file as a tiered array and copying from or to that.
#pragma once

#include "../io/npy.hpp"
#include "../reduce/named.hpp"
#include "copy.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// The executor for a copy between Space and the host tier.
template <class Space, class Executor>
auto host_tier_executor(const Executor& on) {
  if constexpr (Executor::on_gpu) {
    return plain_executor<Executor>(on);
  } else {
    return executor_for_copy<Space, host>(in_any_order(on));
  }
}

inline namespace STRATA_BUILD {

/// Loads the array that `open()` gives for the host tier.
template <class T, int N, class Space, class Executor, class Open>
array<T, N, Space> load_opened(const char* call, const Executor& on, const Open& open) {
  const auto side = host_tier_executor<Space>(on);
  const call_scope scope(call, side);
  if constexpr (std::is_same_v<Space, device> && !has_kernels) {
    // Copying a chunk into a box of a device array needs a kernel, so load on the host first.
    return strata::to<device>(side, load_opened<T, N, host>(call, cpu, open));
  } else {
    const tiered_array<const T, N> in(unchecked{}, open());
    array<T, N, Space> result(in.shape(), uninitialized);
    copy_tiered(call, side, result, in);
    return result;
  }
}

template <class T, int N, class Space, class Executor>
array<T, N, Space> load_whole(const char* call, const Executor& on,
                              const std::filesystem::path& path, file_format format,
                              const load_options& options) {
  return load_opened<T, N, Space>(call, on, [&] {
    return open_array({}, {call, path, format, request_to_read<T, host>()}, N, false, options);
  });
}

template <class Executor, class A>
void save_whole(const char* call, const Executor& on, const std::filesystem::path& path,
                file_format format, const A& a, const save_options& options) {
  using T = typename A::value_type;
  check_storable<T>();
  const auto side = host_tier_executor<typename A::space>(on);
  if constexpr (std::is_same_v<typename A::space, device> && !has_kernels && !tiered<A>) {
    save_whole(call, cpu, path, format, strata::to<host>(side, a), options);
  } else {
    const call_scope scope(call, side);
    const auto extents = a.shape();
    selection source;
    if constexpr (tiered<A>) source = internals::of(a);
    const tiered_array<T, A::rank> out(
        unchecked{},
        create_for_copy(
            source, {call, path, format, request_for<T, host>()}, listed(extents),
            {options.chunks, options.compression, options.dimension_names, true, options.shards}));
    copy_tiered(call, side, out, a);
    publish(internals::of(out));
  }
}

}  // namespace STRATA_BUILD
}  // namespace detail

namespace npy {
inline namespace STRATA_BUILD {

/// Saves a tiered array as a .npy file, chunk by chunk. An io_error leaves the old file unchanged.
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

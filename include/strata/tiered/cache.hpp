// cache: the budgets, and the tiered arrays and blocks that share them.
#pragma once

#include "block.hpp"
#include "copy.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// A cache's share in its progress callback, which ends with the last share. A copy of the cache
/// that the callback itself has captured gets none, or the two would keep each other for ever.
class progress_share {
 public:
  explicit progress_share(const handle& cache) : share_(own_progress(cache)) {}
  progress_share(const progress_share& other) : share_(copies_callback ? handle() : other.share_) {}
  progress_share(progress_share&&) = default;
  progress_share& operator=(const progress_share&) = default;
  progress_share& operator=(progress_share&&) = default;
  ~progress_share() = default;

  /// A copy of a callback, in which no cache has a share.
  template <class Callback>
  static Callback copy_without_shares(const Callback& callback) {
    struct scope : non_copyable {
      scope() { copies_callback = true; }
      ~scope() { copies_callback = false; }
    } const copying;
    return callback;
  }

 private:
  static inline thread_local constinit bool copies_callback = false;

  handle share_;
};

}  // namespace detail

/// Moves chunks between the device, pinned memory, host memory and disk, within hard budgets. It
/// belongs to the device that is current at its creation, and any threads may use it at once.
/// Copies are the same cache.
class cache {
 public:
  cache() : cache(cache_options{}) {}

  /// Allocates nothing yet. Throws error for a negative budget, and io_error for a bad directory.
  explicit cache(const cache_options& options) : own_(detail::make_cache(options)) {}

  /// A Zarr array, a .npy file or a netCDF variable; for writing unless T is const. Throws io_error
  /// with the path and the cause, as when the file already has a writer.
  template <class T, int N, class Space = host>
  tiered_array<T, N, Space> open(const std::filesystem::path& path,
                                 const load_options& options = {}) const {
    const detail::file_request wanted{"cache.open", path, detail::file_format::any,
                                      detail::request_to_read<std::remove_const_t<T>, Space>()};
    return {detail::unchecked{}, detail::open_array(own_, wanted, N, !std::is_const_v<T>, options)};
  }

  /// Zeros in a new Zarr array, or in a .npy file if the path ends so. It appears at the path at
  /// its first flush or its normal end. Throws shape_error, or io_error if the path is open, or
  /// exists and may not be overwritten.
  template <class T, int N, class Space = host>
  tiered_array<T, N, Space> create(const std::filesystem::path& path, const shape<N>& extents,
                                   const create_options& options = {}) const {
    detail::check_storable<std::remove_const_t<T>>();
    const detail::file_request wanted{"cache.create", path, detail::file_format::any,
                                      detail::request_for<std::remove_const_t<T>, Space>()};
    return {detail::unchecked{},
            detail::create_array(own_, wanted, detail::listed(extents), options)};
  }

  /// Zeros that spill to the cache's directory and leave nothing there. Throws shape_error.
  template <class T, int N, class Space = host>
  tiered_array<T, N, Space> temporary(const shape<N>& extents,
                                      const temporary_options& options = {}) const {
    detail::selection made = detail::temporary_array(own_, detail::request_for<T, Space>(),
                                                     detail::listed(extents), options);
    return {detail::unchecked{}, std::move(made)};
  }

  /// Takes over an array where it lies. Throws memory_error if that tier's budget has no room, and
  /// as `block::set_policy` does; the array is then as it was.
  template <class T, int N, class Space>
  block<T, N> add(array<T, N, Space>&& a, const block_options& options = {}) const {
    struct kept : detail::ref_counted {
      explicit kept(array<T, N, Space>& given) : elements(std::move(given)) {}
      array<T, N, Space> elements;
    };
    const shape<N> extents = a.shape();
    const detail::block_request wanted{detail::request_for<T, Space>(), detail::listed(extents),
                                       reinterpret_cast<char*>(a.data()),
                                       [&] { return detail::handle(new kept(a)); }};
    return {detail::unchecked{}, detail::add_block(own_, wanted, options), extents};
  }

  /// A block that is dropped under pressure and never spilled. It starts as zeros, and does again
  /// after each drop.
  template <class T, int N>
  block<T, N> add_scratch(const shape<N>& extents) const {
    const detail::block_request wanted{detail::request_for<T, host>(), detail::listed(extents),
                                       nullptr, nullptr};
    return {detail::unchecked{}, detail::add_block(own_, wanted, {}), extents};
  }

  cache_stats stats() const { return detail::stats_of(own_); }

  /// Each loop calls `f(done, total)`, in its own indices and on its own thread, about every
  /// thousandth of the way and at the end. What `f` throws ends the loop. Null turns it off, as
  /// does the end of the last copy of this cache outside `f`.
  void on_progress(const std::function<void(index_t, index_t)>& f) const {
    detail::report_progress(own_, detail::progress_share::copy_without_shares(f));
  }

 private:
  friend struct detail::internals;

  detail::handle own_;
  detail::progress_share progress_{own_};
};

}  // namespace strata::inline STRATA_ABI

// st::cache, which sets memory budgets and makes the tiered arrays and blocks that share them.
#pragma once

#include "block.hpp"
#include "copy.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// Keeps a cache's progress callback installed. A copy of the cache that the callback itself has
/// captured gets no such reference, or the callback and the cache would keep each other alive.
class progress_callback_ref {
 public:
  explicit progress_callback_ref(const handle& cache) : owner_(progress_callback_owner(cache)) {}
  progress_callback_ref(const progress_callback_ref& other)
      : owner_(copies_callback ? handle() : other.owner_) {}
  progress_callback_ref(progress_callback_ref&&) = default;
  progress_callback_ref& operator=(const progress_callback_ref&) = default;
  progress_callback_ref& operator=(progress_callback_ref&&) = default;
  ~progress_callback_ref() = default;

  /// Copies a callback. The caches that the copy captures hold no reference to a callback.
  template <class Callback>
  static Callback copy_without_refs(const Callback& callback) {
    struct scope : non_copyable {
      scope() { copies_callback = true; }
      ~scope() { copies_callback = false; }
    } const copying;
    return callback;
  }

 private:
  static inline thread_local constinit bool copies_callback = false;

  handle owner_;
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

  /// Opens a Zarr array, a .npy file or a netCDF variable, for writing unless T is const. Throws
  /// io_error with the path and the cause, for example if the file already has a writer.
  template <class T, int N, class Space = host>
  tiered_array<T, N, Space> open(const std::filesystem::path& path,
                                 const load_options& options = {}) const {
    const detail::file_request wanted{"cache.open", path, detail::file_format::any,
                                      detail::request_to_read<std::remove_const_t<T>, Space>()};
    return {detail::unchecked{}, detail::open_array(own_, wanted, N, !std::is_const_v<T>, options)};
  }

  /// Creates a Zarr array of zeros, or a .npy file if the path has that suffix. The file appears at
  /// the first flush, or when the array is destroyed normally. Throws shape_error, or io_error if
  /// the path is open, or exists and may not be overwritten.
  template <class T, int N, class Space = host>
  tiered_array<T, N, Space> create(const std::filesystem::path& path, const shape<N>& extents,
                                   const create_options& options = {}) const {
    detail::check_storable<std::remove_const_t<T>>();
    const detail::file_request wanted{"cache.create", path, detail::file_format::any,
                                      detail::request_for<std::remove_const_t<T>, Space>()};
    return {detail::unchecked{},
            detail::create_array(own_, wanted, detail::listed(extents), options)};
  }

  /// Creates an array of zeros that spills to the cache's directory and leaves nothing there.
  /// Throws shape_error.
  template <class T, int N, class Space = host>
  tiered_array<T, N, Space> temporary(const shape<N>& extents,
                                      const temporary_options& options = {}) const {
    detail::selection made = detail::temporary_array(own_, detail::request_for<T, Space>(),
                                                     detail::listed(extents), options);
    return {detail::unchecked{}, std::move(made)};
  }

  /// Makes a block of an array, without copying it. Throws memory_error if the budget of the
  /// array's tier has no room, and as `block::set_policy` does; the array is then unchanged.
  template <class T, int N, class Space>
  block<T, N> add(array<T, N, Space>&& a, const block_options& options = {}) const {
    struct adopted : detail::ref_counted {
      explicit adopted(array<T, N, Space>& given) : elements(std::move(given)) {}
      array<T, N, Space> elements;
    };
    const shape<N> extents = a.shape();
    const detail::block_request wanted{detail::request_for<T, Space>(), detail::listed(extents),
                                       reinterpret_cast<char*>(a.data()),
                                       [&] { return detail::handle(new adopted(a)); }};
    return {detail::unchecked{}, detail::add_block(own_, wanted, options), extents};
  }

  /// Makes a block that is dropped, and never spilled, when its memory is needed. It holds zeros at
  /// first and after each drop.
  template <class T, int N>
  block<T, N> add_scratch(const shape<N>& extents) const {
    const detail::block_request wanted{detail::request_for<T, host>(), detail::listed(extents),
                                       nullptr, nullptr};
    return {detail::unchecked{}, detail::add_block(own_, wanted, {}), extents};
  }

  cache_stats stats() const { return detail::stats_of(own_); }

  /// Makes each loop call `f(done, total)` on the loop's own thread, about every thousandth of the
  /// way and at the end. Both numbers count the loop's indices. An exception from `f` ends the
  /// loop. Null removes `f`, as does destroying the last copy of this cache outside `f`.
  void on_progress(const std::function<void(index_t, index_t)>& f) const {
    detail::set_progress_callback(own_, detail::progress_callback_ref::copy_without_refs(f));
  }

 private:
  friend struct detail::internals;

  detail::handle own_;
  detail::progress_callback_ref progress_{own_};
};

}  // namespace strata::inline STRATA_ABI

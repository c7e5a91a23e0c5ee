// block: a whole array that a cache moves as one, and the leases that hold it in place.
#pragma once

#include "backend_api.hpp"

namespace strata::inline STRATA_ABI {

/// A share in an array that a cache owns. The last share, or lease, frees it, and first saves it if
/// it is persistent.
template <class T, int N>
class block {
 public:
  using value_type = T;
  static constexpr int rank = N;

  /// In no cache, and fit only to be assigned to.
  block() = default;
  block(detail::unchecked, detail::handle own, const strata::shape<N>& extents)
      : own_(std::move(own)), extents_(extents) {}

  strata::shape<N> shape() const { return extents_; }
  index_t extent(int axis) const { return extents_[detail::checked_axis("extent", axis, N)]; }
  index_t size() const { return detail::layout<N>{extents_, {}}.size(); }
  bool empty() const { return size() == 0; }

  /// With a path, saves the block there now, as a .npy file. Throws io_error, or error for a
  /// policy that does not go with the path, and then has changed nothing.
  void set_policy(disk policy, const std::filesystem::path& path = {}) const {
    detail::set_policy(own_, policy, path);
  }

  /// Saves the changes to a persistent block. Throws io_error.
  void flush() const { detail::flush_block(own_); }

 private:
  friend struct detail::internals;

  detail::handle own_;
  strata::shape<N> extents_;
};

/// Holds a block's elements in place. Work that is queued on its executor when it is destroyed
/// may go on using them.
template <class View>
class lease {
 public:
  lease(detail::unchecked, detail::ref_ptr<detail::lease_keeper> keeper, const View& v)
      : keeper_(std::move(keeper)), view_(v) {}

  lease(lease&& other) noexcept
      : keeper_(std::move(other.keeper_)), view_(std::exchange(other.view_, {})) {
    note_user();
  }
  lease& operator=(lease other) noexcept {
    std::swap(keeper_, other.keeper_);
    std::swap(view_, other.view_);
    return *this;
  }
  lease(const lease&) = delete;
  ~lease() = default;

  /// Valid while the lease lives.
  View view() const {
    note_user();
    return view_;
  }

 private:
  void note_user() const {
    if (keeper_) keeper_->note_user();
  }

  detail::ref_ptr<detail::lease_keeper> keeper_;
  View view_;
};

namespace detail {

template <class U, class Space, class Executor, class T, int N>
lease<view<U, N, Space>> lease_of(const char* call, const Executor& on, const block<T, N>& b) {
  static_assert(Executor::on_gpu || !std::is_same_v<Space, device>,
                "A lease of device memory is for st::gpu or a stream.");
  const call_scope scope(call, on);
  lease_record record =
      lease_block(call, internals::of(b), tier_of<Space>(), !std::is_const_v<U>, Executor::on_gpu);
  return {unchecked{}, std::move(record.keeper), {reinterpret_cast<U*>(record.data), b.shape()}};
}

}  // namespace detail

// `read<Space>([executor,] b)` and `write` bring a block to that tier, for work on that executor. A
// block has many readers or one writer: these wait for other threads' leases, and throw error
// where that wait could never end. They throw memory_error if the budget has no room beside other
// leases.

template <class Space, detail::executor Executor, class T, int N>
[[nodiscard]] auto read(const Executor& on, const block<T, N>& b) {
  return detail::lease_of<const T, Space>("read", on, b);
}
template <class Space, class T, int N>
[[nodiscard]] auto read(const block<T, N>& b) {
  return strata::read<Space>(detail::default_executor<Space>{}, b);
}

template <class Space, detail::executor Executor, class T, int N>
[[nodiscard]] auto write(const Executor& on, const block<T, N>& b) {
  return detail::lease_of<T, Space>("write", on, b);
}
template <class Space, class T, int N>
[[nodiscard]] auto write(const block<T, N>& b) {
  return strata::write<Space>(detail::default_executor<Space>{}, b);
}

}  // namespace strata::inline STRATA_ABI

// st::block, an array that a cache moves between tiers in one piece, and st::lease, which holds a
// block in one tier while it is used.
#pragma once

#include "backend_api.hpp"

namespace strata::inline STRATA_ABI {

/// A reference to an array that a cache owns. Destroying the last reference or lease frees the
/// array, and first saves it if it is persistent.
template <class T, int N>
class block {
 public:
  using value_type = T;
  static constexpr int rank = N;

  /// A block that is in no cache. It can only be assigned to.
  block() = default;
  block(detail::unchecked, detail::handle own, const strata::shape<N>& extents)
      : own_(std::move(own)), extents_(extents) {}

  strata::shape<N> shape() const { return extents_; }
  index_t extent(int axis) const { return extents_[detail::checked_axis("extent", axis, N)]; }
  index_t size() const { return detail::layout<N>{extents_, {}}.size(); }
  bool empty() const { return size() == 0; }

  /// Changes what the block leaves on disk. With a path, it saves the block there now as a .npy
  /// file. Throws io_error, or error if the policy and the path conflict, and then changes nothing.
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

/// Holds a block's elements in one tier. Work that was queued on the lease's executor before the
/// lease is destroyed may go on using the elements.
template <class View>
class lease {
 public:
  lease(detail::unchecked, detail::ref_ptr<detail::lease_state> state, const View& v)
      : state_(std::move(state)), view_(v) {}

  lease(lease&& other) noexcept
      : state_(std::move(other.state_)), view_(std::exchange(other.view_, {})) {
    note_user();
  }
  lease& operator=(lease other) noexcept {
    std::swap(state_, other.state_);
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
    if (state_) state_->note_user();
  }

  detail::ref_ptr<detail::lease_state> state_;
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
  return {unchecked{}, std::move(record.state), {reinterpret_cast<U*>(record.data), b.shape()}};
}

}  // namespace detail

// `read<Space>([executor,] b)` and `write` bring a block to that tier, for work on that executor,
// and return a lease. A block has many readers or one writer, so these wait for other threads'
// leases. They throw error if that wait could never end, and memory_error if other leases leave the
// budget too little room.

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

// nvector::Vector: an nvector::View that owns its storage, such as a std::vector or a
// cudatools::vector.
#pragma once

#include <utility>

#include "view.hpp"

namespace nvector {

/// A View that owns its storage. Constructors throw strata::shape_error.
template <class T, std::size_t Dim, class Storage = std::vector<T>>
class Vector : public View<T, Dim, typename Storage::iterator> {
  using base = View<T, Dim, typename Storage::iterator>;
  using slice_list = std::array<Slice, Dim>;

  static auto find_space() {
    if constexpr (requires(Storage& s) { s.view(); }) {
      return typename Storage::space();
    } else {
      return strata::host();
    }
  }

  template <class Own, class U, int N, class Space>
  static constexpr bool converts_to = N == Dim && strata::detail::element_converts<Own, U> &&
                                      strata::detail::space_converts<decltype(find_space()), Space>;

  /// What indexing a const Vector returns. If the Vector can be copied, it may be the copy in a
  /// lambda's `[=]`, where writes would be lost. So its elements are then read-only.
  using const_access = std::conditional_t<
      !std::is_copy_constructible_v<Storage>, typename base::reference_type,
      std::conditional_t<std::is_reference_v<typename base::reference_type>, const T&, T>>;

 public:
  using storage_type = Storage;
  using typename base::reference_type;

  Vector() = default;

  /// Allocates storage for every offset of the slices, and fills it with `value`.
  template <class = strata::detail::this_build>
  Vector(const T& value, const slice_list& slices) {
    storage_.resize(strata::detail::compat::storage_for(slices), value);
    point_at(slices);
  }

  template <class... S, class = strata::detail::this_build>
    requires strata::detail::compat::slices_for<Dim, S...>
  Vector(const T& value, S... slices) : Vector(value, slice_list{slices...}) {}

  template <class... I, class = strata::detail::this_build>
    requires strata::detail::compat::sizes_for<Dim, I...>
  Vector(const T& value, I... sizes)
      : Vector(value, strata::detail::compat::dense_slices(sizes...)) {}

  /// Takes over or copies a storage, which must have exactly the elements of that shape. If it has
  /// not, the constructor throws and leaves the storage as it was.
  template <class Given, class... I>
    requires std::is_same_v<std::remove_cvref_t<Given>, Storage> &&
             strata::detail::compat::sizes_for<Dim, I...>
  Vector(Given&& storage, I... sizes) {
    const slice_list slices = strata::detail::compat::dense_slices(sizes...);
    if (storage.size() != strata::detail::compat::storage_for(slices)) {
      strata::detail::fail<strata::shape_error>(
          "nvector::Vector: a storage of ", static_cast<long>(storage.size()),
          " elements does not fit shape ", strata::detail::compat::layout_of(slices).extents);
    }
    storage_ = std::forward<Given>(storage);
    point_at(slices);
  }

  Vector(const Vector& other)
    requires std::is_copy_constructible_v<Storage>
      : base(), storage_(other.storage_) {
    point_at(other.slices());
  }
  /// Leaves `other` empty.
  Vector(Vector&& other) noexcept { swap(other); }
  Vector& operator=(Vector other) noexcept {
    swap(other);
    return *this;
  }
  ~Vector() = default;

  void swap(Vector& other) noexcept {
    const slice_list mine = this->slices();
    std::swap(storage_, other.storage_);
    point_at(other.slices());
    other.point_at(mine);
  }

  Storage& data() { return storage_; }
  const Storage& data() const { return storage_; }

  // The user may have replaced or resized the storage through `data()`. So these members hide the
  // View's, and look up where the elements are now. All but the unchecked `()` and `[]` throw
  // strata::shape_error if the storage has become too small.

  base as_view() const {
    if (storage_.size() < needed_) {
      strata::detail::fail<strata::shape_error>(
          "nvector::Vector: its storage has been cut to ", static_cast<long>(storage_.size()),
          " elements, which do not fit shape ",
          strata::detail::compat::layout_of(this->slices()).extents);
    }
    return base(storage_.begin(), this->slices());
  }
  template <class... I>
  reference_type operator()(I... index) {
    return *(storage_.begin() + strata::detail::compat::offset_in(this->slices(), index...));
  }
  template <class... I>
  const_access operator()(I... index) const {
    return *(storage_.begin() + strata::detail::compat::offset_in(this->slices(), index...));
  }
  reference_type operator[](std::size_t offset) {
    return *(storage_.begin() + static_cast<long>(offset));
  }
  const_access operator[](std::size_t offset) const {
    return *(storage_.begin() + static_cast<long>(offset));
  }
  template <class... I>
  reference_type at(I... index) {
    return as_view().at(index...);
  }
  template <class... I>
  const_access at(I... index) const {
    return as_view().at(index...);
  }
  auto begin() const { return as_view().begin(); }
  auto end() const { return as_view().end(); }
  template <bool... Inside>
  auto split() const {
    return as_view().template split<Inside...>();
  }
  template <class Splitter>
  auto split() const {
    return as_view().template split<Splitter>();
  }

  /// Resizes the flat storage with its own `resize`, and lays C order over it.
  template <class... I, class = strata::detail::this_build>
    requires strata::detail::compat::sizes_for<Dim, I...>
  void resize(const T& value, I... sizes) {
    const slice_list slices = strata::detail::compat::dense_slices(sizes...);
    try {
      storage_.resize(strata::detail::compat::storage_for(slices), value);
    } catch (...) {
      if (storage_.size() == 0) point_at({});  // NOLINT(readability-container-size-empty)
      throw;
    }
    point_at(slices);
  }

  /// Sets every element, on the GPU if they are only there.
  template <class = strata::detail::this_build>
  void reset(const T& value) {
    if constexpr (std::is_same_v<decltype(find_space()), strata::device>) {
      strata::detail::compat::fill_in_any_build(view(), value);
    } else {
      as_view().reset(value);
    }
  }

  // The same elements as a view of Strata's, in the storage's space.

  auto view() & { return as_view().template view<decltype(find_space())>(); }
  auto view() const& { return as_view().template view<decltype(find_space())>().as_const(); }
  void view() const&& = delete;  // it would dangle

  template <class U, int N, class Space>
    requires converts_to<T, U, N, Space>
  operator strata::view<U, N, Space>() & {
    return view();
  }
  template <class U, int N, class Space>
    requires converts_to<const T, U, N, Space>
  operator strata::view<U, N, Space>() const& {
    return view();
  }
  template <class U, int N, class Space>
  operator strata::view<U, N, Space>() const&& = delete;

  // These hide the View's loops, so that they can refuse a storage that is only on the GPU.

  template <class Function>
  bool foreach_element(Function&& f) const {
    return strata::detail::compat::loop_in_order("foreach_element", f, *this);
  }
  template <class Function>
  void foreach_parallel(Function&& f) const {
    strata::detail::compat::loop_in_parallel<false>("foreach_parallel", f, *this);
  }

 private:
  void point_at(const slice_list& slices) {
    static_cast<base&>(*this) = base(storage_.begin(), slices);
    needed_ = strata::detail::compat::storage_for(slices);
  }

  mutable Storage storage_;  // as for a View, a const Vector may have writable elements
  std::size_t needed_ = 0;   // the elements that the slices reach
};

}  // namespace nvector

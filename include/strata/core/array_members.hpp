// The base class of the types that own their elements, such as `array` and `dlpack_array`. It gives
// them the members of a view, and makes the elements of a const array const.
#pragma once

#include "view.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class T>
constexpr void refuse_view_of_temporary() {
  static_assert(never<T>, "A view of a temporary array would dangle: give the array a name first.");
}

// Declares a member that returns a view. The view of a const array has const elements, and calling
// the member on a temporary array does not compile.
#define STRATA_VIEW_MEMBER(prefix, declaration, call)    \
  prefix auto declaration& { return view() call; }       \
  prefix auto declaration const& { return view() call; } \
  prefix auto declaration const&& {                      \
    detail::refuse_view_of_temporary<T>();               \
    return view_ call;                                   \
  }

namespace isolated {

template <class T, int N, class Space>
class array_members {
 public:
  using element_type = T;
  using value_type = std::remove_const_t<T>;
  using space = Space;
  using iterator = detail::iterator<T, N, Space>;
  using const_iterator = detail::iterator<const T, N, Space>;
  static constexpr int rank = N;

  /// A view of all elements. Functions capture this, since an array cannot be copied.
  strata::view<T, N, Space> view() & { return view_; }
  strata::view<const T, N, Space> view() const& { return view_; }
  strata::view<T, N, Space> view() const&& {
    refuse_view_of_temporary<T>();
    return view_;
  }

  template <class U, class S>
    requires element_converts<T, U> && space_converts<Space, S>
  operator strata::view<U, N, S>() & {
    return view_;
  }
  template <class U, class S>
    requires std::is_same_v<U, const T> && space_converts<Space, S>
  operator strata::view<U, N, S>() const& {
    return view_;
  }
  template <class U, class S>
    requires element_converts<T, U> && space_converts<Space, S>
  operator strata::view<U, N, S>() const&& {
    refuse_view_of_temporary<U>();
    return view_;
  }

  strata::shape<N> shape() const { return view_.shape(); }
  coords<N> strides() const { return view_.strides(); }
  index_t extent(int axis) const { return view_.extent(axis); }
  index_t size() const { return view_.size(); }
  bool empty() const { return view_.empty(); }
  T* data() { return view_.data(); }
  const T* data() const { return view_.data(); }
  bool is_contiguous() const { return view_.is_contiguous(); }

  T& operator()(const coords<N>& index) { return on_host()(index); }
  const T& operator()(const coords<N>& index) const { return on_host()(index); }
  template <integer... I>
  T& operator()(I... index) {
    return on_host()(index...);
  }
  template <integer... I>
  const T& operator()(I... index) const {
    return on_host()(index...);
  }

  decltype(auto) at(const coords<N>& index) { return view_.at(index); }
  decltype(auto) at(const coords<N>& index) const { return view_.as_const().at(index); }
  template <integer... I>
  decltype(auto) at(I... index) {
    return view_.at(index...);
  }
  template <integer... I>
  decltype(auto) at(I... index) const {
    return view_.as_const().at(index...);
  }

  STRATA_VIEW_MEMBER(, as_const(), .as_const())
  STRATA_VIEW_MEMBER(template <class... Args>, slice(Args... args), .slice(args...))
  STRATA_VIEW_MEMBER(, transposed(), .transposed())
  STRATA_VIEW_MEMBER(, permuted(const coords<N>& axes), .permuted(axes))
  STRATA_VIEW_MEMBER(, flipped(int axis), .flipped(axis))
  STRATA_VIEW_MEMBER(, diagonal(), .diagonal())
  STRATA_VIEW_MEMBER(template <int M>, reshaped(const strata::shape<M>& to), .reshaped(to))
  STRATA_VIEW_MEMBER(template <int M>, broadcast_to(const strata::shape<M>& to), .broadcast_to(to))

  iterator begin() { return view_.begin(); }
  iterator end() { return view_.end(); }
  const_iterator begin() const { return view().begin(); }
  const_iterator end() const { return view().end(); }

  array_members(const array_members&) = delete;
  array_members& operator=(const array_members&) = delete;

 protected:
  array_members() = default;
  array_members(array_members&& other) noexcept { swap_values(view_, other.view_); }
  array_members& operator=(array_members&& other) & noexcept {
    if (this == &other) return *this;
    view_ = other.view_;
    other.view_ = {};
    return *this;
  }
  ~array_members() = default;

  strata::view<T, N, Space> view_;

 private:
  const strata::view<T, N, Space>& on_host() const {
    static_assert(
        !std::is_same_v<Space, device>,
        "The host cannot index a device array: use at(), or capture view() in a function.");
    return view_;
  }
};

}  // namespace isolated

using isolated::array_members;

#undef STRATA_VIEW_MEMBER

}  // namespace strata::inline STRATA_ABI::detail

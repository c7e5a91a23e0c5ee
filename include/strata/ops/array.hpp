// array: a view that owns its memory.
#pragma once

#include "copy.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

struct uninitialized_t {};
enum class no_extents {};

inline namespace STRATA_BUILD {
/// Gives a member function a different symbol in each kind of file.
struct this_build {};
}  // namespace STRATA_BUILD

template <class T>
constexpr void refuse_view_of_temporary() {
  static_assert(never<T>, "A view of a temporary array would dangle: give the array a name first.");
}

}  // namespace detail

/// Asks for an array whose elements are not set.
inline constexpr detail::uninitialized_t uninitialized{};

// A member that returns a view: its constness follows the array's, and temporaries have none.
#define STRATA_VIEW_MEMBER(prefix, declaration, call)    \
  prefix auto declaration& { return view() call; }       \
  prefix auto declaration const& { return view() call; } \
  prefix auto declaration const&& {                      \
    detail::refuse_view_of_temporary<T>();               \
    return view_ call;                                   \
  }

/// Elements in C order, in one memory space. It can be moved but not copied: `st::to` clones.
/// Its members are those of `view`. Constructors throw shape_error and memory_error.
template <class T, int N, class Space = host>
class array {
  static_assert(!std::is_const_v<T>, "An array's element type cannot be const: use a const array.");
  static_assert(alignof(T) <= detail::host_alignment,
                "Elements can be aligned to at most 256 bytes.");

 public:
  using element_type = T;
  using value_type = T;
  using space = Space;
  using iterator = detail::iterator<T, N, Space>;
  using const_iterator = detail::iterator<const T, N, Space>;
  static constexpr int rank = N;

  /// Empty, or at rank 0 one zero.
  array() : array(strata::shape<N>()) {}

  /// Zeros.
  explicit array(const strata::shape<N>& extents) : array(zeroed_if{true}, extents) {}

  // Without this, `({n})` could as well mean a move from `array{n}`.
  template <detail::integer I>
    requires(N == 1)
  explicit array(const I (&extent)[1]) : array(strata::shape<1>(extent[0])) {}

  // Likewise for `({})`.
  explicit array(detail::no_extents)
    requires(N == 0)
      : array() {}

  template <class = detail::this_build>
  array(const strata::shape<N>& extents, const T& value) : array(extents, uninitialized) {
    strata::fill(view_, value);
  }

  array(const strata::shape<N>& extents, detail::uninitialized_t)
      : array(zeroed_if{false}, extents) {}

  // Without this, `{3, 4}` would be three fours.
  template <class I, class Second, class... Rest>
    requires(N == 1 && std::is_integral_v<I>)
  array(I, Second, Rest...) {
    static_assert(detail::never<I>,
                  "An array's shape needs braces of its own, as in a({n}, value).");
  }

  /// Leaves `other` empty, or at rank 0 fit only to be assigned to or destroyed.
  array(array&& other) noexcept : memory_(std::move(other.memory_)), view_(other.view_) {
    other.view_ = {};
  }
  array& operator=(array&& other) & noexcept {
    if (this == &other) return *this;
    memory_ = std::move(other.memory_);
    view_ = other.view_;
    other.view_ = {};
    return *this;
  }
  array(const array&) = delete;             // use st::to to clone, or capture view()
  array& operator=(const array&) = delete;  // use st::copy
  ~array() = default;

  /// The view to capture in a function.
  strata::view<T, N, Space> view() & { return view_; }
  strata::view<const T, N, Space> view() const& { return view_; }
  strata::view<T, N, Space> view() const&& {
    detail::refuse_view_of_temporary<T>();
    return view_;
  }

  template <class U, class S>
    requires detail::element_converts<T, U> && detail::space_converts<Space, S>
  operator strata::view<U, N, S>() & {
    return view_;
  }
  template <class U, class S>
    requires std::is_same_v<U, const T> && detail::space_converts<Space, S>
  operator strata::view<U, N, S>() const& {
    return view_;
  }
  template <class U, class S>
    requires detail::element_converts<T, U> && detail::space_converts<Space, S>
  operator strata::view<U, N, S>() const&& {
    detail::refuse_view_of_temporary<U>();
    return view_;
  }

  strata::shape<N> shape() const { return view_.shape(); }
  coords<N> strides() const { return view_.strides(); }
  index_t extent(int axis) const { return view_.extent(axis); }
  index_t size() const { return view_.size(); }
  bool empty() const { return view_.empty(); }
  T* data() { return view_.data(); }
  const T* data() const { return view_.data(); }
  bool is_contiguous() const { return true; }

  T& operator()(const coords<N>& index) { return on_host()(index); }
  const T& operator()(const coords<N>& index) const { return on_host()(index); }
  template <detail::integer... I>
  T& operator()(I... index) {
    return on_host()(index...);
  }
  template <detail::integer... I>
  const T& operator()(I... index) const {
    return on_host()(index...);
  }

  decltype(auto) at(const coords<N>& index) { return view_.at(index); }
  decltype(auto) at(const coords<N>& index) const { return view_.as_const().at(index); }
  template <detail::integer... I>
  decltype(auto) at(I... index) {
    return view_.at(index...);
  }
  template <detail::integer... I>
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

 private:
  struct zeroed_if {
    bool wanted;
  };

  array(zeroed_if zeroed, const strata::shape<N>& extents)
      : memory_(detail::kind_of<Space>, bytes_for(extents), zeroed.wanted),
        view_(reinterpret_cast<T*>(memory_.data()), extents) {}

  static index_t bytes_for(const strata::shape<N>& extents) {
    const index_t count = detail::checked_count("array", extents);
    if (count > detail::max_index / index_t{sizeof(T)}) {
      detail::fail<memory_error>("array: shape ", extents,
                                 " has more bytes than 64 bits can count");
    }
    return count * index_t{sizeof(T)};
  }

  const strata::view<T, N, Space>& on_host() const {
    static_assert(
        !std::is_same_v<Space, device>,
        "The host cannot index a device array: use at(), or capture view() in a function.");
    return view_;
  }

  detail::storage memory_;
  strata::view<T, N, Space> view_;
};

#undef STRATA_VIEW_MEMBER

inline namespace STRATA_BUILD {

/// A new dense array in Space with the elements of `from`.
template <class Space, detail::executor Executor, detail::viewable From>
auto to(const Executor& on, From&& from) {
  using source = detail::view_t<From>;
  const detail::operation scope("to", detail::executor_for_copy<Space, typename source::space>(on));
  array<typename source::value_type, source::rank, Space> result(from.shape(), uninitialized);
  detail::copy_views("to", on, result.view(), detail::view_of(from));
  return result;
}

template <class Space, detail::viewable From>
auto to(From&& from) {
  return strata::to<Space>(detail::default_executor<Space, typename detail::view_t<From>::space>{},
                           from);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI

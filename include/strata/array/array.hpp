// `st::array`, which owns its elements, and `st::to`, which copies elements into a new array in any
// memory space.
#pragma once

#include "../core/array_members.hpp"
#include "copy.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

struct uninitialized_t {};
enum class no_extents {};

inline namespace STRATA_BUILD {
/// As a default template argument, gives a member function one symbol under nvcc and another
/// elsewhere. A member cannot be put in the namespace STRATA_BUILD itself.
struct this_build {};
}  // namespace STRATA_BUILD

}  // namespace detail

/// Asks for an array whose elements are not set.
inline constexpr detail::uninitialized_t uninitialized{};

/// Elements in C order, in one memory space. It can be moved but not copied: `st::to` clones.
/// Its members are those of `view`. Constructors throw shape_error and memory_error.
template <class T, int N, class Space = host>
class array : public detail::array_members<T, N, Space> {
  static_assert(!std::is_const_v<T>, "An array's element type cannot be const: use a const array.");
  static_assert(alignof(T) <= detail::host_alignment,
                "Elements can be aligned to at most 256 bytes.");

 public:
  /// An empty array. At rank 0 it has one element, which is zero.
  array() : array(strata::shape<N>()) {}

  /// An array of zeros.
  explicit array(const strata::shape<N>& extents) : array(zeroed_if{true}, extents) {}

  // Without this, `({n})` could as well mean a move from `array{n}`.
  template <detail::integer I>
    requires(N == 1)
  explicit array(const I (&extent)[1]) : array(strata::shape<1>(extent[0])) {}

  // Without this, `({})` could as well mean a move from `array{}`.
  explicit array(detail::no_extents)
    requires(N == 0)
      : array() {}

  /// An array filled with `value`. Throws error if that is a number that T cannot hold.
  template <class Value = T, class = detail::this_build>
    requires std::is_convertible_v<const Value&, T>
  array(const strata::shape<N>& extents, const Value& value) : array(extents, uninitialized) {
    strata::fill(this->view_, detail::checked_scalar<T>("array", value));
  }

  array(const strata::shape<N>& extents, detail::uninitialized_t)
      : array(zeroed_if{false}, extents) {}

  // Refuses `array<T, 1>{3, 4}`, which would otherwise mean three elements of value 4.
  template <class I, class Second, class... Rest>
    requires(N == 1 && std::is_integral_v<I>)
  array(I, Second, Rest...) {
    static_assert(detail::never<I>,
                  "An array's shape needs braces of its own, as in a({n}, value).");
  }

  /// Leaves `other` empty, or at rank 0 fit only to be assigned to or destroyed.
  array(array&&) noexcept = default;
  array& operator=(array&&) & noexcept = default;
  array(const array&) = delete;             // use st::to to clone, or capture view()
  array& operator=(const array&) = delete;  // use st::copy
  ~array() = default;

 private:
  struct zeroed_if {
    bool wanted;
  };

  array(zeroed_if zeroed, const strata::shape<N>& extents)
      : memory_(detail::kind_of<Space>, bytes_for(extents), zeroed.wanted) {
    this->view_ = {reinterpret_cast<T*>(memory_.data()), extents};
  }

  static index_t bytes_for(const strata::shape<N>& extents) {
    const index_t count = detail::checked_count("array", extents);
    if (count > detail::max_index / index_t{sizeof(T)}) {
      detail::fail<memory_error>("array: shape ", extents,
                                 " has more bytes than 64 bits can count");
    }
    return count * index_t{sizeof(T)};
  }

  detail::array_storage memory_;
};

inline namespace STRATA_BUILD {

/// A new dense array in Space with the elements of `from`.
template <class Space, detail::executor Executor, detail::viewable From>
auto to(const Executor& on, From&& from) {
  using source = detail::view_t<From>;
  const detail::call_scope scope("to",
                                 detail::executor_for_copy<Space, typename source::space>(on));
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

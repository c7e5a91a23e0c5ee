// `to_mdspan` and `from_mdspan`, which convert between views and any implementation of mdspan,
// without a copy.
#pragma once

#include <array>
#include <limits>
#include <utility>
#include <version>

#include "../operands/operand.hpp"
#include "../runtime/memory/pointer_space.hpp"

#ifdef __cpp_lib_mdspan
#include <mdspan>
#endif
#if defined(__CUDACC__) || (!defined(__cpp_lib_mdspan) && __has_include(<cuda/std/mdspan>))
#include <cuda/std/mdspan>
#define STRATA_MDSPAN_FROM ::cuda::std
#elif defined(__cpp_lib_mdspan)
#define STRATA_MDSPAN_FROM ::std
#endif

namespace strata::inline STRATA_ABI {
namespace detail {

#ifdef STRATA_MDSPAN_FROM
template <class T, int N>
using default_mdspan = STRATA_MDSPAN_FROM::mdspan<T, STRATA_MDSPAN_FROM::dextents<index_t, N>,
                                                  STRATA_MDSPAN_FROM::layout_stride>;
#undef STRATA_MDSPAN_FROM
#else
template <class T, int N>
using default_mdspan = void;
#endif

/// Whether a view can describe an mdspan of type M. If not, compilation fails with the reason.
template <class M>
constexpr bool check_mdspan() {
  using T = typename M::element_type;
  constexpr bool plain =
      std::is_same_v<typename M::data_handle_type, T*> && std::is_same_v<typename M::reference, T&>;
  static_assert(M::is_always_strided(), "The mdspan's layout must have a stride for each axis.");
  static_assert(plain, "The mdspan's accessor must read plain elements through a pointer.");
  return M::is_always_strided() && plain;
}

/// The mapping that gives an mdspan of type M this layout. Throws shape_error if there is none.
template <class M, int N>
typename M::mapping_type mapping_for(layout<N> given) {
  using I = typename M::index_type;
  const bool is_empty = given.size() == 0;
  index_t span = 1;  // the least stride that one more axis could have
  for (int k = 0; k != N; ++k) {
    const auto fixed = static_cast<index_t>(M::static_extent(k));  // -1 for a dynamic extent
    if (fixed >= 0 && fixed != given.extents[k]) {
      fail<shape_error>("to_mdspan: the shape is ", given.extents, ", but the mdspan's axis ", k,
                        " has extent ", fixed);
    }
    if (is_empty || given.extents[k] == 1) continue;
    if (given.strides[k] <= 0) {
      fail<shape_error>("to_mdspan: the strides are ", given.strides,
                        ", but an mdspan's must be positive; st::to makes a dense copy");
    }
    for (int j = 0; j != N; ++j) {
      if (j != k && given.extents[j] > 1 && given.strides[j] >= given.strides[k] &&
          given.strides[j] / given.extents[k] < given.strides[k]) {
        fail<shape_error>("to_mdspan: shape ", given.extents, " has strides ", given.strides,
                          ", but an mdspan needs each to be at least a smaller one times its "
                          "extent; st::to makes a dense copy");
      }
    }
    span = greater(span, given.extents[k] * given.strides[k]);
  }
  const auto fits = [](index_t n) { return std::cmp_less_equal(n, std::numeric_limits<I>::max()); };
  for (int k = 0; k != N; ++k) {
    if (!fits(span) || !fits(given.extents[k])) {
      fail<shape_error>("to_mdspan: shape ", given.extents, " with strides ", given.strides,
                        " does not fit the mdspan's index type");
    }
    // An mdspan needs even the strides that it never uses to be positive, and not to interleave
    // with the other axes.
    if (given.extents[k] == 1) given.strides[k] = span;
    if (is_empty) given.strides[k] = c_order("to_mdspan", given.extents).strides[k];
  }
  return [&]<int... K>(std::integer_sequence<int, K...>) {
    using mapping = typename M::mapping_type;
    const typename M::extents_type extents(static_cast<I>(given.extents[K])...);
    if constexpr (!mapping::is_always_exhaustive() && N > 0) {
      // Each implementation takes its own array type, which `strides` names.
      using list = decltype(std::declval<mapping>().strides());
      return mapping(extents, list{static_cast<I>(given.strides[K])...});
    } else if constexpr (N > 0) {
      const mapping dense(extents);
      const coords<N> needed(dense.stride(K)...);
      if (!is_empty && ((given.extents[K] > 1 && needed[K] != given.strides[K]) || ...)) {
        fail<shape_error>("to_mdspan: the strides are ", given.strides,
                          ", but the mdspan's layout needs ", needed);
      }
      return dense;
    } else {
      return mapping();
    }
  }(std::make_integer_sequence<int, N>());
}

}  // namespace detail

/// The elements of an array or a view as an mdspan of type Wanted. The default type has
/// `layout_stride`. It is `std`'s, but `cuda::std`'s under nvcc or where `std` has none. Throws
/// shape_error if the extents or strides do not fit that type. No mdspan has negative or zero
/// strides.
template <
    class Wanted = void, detail::viewable A, class V = detail::view_t<A>,
    class M = std::conditional_t<std::is_void_v<Wanted>,
                                 detail::default_mdspan<typename V::element_type, V::rank>, Wanted>>
M to_mdspan(A&& a) {
  if constexpr (std::is_void_v<M>) {
    static_assert(detail::never<A>,
                  "No mdspan was found: use C++23, or put CCCL's headers on the include path.");
  } else if constexpr (!std::is_reference_v<A> && !std::is_copy_constructible_v<A>) {
    static_assert(detail::never<A>,
                  "A view of a temporary array would dangle: give the array a name first.");
  } else if constexpr (M::rank() != V::rank) {
    static_assert(detail::never<A>, "The mdspan must have as many axes as the view.");
  } else if constexpr (!detail::element_converts<typename V::element_type,
                                                 typename M::element_type>) {
    static_assert(detail::never<A>,
                  "The mdspan must have the view's element type, and keep it const.");
  } else if constexpr (detail::check_mdspan<M>()) {
    const V v = detail::view_of(a);
    return M(v.data(), detail::mapping_for<M, V::rank>({v.shape(), v.strides()}));
  }
}

/// A view of the elements of any strided mdspan, which must be in Space. If a GPU is in use, throws
/// device_error when CUDA reports that they are in another space.
template <class Space = host, class M>
view<typename M::element_type, M::rank(), Space> from_mdspan(const M& m) {
  constexpr int n = M::rank();
  if constexpr (detail::check_mdspan<M>()) {
    shape<n> extents;
    coords<n> strides;
    if constexpr (n > 0) {
      for (int k = 0; k != n; ++k) {
        extents[k] = static_cast<index_t>(m.extent(k));
        strides[k] = static_cast<index_t>(m.stride(k));
      }
    }
    if (m.empty()) return {m.data_handle(), extents, strides};
    auto* const first = [&]<int... K>(std::integer_sequence<int, K...>) {
      return m.data_handle() + m.mapping()((K * 0)...);
    }(std::make_integer_sequence<int, n>());
    detail::check_space<Space>("from_mdspan", detail::location_of("from_mdspan", first));
    return {first, extents, strides};
  } else {
    return {};
  }
}

}  // namespace strata::inline STRATA_ABI

// A layout is a shape with strides, which count elements. The functions here compute the layouts of
// transposed, flipped, broadcast and reshaped views.
#pragma once

#include "checks.hpp"

namespace strata::inline STRATA_ABI::detail {

template <int N>
struct layout {
  shape<N> extents;
  coords<N> strides;

  STRATA_HD constexpr index_t size() const {
    // nvcc does not unroll a loop whose condition contains another.
    if constexpr (N == 1) return extents[0];
    index_t count = 1;
    for (int k = 0; k != N; ++k) count *= extents[k];
    return count;
  }

  STRATA_HD constexpr index_t offset(const coords<N>& at) const {
    index_t sum = 0;
    for (int k = 0; k != N; ++k) sum += at[k] * strides[k];
    return sum;
  }

  STRATA_HD constexpr bool is_contiguous() const {
    index_t expected = 1;
    for (int k = N - 1; k >= 0; --k) {
      if (extents[k] != 1 && strides[k] != expected) return size() == 0;
      expected *= extents[k];
    }
    return true;
  }
};

/// A layout whose first element lies `offset` elements after that of the layout it was made from.
template <int N>
struct sublayout : layout<N> {
  index_t offset = 0;
};

template <int N>
STRATA_HD layout<N> c_order(const char* call, const shape<N>& extents) {
  checked_count(call, extents);
  layout<N> result{extents, {}};
  index_t stride = 1;
  for (int k = N - 1; k >= 0; --k) {
    result.strides[k] = stride;
    stride *= greater<index_t>(extents[k], 1);
  }
  return result;
}

template <int N>
STRATA_HD layout<N> transposed(const layout<N>& from) {
  layout<N> result;
  for (int k = 0; k != N; ++k) {
    result.extents[k] = from.extents[N - 1 - k];
    result.strides[k] = from.strides[N - 1 - k];
  }
  return result;
}

template <int N>
STRATA_HD layout<N> permuted(const layout<N>& from, const coords<N>& axes) {
  layout<N> result;
  unsigned seen = 0;
  for (int k = 0; k != N; ++k) {
    const int axis = checked_axis("permuted", axes[k], N);
    if ((seen >> axis & 1U) != 0) fail<index_error>("permuted: ", axes, " repeats axis ", axis);
    seen |= 1U << axis;
    result.extents[k] = from.extents[axis];
    result.strides[k] = from.strides[axis];
  }
  return result;
}

template <int N>
STRATA_HD sublayout<N> flipped(const layout<N>& from, int axis) {
  const int k = checked_axis("flipped", axis, N);
  sublayout<N> result{from, (from.extents[k] - 1) * from.strides[k]};
  result.strides[k] = -from.strides[k];
  return result;
}

template <int N>
STRATA_HD layout<N - 1> diagonal(const layout<N>& from) {
  layout<N - 1> result;
  for (int k = 2; k < N; ++k) {
    result.extents[k - 2] = from.extents[k];
    result.strides[k - 2] = from.strides[k];
  }
  result.extents[-1] = lesser(from.extents[0], from.extents[1]);
  result.strides[-1] = from.strides[0] + from.strides[1];
  return result;
}

template <int N, int M>
STRATA_HD layout<M> broadcast(const layout<N>& from, const shape<M>& to) {
  checked_count("broadcast_to", to);
  layout<M> result{to, {}};
  for (int k = -lesser(N, M); k < 0; ++k) {
    if (from.extents[k] == to[k]) {
      result.strides[k] = from.strides[k];
    } else if (from.extents[k] != 1) {
      fail<shape_error>("broadcast_to: shape ", from.extents, " does not broadcast to ", to);
    }
  }
  return result;
}

/// The shape `to`, with any extent of -1 replaced so that it has as many elements as `from`. Throws
/// shape_error if the sizes cannot agree.
template <int N, int M>
STRATA_HD shape<M> with_inferred_extent(const layout<N>& from, const shape<M>& to) {
  shape<M> result = to;
  int inferred = -1;
  for (int k = 0; k != M; ++k) {
    if (to[k] >= 0) continue;
    if (to[k] != -1 || inferred >= 0) {
      fail<shape_error>("reshaped: shape ", to, " may have one -1 and no other negative extent");
    }
    inferred = k;
    result[k] = 1;
  }
  const index_t known = checked_count("reshaped", result);
  if (inferred >= 0 ? known == 0 || from.size() % known != 0 : known != from.size()) {
    fail<shape_error>("reshaped: the elements of shape ", from.extents, " do not fill shape ", to);
  }
  if (inferred >= 0) result[inferred] = from.size() / known;
  return result;
}

template <int N, int M>
STRATA_HD layout<M> reshaped(const layout<N>& from, const shape<M>& to) {
  layout<M> result = c_order("reshaped", with_inferred_extent(from, to));
  if (from.is_contiguous()) return result;
  // Works from the last axis to the first. `run` counts the old elements that are evenly spaced,
  // `stride` apart, and that no new axis has taken yet. Old axes join the run until the next new
  // extent divides it.
  int old_axis = N;
  index_t run = 1;
  index_t stride = 1;
  for (int k = M - 1; k >= 0; --k) {
    while (run % result.extents[k] != 0) {
      --old_axis;
      if (from.extents[old_axis] == 1) continue;
      if (run == 1) stride = from.strides[old_axis];
      if (from.strides[old_axis] != stride * run) {
        fail<shape_error>("reshaped: shape ", from.extents, " with strides ", from.strides,
                          " cannot become ", to, " without a copy");
      }
      run *= from.extents[old_axis];
    }
    result.strides[k] = stride;
    stride *= result.extents[k];
    run /= result.extents[k];
  }
  return result;
}

}  // namespace strata::inline STRATA_ABI::detail

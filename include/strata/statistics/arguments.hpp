// `st::by` and `st::weights`, the arguments that make a reduction grouped or weighted.
#pragma once

#include <vector>

#include "../reduce/named.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// A host array with the elements of a vector.
template <class T, class Allocator>
array<T, 1> array_from(const std::vector<T, Allocator>& values) {
  array<T, 1> copy({values.size()}, uninitialized);
  for (index_t i = 0; i < copy.size(); ++i) copy(i) = values[i];
  return copy;
}

template <class Labels, int K>
struct grouping {
  Labels labels;  // an operand that holds a view
  int count;
  axes<K> over;
  bool is_flat;  // whether the labels came as a vector, which stands for any shape of its size
};

template <class Operand>
struct weighting {
  Operand weights;
};

template <class Labels, int K>
grouping<Labels, K> grouping_of(const Labels& labels, index_t count, const axes<K>& over,
                                bool is_flat) {
  static_assert(std::is_integral_v<typename Labels::template parameter<0>>,
                "The labels of st::by must be integers.");
  static_assert(K > 0, "st::by needs at least one axis.");
  constexpr index_t most = 0x7fffffff;
  if (count < 0 || count > most)
    fail<shape_error>("by: the number of groups is ", count, ", but must be from 0 to ", most);
  if (labels.elements.size() > most)
    fail<shape_error>("by: the labels have shape ", labels.extents(), ", but the limit is ", most,
                      " labels");
  return {labels, static_cast<int>(count), over, is_flat};
}

}  // namespace detail

/// Stands for the axes of a reduction, and makes it reduce each of `count` groups by itself. The
/// labels have the extents of the axes `over`, in that order, and name the group of each position
/// there. A position whose label is not from 0 to `count - 1` is skipped. In the result, one axis
/// of groups takes the place of the first of those axes.
///
/// The labels are an array or a view in any space, which the reduction reads when it is called, or
/// a vector in C order. Throws shape_error for a negative count, and for more than 2^31 - 1 groups
/// or labels.
template <detail::viewable Labels, detail::integer I, int K>
auto by(Labels&& labels, I count, const axes<K>& over) {
  static_assert(detail::rank_of<Labels> == K,
                "The labels of st::by need one axis for each axis that it names.");
  return detail::grouping_of(detail::read_only_operand(static_cast<Labels&&>(labels)),
                             detail::saturated(count), over, false);
}

/// Labels from an expression or a tiered array are computed at once.
template <detail::array_like Labels, detail::integer I, int K, class = detail::this_build>
  requires(!detail::viewable<Labels>)
auto by(Labels&& labels, I count, const axes<K>& over) {
  return strata::by(strata::eval(labels), count, over);
}

template <class T, class Allocator, detail::integer I, int K>
auto by(const std::vector<T, Allocator>& labels, I count, const axes<K>& over) {
  return detail::grouping_of(detail::read_only_operand(detail::array_from(labels)),
                             detail::saturated(count), over, true);
}

template <class Labels, detail::integer I, detail::integer Axis, class = detail::this_build>
auto by(Labels&& labels, I count, Axis axis) {
  return strata::by(static_cast<Labels&&>(labels), count, axes{axis});
}

/// The last argument of `sum`, `mean`, `nansum` or `nanmean`: a weight for each element. The
/// weights are an array, a view, a tiered array, an expression or a vector, and are broadcast to
/// the shape of the elements. Weights in host memory also serve a reduction on the GPU.
template <detail::array_like Weights>
auto weights(Weights&& values) {
  static_assert(!detail::complex_number<detail::value_t<Weights>>, "Weights must be real.");
  auto operand = detail::read_only_operand(static_cast<Weights&&>(values));
  return detail::weighting<decltype(operand)>{operand};
}

template <class T, class Allocator>
auto weights(const std::vector<T, Allocator>& values) {
  return strata::weights(detail::array_from(values));
}

}  // namespace strata::inline STRATA_ABI

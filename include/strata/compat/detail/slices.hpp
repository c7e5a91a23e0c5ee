// nvector::Slice, which describes one axis of a view, and the conversions between a list of slices
// and Strata's layout.
#pragma once

#include <array>
#include <cstddef>
#include <stdexcept>

#include "../../core/layout.hpp"

namespace nvector {

/// Index i along an axis adds `(i + begin) * stride` to an element's offset.
struct Slice {
  long begin = 0;
  std::size_t size = 0;
  long stride = 1;

  bool operator==(const Slice&) const = default;
};

/// For each axis, whether it stays inside a sub-view or is iterated over.
template <bool... Inside>
struct Split {};

}  // namespace nvector

namespace strata::inline STRATA_ABI::detail::compat {

template <std::size_t Dim>
using slice_list = std::array<nvector::Slice, Dim>;

template <std::size_t Dim, class... I>
concept sizes_for = sizeof...(I) == Dim && (std::is_convertible_v<I, std::size_t> && ...);

template <std::size_t Dim, class... S>
concept slices_for = sizeof...(S) == Dim && Dim > 0 && (std::is_same_v<S, nvector::Slice> && ...);

/// The slices of a dense array in C order. Throws shape_error for a negative size or too many
/// elements.
template <class... I>
slice_list<sizeof...(I)> dense_slices(I... sizes) {
  constexpr int n = sizeof...(I);
  const layout<n> dense = c_order("nvector", shape<n>(static_cast<index_t>(sizes)...));
  slice_list<n> result;
  for (int k = 0; k != n; ++k)
    result[k] = {0, static_cast<std::size_t>(dense.extents[k]), dense.strides[k]};
  return result;
}

template <std::size_t Dim, class... I>
long offset_in(const slice_list<Dim>& slices, I... index) {
  static_assert(sizeof...(I) == Dim, "An element needs one index for each axis.");
  long offset = 0;
  [[maybe_unused]] const nvector::Slice* s = slices.data();
  ((offset += (static_cast<long>(index) + s->begin) * s->stride, ++s), ...);
  return offset;
}

/// The layout of the slices. Its offset is that of index zero, or 0 if there are no elements.
template <std::size_t Dim>
sublayout<Dim> layout_of(const slice_list<Dim>& slices) {
  sublayout<Dim> result{};
  for (std::size_t k = 0; k != Dim; ++k) {
    result.extents.values[k] = static_cast<index_t>(slices[k].size);
    result.strides.values[k] = slices[k].stride;
    result.offset += slices[k].begin * slices[k].stride;
  }
  if (checked_count("nvector", result.extents) == 0) result.offset = 0;
  return result;
}

/// How many elements a storage needs to hold every offset of the slices. Throws shape_error if an
/// offset is negative or overflows.
template <std::size_t Dim>
std::size_t storage_for(const slice_list<Dim>& slices) {
  __extension__ using wide = __int128;
  shape<Dim> extents;
  for (std::size_t k = 0; k != Dim; ++k) extents.values[k] = static_cast<index_t>(slices[k].size);
  if (checked_count("nvector::Vector", extents) == 0) return 0;
  wide low = 0;
  wide high = 0;
  for (const nvector::Slice& s : slices) {
    const wide first = wide{s.begin} * s.stride;
    const wide last = first + wide{s.stride} * static_cast<index_t>(s.size - 1);
    low += clamped<wide>(lesser(first, last), -max_index, max_index);
    high += clamped<wide>(greater(first, last), -max_index, max_index);
  }
  if (low < 0) {
    fail<shape_error>("nvector::Vector: the slices reach offset ",
                      static_cast<index_t>(greater<wide>(low, -max_index)),
                      ", before the start of the storage");
  }
  if (high >= max_index) fail<shape_error>("nvector::Vector: the slices reach beyond 64 bits");
  return static_cast<std::size_t>(high) + 1;
}

/// Returns the axis, or throws std::out_of_range.
inline std::size_t existing_axis(const char* call, std::size_t axis, std::size_t rank) {
  if (axis < rank) return axis;
  fail<std::out_of_range>(call, ": axis ", static_cast<index_t>(axis), " is out of range for rank ",
                          static_cast<index_t>(rank));
}

}  // namespace strata::inline STRATA_ABI::detail::compat

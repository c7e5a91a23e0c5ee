// `st::seq`: sorts and searches a rank-1 view within one thread, on the CPU or the GPU. NaN sorts
// last.
#pragma once

#include "numeric/real.hpp"
#include "view.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// Introsort and introselect, with no recursion, since a GPU thread has almost no stack. An
/// interval runs from `low` up to but not including `high`.
template <class T, class Space>
class sorter {
  static_assert(!std::is_const_v<T>, "Sorting moves elements, but these are const.");

 public:
  STRATA_HD explicit sorter(const view<T, 1, Space>& v) : v_(v) {}

  STRATA_HD void sort() const {
    struct interval {
      index_t low, high;
      int depth_left;
    } pending[48];  // the shorter side is sorted first, so each entry at least halves the interval
    pending[0] = {0, v_.size(), depth_limit()};
    for (int count = 1; count > 0;) {
      interval s = pending[--count];
      while (s.high - s.low > short_interval && s.depth_left-- > 0) {
        const index_t cut = partition(s.low, s.high);
        interval longer = s;
        if (cut - s.low < s.high - cut) {
          longer.low = s.high = cut;
        } else {
          longer.high = s.low = cut;
        }
        pending[count++] = longer;
      }
      sort_without_partitions(s.low, s.high);
    }
  }

  STRATA_HD void select(index_t k) const {
    index_t low = 0;
    index_t high = v_.size();
    for (int left = depth_limit(); high - low > short_interval && left > 0; --left) {
      const index_t cut = partition(low, high);
      (k < cut ? high : low) = cut;
    }
    sort_without_partitions(low, high);
  }

 private:
  static constexpr index_t short_interval = 16;

  STRATA_HD static bool before(const T& a, const T& b) { return sorts_before{}(a, b); }

  /// How many nested partitions an interval may take before heap sort takes over.
  STRATA_HD int depth_limit() const {
    int levels = 0;
    for (index_t n = v_.size(); n > 1; n /= 2) levels += 2;
    return levels;
  }

  STRATA_HD void sort_pair(index_t i, index_t j) const {
    if (before(v_(j), v_(i))) swap_values(v_(i), v_(j));
  }

  /// Partitions around the median of three elements, and returns where the upper side starts. The
  /// other two elements keep the scans inside the interval. Neither side is empty.
  STRATA_HD index_t partition(index_t low, index_t high) const {
    index_t i = low;
    index_t j = high - 1;
    const index_t middle = low + (high - low) / 2;
    sort_pair(i, middle);
    sort_pair(middle, j);
    sort_pair(i, middle);
    for (const T pivot = v_(middle);; swap_values(v_(i), v_(j))) {
      while (before(v_(++i), pivot)) continue;
      while (before(pivot, v_(--j))) continue;
      if (i >= j) return i;
    }
  }

  /// Sorts a short interval by insertion, and a long one by heap sort.
  STRATA_HD void sort_without_partitions(index_t low, index_t high) const {
    if (high - low > short_interval) return heap_sort(low, high - low);
    for (index_t i = low + 1; i < high; ++i) {
      const T value = v_(i);
      index_t j = i;
      for (; j > low && before(value, v_(j - 1)); --j) v_(j) = v_(j - 1);
      v_(j) = value;
    }
  }

  STRATA_HD void heap_sort(index_t low, index_t count) const {
    for (index_t top = count / 2; count > 1;) {
      if (top > 0) {
        --top;
      } else {
        swap_values(v_(low), v_(low + --count));
      }
      for (index_t i = top, child = 2 * i + 1; child < count; i = child, child = 2 * i + 1) {
        if (child + 1 < count && before(v_(low + child), v_(low + child + 1))) ++child;
        if (!before(v_(low + i), v_(low + child))) break;
        swap_values(v_(low + i), v_(low + child));
      }
    }
  }

  view<T, 1, Space> v_;
};

}  // namespace detail

namespace seq {

/// Sorts in ascending order, by `<`; equal elements may change places.
template <class T, class Space>
STRATA_HD void sort(const view<T, 1, Space>& v) {
  detail::sorter<T, Space>(v).sort();
}

/// Moves to index `k` the element that sorting would put there, and returns it. No element before
/// it is then greater, and none after it is less. A negative `k` counts from the end. Throws
/// index_error if `k` is out of range.
template <class T, class Space>
STRATA_HD T nth_element(const view<T, 1, Space>& v, index_t k) {
  if (k < -v.size() || k >= v.size()) {
    detail::fail<index_error>("nth_element: index ", k, " is outside shape ", v.shape());
  }
  if (k < 0) k += v.size();
  detail::sorter<T, Space>(v).select(k);
  return v(k);
}

/// The first index of a sorted view whose element is not less than `x`, or the view's size if there
/// is none.
template <class T, class Space, class X>
STRATA_HD index_t lower_bound(const view<T, 1, Space>& v, const X& x) {
  index_t low = 0;
  for (index_t count = v.size(); count > 0;) {
    const index_t half = count / 2;
    const bool is_before = detail::sorts_before{}(v(low + half), x);
    low += is_before ? half + 1 : 0;
    count = is_before ? count - half - 1 : half;
  }
  return low;
}

}  // namespace seq
}  // namespace strata::inline STRATA_ABI

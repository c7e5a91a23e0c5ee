// NumPy's basic indexing: the arguments of slice(), and what they do to a layout.
#pragma once

#include "layout.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

struct none_t {};
struct all_t {};
struct newaxis_t {};
struct ellipsis_t {};

/// Converts any integer to index_t. An unsigned value of 2^63 or more becomes max_index, and not a
/// negative index that would count from the end.
template <integer I>
STRATA_HD constexpr index_t saturated(I i) {
  const auto value = static_cast<index_t>(i);
  return std::is_unsigned_v<I> && value < 0 ? max_index : value;
}

/// The start or the stop of a range: an integer, or `st::none` for an open end.
struct range_end {
  index_t value = 0;
  bool open = true;

  STRATA_HD constexpr range_end(none_t) {}
  template <integer I>
  STRATA_HD constexpr range_end(I i) : value(saturated(i)), open(false) {}

  /// The index that this end means on an axis of `extent` elements, clamped to `low` and `high`.
  STRATA_HD constexpr index_t index(index_t extent, index_t low, index_t high) const {
    return clamped(value < 0 ? value + extent : value, low, high);
  }
};

template <int N>
class slicer;

}  // namespace detail

STRATA_CONSTANT detail::none_t none{};          ///< An open end of a range.
STRATA_CONSTANT detail::all_t all{};            ///< A whole axis: NumPy's `:`.
STRATA_CONSTANT detail::newaxis_t newaxis{};    ///< A new axis of extent 1.
STRATA_CONSTANT detail::ellipsis_t ellipsis{};  ///< All the axes not otherwise named.

/// NumPy's `start:stop:step`. Negative ends count from the back, and ends are clipped to the axis.
class range {
 public:
  template <detail::integer I = index_t>
  STRATA_HD constexpr range(detail::range_end start, detail::range_end stop, I step = 1)
      : start_(start), stop_(stop), step_(detail::saturated(step)) {}

 private:
  template <int N>
  friend class detail::slicer;
  detail::range_end start_, stop_;
  index_t step_;
};

namespace detail {

template <class A>
concept slice_argument = integer<A> || is_one_of<A, range, all_t, newaxis_t, ellipsis_t>;

template <class Kind, class... Args>
inline constexpr int count_of = (0 + ... + int{std::is_same_v<Args, Kind>});

template <class... Args>
inline constexpr int axes_named =
    int{sizeof...(Args)} - count_of<newaxis_t, Args...> - count_of<ellipsis_t, Args...>;

template <int N, class... Args>
inline constexpr int sliced_rank =
    greater(0, N + count_of<newaxis_t, Args...> - (0 + ... + int{integer<Args>}));

/// Builds the sliced layout, of rank N, from the arguments of `slice`, one `take` for each.
/// `unnamed` is the number of axes that an ellipsis stands for.
template <int N>
class slicer {
 public:
  STRATA_HD slicer(const index_t* extents, const index_t* strides, int unnamed)
      : extents_(extents), strides_(strides), unnamed_(unnamed) {}

  template <integer I>
  STRATA_HD void take(I i) {
    const index_t index = saturated(i);
    const index_t extent = extents_[old_axis_];
    if (index < -extent || index >= extent) {
      fail<index_error>("slice: index ", index, " is out of range for axis ", old_axis_,
                        " of extent ", extent);
    }
    result_.offset += (index < 0 ? index + extent : index) * strides_[old_axis_++];
  }

  STRATA_HD void take(const range& r) {
    const index_t step = r.step_;
    if (step == 0) fail<index_error>("slice: the step for axis ", old_axis_, " is 0");
    const index_t extent = extents_[old_axis_];
    const index_t stride = strides_[old_axis_++];
    const index_t low = step > 0 ? 0 : -1;
    const index_t high = low + extent;
    const index_t start =
        r.start_.open ? (step > 0 ? low : high) : r.start_.index(extent, low, high);
    const index_t stop = r.stop_.open ? (step > 0 ? high : low) : r.stop_.index(extent, low, high);
    const index_t distance = step > 0 ? stop - start : start - stop;
    const index_t count = distance > 0 ? magnitude((distance - 1) / step) + 1 : 0;
    if (count > 0) result_.offset += start * stride;
    append(count, count > 1 ? stride * step : stride);  // an unused step may be huge
  }

  STRATA_HD void take(all_t) {
    append(extents_[old_axis_], strides_[old_axis_]);
    ++old_axis_;
  }
  STRATA_HD void take(newaxis_t) { append(1, 0); }
  STRATA_HD void take(ellipsis_t) {
    for (; unnamed_ > 0; --unnamed_) take(all_t{});
  }

  STRATA_HD sublayout<N> finish() {
    take(ellipsis_t{});
    return result_;
  }

 private:
  STRATA_HD void append(index_t extent, index_t stride) {
    result_.extents.values[new_axis_] = extent;
    result_.strides.values[new_axis_++] = stride;
  }

  const index_t* extents_;
  const index_t* strides_;
  int unnamed_;
  int old_axis_ = 0;
  int new_axis_ = 0;
  sublayout<N> result_;
};

template <int N, class... Args>
STRATA_HD sublayout<sliced_rank<N, Args...>> sliced(const layout<N>& from, Args... args) {
  constexpr bool known = (slice_argument<Args> && ...);
  static_assert(known, "slice takes integers, st::range, st::all, st::newaxis and st::ellipsis.");
  static_assert(axes_named<Args...> <= N, "slice was given more indices than the view has axes.");
  static_assert(count_of<ellipsis_t, Args...> <= 1, "slice takes at most one st::ellipsis.");
  slicer<sliced_rank<N, Args...>> builder(from.extents.values, from.strides.values,
                                          N - axes_named<Args...>);
  if constexpr (known) (builder.take(args), ...);
  return builder.finish();
}

}  // namespace detail
}  // namespace strata::inline STRATA_ABI

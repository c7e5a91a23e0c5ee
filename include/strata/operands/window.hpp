// The window that a function gets from the `windows` operand. It reads the neighbours of an
// element, and records their offsets for the back end to check against the reach.
#pragma once

#include <type_traits>
#include <utility>

#include "../core/edge_rule.hpp"
#include "../core/stray_offset.hpp"
#include "../plan/loop.hpp"

// The code of a read is large until its offsets are constants, so clang would not inline it.
#if defined(__clang__) && !defined(__CUDACC__)
#define STRATA_READ __attribute__((always_inline, flatten))
#else
#define STRATA_READ
#endif

namespace strata::inline STRATA_ABI::detail {

/// One axis of a window, and of the view that it lies on.
struct window_axis {
  index_t stride;  // bytes
  index_t before, after, extent;
  edge_map edges;
};

/// What a window with K axes needs to keep its offsets within its reach.
template <int K>
struct offset_check {
  unsigned refused;  // the near offsets outside the reach, as the bits of a stray_set

  stray_report* report;  // for kernels
  // Each near offset in bytes, or 0 if the offset is outside the reach. The table costs a kernel no
  // instruction, where a clamp costs several. The CPU uses it on the axes that it can pin.
  index_t steps[clamped(K, 1, stray_set::near_axes)][2 * stray_set::near_reach + 1];
};

/// Whether kernels subtract the steps of negative offsets, or add negative steps. That changes only
/// how ptxas orders the loads. On an H100, 7-point stencils of floats were 2% faster by
/// subtracting, and those of doubles and bytes 1% to 11% slower.
template <class T>
inline constexpr bool subtracts_steps = sizeof(T) == 4;

namespace isolated {

/// What a function gets: `w(-1, 0, 1)` is the element at those offsets from the centre.
template <class T, int K, class Edge>
struct window {
  using value_type = T;
  static constexpr int rank = K;
  static constexpr bool has_edges = edge_traits<Edge>::has_edges;

  /// A bit for each axis that `window_argument::pin` may pin.
  static constexpr unsigned pinnable_axes = edge_traits<Edge>::edged_axes &
                                            ~edge_traits<Edge>::constant_axes &
                                            ((1U << stray_set::near_axes) - 1);

  /// The offsets that a function has read. The back end checks them after the call.
  struct offsets_used {
    unsigned near[K + 1];  // for each axis, bit `offset + near_reach` of each near offset
    int far;               // the code of a far offset that strays
    int far_count;
  };

  STRATA_HD window(const char* centre, const window_axis* axes, const index_t* at, const Edge& edge,
                   bool inside, const offset_check<K>* check, unsigned refused, offsets_used* used)
      : centre_(centre),
        edge_(edge),
        inside_(inside),
        check_(check),
        refused_(refused),
        used_(used) {
    copy_axes(axes, at, every_axis{});
  }
  // Member by member: GCC keeps a struct of this size in memory if it is copied whole, as for
  // `auto w`, and then does not vectorise.
  STRATA_HD window(const window& w) : window(w, w.used_) {}
  STRATA_HD window(const window& w, offsets_used* used)
      : window(w.centre_, w.axes_, w.at_, w.edge_, w.inside_, w.check_, w.refused_, used) {}
  window& operator=(const window&) = default;

  template <integer... I>
  STRATA_HD STRATA_READ T operator()(I... offsets) const {
    static_assert(sizeof...(I) == K, "A window needs one offset for each of its axes.");
    if constexpr (sizeof...(I) == K) return read(every_axis{}, static_cast<index_t>(offsets)...);
    __builtin_unreachable();
  }

  STRATA_HD STRATA_READ T operator()(const coords<K>& offsets) const {
    return read_at(every_axis{}, offsets);
  }

  /// The near offsets that were used, as the bits of a stray_set.
  STRATA_HD static unsigned near_bits(const offsets_used& used) {
    return near_bits(used, every_axis{});
  }
  stray_set strays_among(const offsets_used& used) const {
    return {near_bits(used) & refused_, used.far};
  }

 private:
  // The axes are a parameter pack and not a loop. GCC unrolls loops too late to keep a window in
  // registers while it decides whether to unroll the function's own loops over offsets.
  using every_axis = std::make_integer_sequence<int, K>;
  template <int>
  using offset_on = index_t;

  /// Tells the CPU's compiler that a reach is not negative, so that an offset of 0 needs no clamp.
  STRATA_HD static index_t not_negative(index_t reach) {
#ifdef __CUDA_ARCH__
    return reach;
#else
    return reach & max_index;
#endif
  }

  template <int... A>
  STRATA_HD void copy_axes([[maybe_unused]] const window_axis* axes,
                           [[maybe_unused]] const index_t* at, std::integer_sequence<int, A...>) {
    ((axes_[A] = {axes[A].stride,
                  not_negative(axes[A].before),
                  not_negative(axes[A].after),
                  axes[A].extent,
                  {axes[A].edges.slope, axes[A].edges.below, axes[A].edges.above,
                   axes[A].edges.period, axes[A].edges.reciprocal}}),
     ...);
    ((at_[A] = has_edges ? at[A] : 0), ...);
  }

  template <int... A>
  STRATA_HD STRATA_FLAT T read_at(std::integer_sequence<int, A...> all,
                                  const coords<K>& offsets) const {
    return read(all, offsets.values[A]...);
  }

  template <int... A>
  STRATA_HD STRATA_FLAT T read(std::integer_sequence<int, A...>, offset_on<A>... offsets) const {
#ifndef __CUDA_ARCH__
    if constexpr (checks_enabled) (check_now<A>(offsets, coords<K>(offsets...)), ...);
#endif
    (record_offset<A>(offsets), ...);
    const char* address = centre_;
    if constexpr (edge_traits<Edge>::has_constant) {
      int axis = 0;
      const bool is_element = ((axis = A, move_along<A>(address, offsets)) && ...);
      if (!is_element) return constant_on(edge_, axis);
    } else {
      (move_along<A>(address, offsets), ...);
    }
    return *reinterpret_cast<const T*>(address);
  }

  /// Adds an offset on axis A to an address. Returns false if it meets a constant edge.
  template <int A>
  STRATA_HD STRATA_FLAT bool move_along(const char*& address, index_t wanted) const {
    const window_axis& axis = axes_[A];
    if constexpr ((edge_traits<Edge>::edged_axes >> A & 1U) != 0) {
      constexpr bool is_constant = (edge_traits<Edge>::constant_axes >> A & 1U) != 0;
      if (!inside_) {
        // A near offset needs no clamp, since the edge rule keeps any index inside the view.
        index_t offset = stray_set::is_near(A, wanted) ? wanted : allowed<A>(wanted);
        if constexpr (!is_constant) offset = axis.edges.shortened(offset);
        const index_t index = at_[A] + offset;
        if (wanted < 0 ? index < 0 : wanted > 0 && index >= axis.extent) {
          if constexpr (is_constant) return false;
          offset = axis.edges.inside(index, wanted < 0, axis.extent) - at_[A];
        }
        address += offset * axis.stride;
        return true;
      }
    }
#ifdef __CUDA_ARCH__
    if constexpr (A < stray_set::near_axes) {
      // A branch here would keep a function's loops over offsets from being unrolled.
      const bool is_near = stray_set::is_near(A, wanted);
      const int entry = is_near ? static_cast<int>(wanted) : 0;
      const index_t step = check_->steps[A][entry + stray_set::near_reach] & -index_t{entry != 0};
      address += (subtracts_steps<T> && entry < 0 ? -step : step) + (wanted - entry) * axis.stride;
      return true;
    }
#else
    if constexpr ((pinnable_axes >> A & 1U) != 0) {
      if (stray_set::is_near(A, wanted)) {
        const index_t step = wanted == 0 ? 0 : check_->steps[A][wanted + stray_set::near_reach];
        address += subtracts_steps<T> && wanted < 0 ? -step : step;
        return true;
      }
    }
#endif
    address += allowed<A>(wanted) * axis.stride;
    return true;
  }

  /// Clamps an offset to the reach. The GPU needs no clamp: `record_offset` has checked far
  /// offsets.
  template <int A>
  STRATA_HD index_t allowed(index_t offset) const {
#ifdef __CUDA_ARCH__
    return offset;
#else
    return clamped(offset, -axes_[A].before, axes_[A].after);
#endif
  }

  template <int A>
  STRATA_HD bool strays(index_t offset) const {
    return offset < 0 ? offset < -axes_[A].before : offset > 0 && offset > axes_[A].after;
  }

  template <int A>
  void check_now(index_t offset, const coords<K>& all) const {
    if (!strays<A>(offset)) return;
    fail<index_error>("window: offset ", A + 1, " of ", all, " is not from ", -axes_[A].before,
                      " to ", axes_[A].after);
  }

  template <int A>
  STRATA_HD STRATA_FLAT void record_offset(index_t offset) const {
    const bool is_near = stray_set::is_near(A, offset);
    used_->near[A] |= unsigned{is_near}
                      << ((static_cast<unsigned>(offset) + stray_set::near_reach) & 31);
    const window_axis& axis = axes_[A];
#ifdef __CUDA_ARCH__
    if ((int{!is_near} & int{static_cast<unsigned long>(offset) + axis.before >
                             static_cast<unsigned long>(axis.before + axis.after)}) != 0) {
      report_far_and_exit(check_->report, stray_set::code_of(A, offset), axis.before, axis.after);
    }
#else
    if (__builtin_expect(long{allowed<A>(offset) != offset} & long{!is_near}, 0) != 0) {
      used_->far = stray_set::code_of(A, offset);
      // A function that searches outwards for a value may loop for ever on clamped offsets. The
      // compiler drops this test unless the function has such a loop.
      constexpr int most_strays = 1000;
      if (++used_->far_count > most_strays) fail_for_offset(A, offset, axis.before, axis.after);
    }
#endif
  }

  template <int... A>
  STRATA_HD static unsigned near_bits([[maybe_unused]] const offsets_used& used,
                                      std::integer_sequence<int, A...>) {
    return (0U | ... | stray_set::bits_on(A, used.near[A]));
  }

  const char* centre_;
  window_axis axes_[K + 1];
  index_t at_[K + 1];
  Edge edge_;
  bool inside_;
  const offset_check<K>* check_;
  unsigned refused_;
  offsets_used* used_;
};

template <class A>
concept any_window = requires { typename A::offsets_used; };

// Arithmetic on a window itself gets one sentence, in place of a list of all operators.
#define STRATA_REFUSE_WINDOW(op)                                                            \
  template <class A, class B>                                                               \
    requires(any_window<A> || any_window<B>)                                                \
  STRATA_HD int operator op(const A&, const B&) {                                           \
    static_assert(never<A>, "A window is not a number: read its elements, as in w(0, 0)."); \
    return 0;                                                                               \
  }
STRATA_REFUSE_WINDOW(+)
STRATA_REFUSE_WINDOW(-)
STRATA_REFUSE_WINDOW(*)
STRATA_REFUSE_WINDOW(/)
#undef STRATA_REFUSE_WINDOW

}  // namespace isolated

/// What a loop's body holds for a `windows` operand. Its first track is the centre's address. With
/// an edge rule on any axis, one more track for each axis counts the centre's index in the view.
template <class T, int K, class Edge>
struct window_argument : computed {
  using made = isolated::window<T, K, Edge>;
  using offsets_used = typename made::offsets_used;
  static constexpr role kind = made::has_edges ? role::edged_window : role::window;
  static constexpr int tracks = made::has_edges ? 1 + K : 1;

  STRATA_HD static constexpr index_t dense_step(int track) {
    return track == 0 ? index_t{sizeof(T)} : any_step;
  }
  STRATA_HD index_t first_inside(int track) const { return axes[track - 1].before; }
  STRATA_HD index_t last_inside(int track) const {
    return axes[track - 1].extent - 1 - axes[track - 1].after;
  }

  /// The back end must pass `used` here or to the window's copy, and check `used` after the call.
  STRATA_HD made make(char* data, const index_t* at, bool inside,
                      [[maybe_unused]] offsets_used* used = nullptr) const {
#ifndef __CUDA_ARCH__
    if constexpr (made::pinnable_axes == 0)
      return {data + at[0], axes, at + 1, edge, inside, nullptr, check.refused, used};
#endif
    return {data + at[0], axes, at + 1, edge, inside, &check, check.refused, used};
  }

  /// Reports the near offsets outside the reach that a GPU thread's calls have used.
  STRATA_HD void check_in_kernel(const offsets_used& used) const {
    const unsigned near = made::near_bits(used) & check.refused;
#ifdef __CUDA_ARCH__
    if (near != 0) report_near(check.report, near, check.refused);
#else  // tests run kernels on the CPU
    refuse({near, used.far});
#endif
  }

  /// Fills in what only kernels need.
  void prepare_for_kernel(stray_report* report) {
    check.report = report;
    fill_steps();
  }

  void fill_steps() {
    for (int k = 0; k != lesser(K, stray_set::near_axes); ++k) {
      for (index_t offset = -stray_set::near_reach; offset <= stray_set::near_reach; ++offset) {
        const bool is_allowed = offset >= -axes[k].before && offset <= axes[k].after;
        set_step(k, offset, is_allowed ? offset : 0);
      }
    }
  }

  /// For the CPU. Makes the reads along the axis of a count track go as far as they do from `index`
  /// under the edge rule. The axis is then left with one index, `first_inside`, which is in the
  /// interior. Returns false for a constant edge, or a reach that is too long for `check.steps`.
  bool pin(int track, index_t index) {
    const int k = track - 1;
    window_axis& axis = axes[k];
    if ((made::pinnable_axes >> k & 1U) == 0 ||
        greater(axis.before, axis.after) > stray_set::near_reach) {
      return false;
    }
    for (index_t offset = -axis.before; offset <= axis.after; ++offset) {
      const index_t to = index + axis.edges.shortened(offset);
      const bool is_beyond = to < 0 || to >= axis.extent;
      set_step(k, offset, (is_beyond ? axis.edges.inside(to, to < 0, axis.extent) : to) - index);
    }
    axis.extent = axis.before + 1 + axis.after;
    axis.stride = 0;  // a far offset strays, and must not leave the view
    return true;
  }

  /// Makes a near offset on axis k lead to the element at that distance.
  void set_step(int k, index_t offset, index_t distance) {
    const index_t step = distance * axes[k].stride;
    check.steps[k][offset + stray_set::near_reach] =
        subtracts_steps<T> && offset < 0 ? -step : step;
  }

  /// Throws index_error if one of these offsets is outside the reach.
  void refuse(stray_set strays) const {
    if ((strays.near & check.refused) != 0)
      fail_for_near_offset(strays.near & check.refused, check.refused);
    const index_t offset = strays.far_offset();
    for (int k = 0; k != K && magnitude(offset) != stray_set::longest; ++k) {
      if (k == strays.far_axis() && (offset < -axes[k].before || offset > axes[k].after)) {
        fail_for_offset(k, offset, axes[k].before, axes[k].after);
      }
    }
  }

  window_axis axes[K > 0 ? K : 1];
  Edge edge;
  offset_check<K> check;
};

}  // namespace strata::inline STRATA_ABI::detail

#undef STRATA_READ

// The CPU's inner loops, which run the rows of one panel: `strided_rows` for any steps,
// `dense_rows` vectorised, and `subarray_rows`. Unlike the code that walks the panels, they are
// compiled for each function. Formulas compile this header at run time too.
#pragma once

#include "../plan/interior.hpp"
#include "../plan/loop.hpp"
#include "call_arguments.hpp"

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpass-failed"  // not every function can be vectorised
#elif defined(__CUDACC__)
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1675  // nvcc passes on a pragma that it does not know
#endif

namespace strata::inline STRATA_ABI::detail {

template <class Body>
class row_walker;

/// Runs the calls of a panel, one row at a time. It keeps local copies of the body and the cursors,
/// so the compiler knows that no store changes them.
template <class Function, class... Slots>
class row_walker<body<Function, Slots...>> {
  using body_type = body<Function, Slots...>;
  static constexpr int tracks = body_type::tracks;

  /// Whether a slot can be *streamed*: stored in whole cache lines that bypass the cache.
  template <class Slot>
  static constexpr bool is_streamed =
      Slot::mode == access::discard && is_power_of_two(Slot::size) && Slot::size <= cache_line;

 public:
  /// The fewest calls that fill whole cache lines of every streamed output, or 0 if there is no
  /// such output.
  static constexpr index_t group_size = [] {
    int most = 0;
    ((most = is_streamed<Slots> ? greater(most, cache_line / greater(1, int{Slots::size})) : most),
     ...);
    return most;
  }();

  STRATA_INLINE row_walker(const void* b, const cursor* cursors)
      : body_(*static_cast<const body_type*>(b)), check_strays_{static_cast<const body_type*>(b)} {
    // Member by member: a wide load would wait for the narrow stores that just made the cursors.
    for (int k = 0; k != tracks; ++k) {
      cursors_[k] = {cursors[k].data, cursors[k].at, cursors[k].step, cursors[k].row_step};
    }
  }

  STRATA_INLINE void next_row() {
    for (int k = 0; k != tracks; ++k) cursors_[k].at += cursors_[k].row_step;
  }

  template <class Slot>
  STRATA_INLINE bool is_dense() const {
    if constexpr (Slot::kind == role::subarray) return cursors_[Slot::track + 1].at == 1;
    return true;
  }

  /// Whether every subarray is contiguous. If so, their strides are set to a constant 1, which lets
  /// the compiler vectorise the function's own loops over them.
  STRATA_INLINE bool has_dense_subarrays() {
    if (!(is_dense<Slots>() && ...)) return false;
    (fix_steps<Slots>(), ...);
    return true;
  }

  /// The indices of the current row at which no window meets an edge.
  STRATA_INLINE span interior(index_t length) const {
    span inside{0, length};
    (narrow<Slots>(inside), ...);
    return inside.low < inside.high ? inside : span{0, 0};
  }

  /// Makes the calls from `begin` to `end` in order, with any steps. Inside promises that they are
  /// in the interior. Returns false as soon as the function does.
  template <bool Inside>
  STRATA_INLINE bool strided(index_t begin, index_t end) const {
    for (index_t i = begin; i < end; ++i) {
      if (!call_and_store(
              check_strays_, body_.function,
              call_argument<Slots, false>(argument_of<Slots>(body_), cursors_, i, Inside)...)) {
        return false;
      }
    }
    return true;
  }

  /// Runs the current row in order. Only its ends apply edge rules. Returns false as soon as the
  /// function does.
  STRATA_INLINE bool row(index_t length) const {
    if constexpr (body_type::has_edges) {
      const span inside = interior(length);
      // Both ends share one copy of their loop.
      for (span end{0, inside.low};; end = {inside.high, length}) {
        if (!strided<false>(end.low, end.high)) return false;
        if (end.high == length) return true;
        if (!strided<true>(inside.low, inside.high)) return false;
      }
    } else {
      return strided<true>(0, length);
    }
  }

  /// The vectorised loop. Every track must have its `dense_step_of`, and the calls be in the
  /// interior.
  template <bool Backward = false>
  STRATA_INLINE void dense(index_t begin, index_t end) const {
    collect_strays<body_type> strays;
    STRATA_INDEPENDENT
    for (index_t i = begin; i < end; ++i) {
      call_and_store(
          strays, body_.function,
          call_argument<Slots, true, Backward>(argument_of<Slots>(body_), cursors_, i)...);
    }
    check_strays_(strays.all());
  }

  /// The first index from `begin` on where the first streamed output starts a cache line.
  STRATA_INLINE index_t first_line_start(index_t begin) const {
    index_t count = -1;
    ((count = count < 0 && is_streamed<Slots> ? elements_to_line<Slots>(begin) : count), ...);
    return begin + count;
  }

  /// Makes `group_size` calls whose outputs go to cache lines on the stack, and streams those out.
  template <isa Set>
  STRATA_INLINE void stream(index_t begin) const {
    stream_into<Set>(begin, line_buffer<Slots>()...);
  }

 private:
  /// Shows the compiler the steps of a contiguous subarray, and that scratch memory never moves.
  template <class Slot>
  STRATA_INLINE void fix_steps() {
    if constexpr (Slot::kind == role::subarray) {
      cursors_[Slot::track + 1] = {nullptr, 1, 0, 0};
      cursor& start = cursors_[Slot::track];
      if constexpr (Slot::use == access::scratch) start = {start.data + start.at, 0, 0, 0};
    }
  }

  template <class Slot>
  struct line_buffer {
    STRATA_INLINE line_buffer() {}  // NOLINT: left uninitialised
    alignas(cache_line) char bytes[is_streamed<Slot> ? group_size * Slot::size : 1];
  };

  template <class Slot>
  STRATA_INLINE void narrow(span& inside) const {
    if constexpr (Slot::kind == role::edged_window) {
      for (int k = 1; k != Slot::tracks; ++k) {
        const cursor& c = cursors_[Slot::track + k];
        narrow_to_interior(inside, argument_of<Slot>(body_), k, c.at, c.step);
      }
    }
  }

  /// The elements from index `begin` to the start of a streamed output's next cache line.
  template <class Slot>
  STRATA_INLINE index_t elements_to_line(index_t begin) const {
    if constexpr (is_streamed<Slot>) {
      const cursor& c = cursors_[Slot::track];
      const auto address = reinterpret_cast<index_t>(c.data + c.at + begin * Slot::size);
      return (-address & (cache_line - 1)) / Slot::size;
    }
    return 0;
  }

  /// The argument for call `begin + i`. A streamed output goes to element i of `to`.
  template <class Slot>
  STRATA_INLINE call_argument<Slot, true> redirected(line_buffer<Slot>& to, index_t begin,
                                                     index_t i) const {
    if constexpr (is_streamed<Slot>) {
      cursor cursors[tracks];
      cursors[Slot::track] = {to.bytes, 0, 0, 0};
      return {argument_of<Slot>(body_), cursors, i};
    } else {
      return {argument_of<Slot>(body_), cursors_, begin + i};
    }
  }

  template <isa Set, class Slot>
  STRATA_INLINE void stream_out(const line_buffer<Slot>& from, index_t begin) const {
    if constexpr (is_streamed<Slot>) {
      char* const to = cursors_[Slot::track].data + cursors_[Slot::track].at + begin * Slot::size;
      const bool aligned = reinterpret_cast<index_t>(to) % cache_line == 0;
      for (index_t i = 0; i < group_size * Slot::size; i += cache_line) {
        if (aligned) {
          instructions<Set>::stream_line(to + i, from.bytes + i);
        } else {
          memcpy_fixed<cache_line>(to + i, from.bytes + i);
        }
      }
    }
  }

  template <isa Set>
  STRATA_INLINE void stream_into(index_t begin, line_buffer<Slots>&&... buffers) const {
    collect_strays<body_type> strays;
    STRATA_KEEP_LOOP
    STRATA_INDEPENDENT
    for (index_t i = 0; i < group_size; ++i) {
      call_and_store(strays, body_.function, redirected<Slots>(buffers, begin, i)...);
    }
    check_strays_(strays.all());
    (stream_out<Set, Slots>(buffers, begin), ...);
  }

  body_type body_;
  throw_at_once<body_type> check_strays_;
  cursor cursors_[body_type::track_capacity];
};

/// Runs the current row with the vectorised loop.
template <isa Set, class Walker>
STRATA_INLINE void dense_row(const Walker& walker, index_t length, [[maybe_unused]] bool streams) {
  if constexpr (Walker::group_size == 0) {
    walker.dense(0, length);
  } else {
    // A streamed row has a head up to the first cache line, whole groups, and a tail. The head and
    // the tail share one copy of the dense loop, which halves its compile time.
    index_t begin = 0;
    for (index_t end = streams ? lesser(length, walker.first_line_start(0)) : length;;
         end = length) {
      walker.dense(begin, end);
      if (end == length) break;
      for (begin = end; begin + Walker::group_size <= length; begin += Walker::group_size) {
        walker.template stream<Set>(begin);
      }
    }
  }
}

template <class Walker>
STRATA_INLINE bool walk_rows(Walker& walker, index_t length, index_t rows) {
  for (index_t row = 0; row < rows; ++row, walker.next_row()) {
    if (!walker.row(length)) return false;
  }
  return true;
}

/// A window is quick only if it stays in registers, so all that uses it must be inlined.
template <class Body>
__attribute__((flatten)) bool window_rows(const void* b, const cursor* cursors, index_t length,
                                          index_t rows) {
  row_walker<Body> walker(b, cursors);
  return walk_rows(walker, length, rows);
}

/// Runs a panel in order, one call at a time. `b` points to a Body. Returns false as soon as the
/// function does.
template <class Body>
bool strided_rows(const void* b, const cursor* cursors, index_t length, index_t rows) {
  if constexpr (Body::has_windows) {
    return window_rows<Body>(b, cursors, length, rows);
  } else {
    row_walker<Body> walker(b, cursors);
    return walk_rows(walker, length, rows);
  }
}

/// Like `strided_rows`, with a second copy of the function for contiguous subarrays.
template <class Body>
STRATA_VECTORISED bool subarray_rows(const void* b, const cursor* cursors, index_t length,
                                     index_t rows) {
  row_walker<Body> walker(b, cursors);
  if (walker.has_dense_subarrays()) return walk_rows(walker, length, rows);
  return strided_rows<Body>(b, cursors, length, rows);
}

/// Runs a panel with the vectorised loop, in the form that `multiversioned` takes. All of its calls
/// must be in the interior; edge_panels.hpp sees to that.
template <class Body>
struct dense_rows {
  template <isa Set>
  STRATA_INLINE static void run(const void* b, const cursor* cursors, index_t length, index_t rows,
                                bool streams) {
    row_walker<Body> walker(b, cursors);
    for (index_t row = 0; row < rows; ++row, walker.next_row()) {
      dense_row<Set>(walker, length, streams);
    }
  }

  /// For `multiversioned::mention_calls`.
  static void call_once(const void* b, const cursor* cursors, index_t, index_t, bool) {
    call_first(*static_cast<const Body*>(b), cursors);
  }

 private:
  template <class Function, class... Slots>
  static void call_first(const body<Function, Slots...>& b, const cursor* cursors) {
    call_strays strays{};
    call_watching(strays, b.function,
                  call_argument<Slots, true>(argument_of<Slots>(b), cursors, 0).get()...);
  }
};

/// Like `dense_rows`, for windows that move backwards while the elements move forwards. Windows
/// cannot be gathered, and turning all the elements round in a buffer would halve the speed.
template <class Body>
struct backward_rows : dense_rows<Body> {
  template <isa>
  STRATA_INLINE static void run(const void* b, const cursor* cursors, index_t length, index_t rows,
                                bool) {
    row_walker<Body> walker(b, cursors);
    for (index_t row = 0; row < rows; ++row, walker.next_row()) {
      walker.template dense<true>(0, length);
    }
  }
};

}  // namespace strata::inline STRATA_ABI::detail

#ifdef __clang__
#pragma clang diagnostic pop
#elif defined(__CUDACC__)
#pragma nv_diagnostic pop
#endif

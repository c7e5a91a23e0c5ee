// The inner loops on the CPU: the only code here that is compiled for each function.
#pragma once

#include <type_traits>

#include "isa.hpp"

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpass-failed"  // not every function can be vectorised
#endif

namespace strata::inline STRATA_ABI::detail {

/// A track's position at the start of a block, and its steps along and between the rows.
struct cursor {
  char* data;
  index_t at, step, row_step;
};

/// One argument of one call. Elements are held in locals: that keeps a read-only parameter's value
/// when the same element is written, and lets conditional writes vectorise.
template <class Slot, bool Dense>
struct held {
  STRATA_INLINE held(const Slot& slot, const cursor* cursors, index_t i)
      : value_(make(slot, cursors + Slot::track, i)) {}
  STRATA_INLINE const auto& get() const { return value_; }
  STRATA_INLINE void store() const {}

 private:
  STRATA_INLINE static auto make(const Slot& slot, const cursor* cursors, index_t i) {
    index_t at[Slot::tracks + 1];
    for (int k = 0; k != Slot::tracks; ++k) {
      at[k] = cursors[k].at + i * (Dense ? Slot::dense_step(k) : cursors[k].step);
    }
    return slot.make(at);
  }

  decltype(std::declval<Slot>().make(nullptr)) value_;
};

template <class Slot, bool Dense>
  requires is_element<Slot>
struct held<Slot, Dense> {
  using T = typename Slot::type;

  STRATA_INLINE held(const Slot&, const cursor* cursors, index_t i) {
    const cursor& c = cursors[Slot::track];
    address_ = reinterpret_cast<T*>(c.data + c.at + i * (Dense ? index_t{Slot::size} : c.step));
    if constexpr (Slot::mode != access::discard) transfer(&cell_.value, address_);
  }
  STRATA_INLINE std::conditional_t<is_written<Slot>, T&, const T&> get() { return cell_.value; }
  STRATA_INLINE void store() const {
    if constexpr (is_written<Slot>) transfer(address_, &cell_.value);
  }

 private:
  // Copies move every type as integers, and an unwritten bool may hold any byte.
  STRATA_INLINE static void transfer(T* to, const T* from) {
    if constexpr (std::is_integral_v<T> || !std::is_trivially_copy_assignable_v<T>) {
      memcpy_fixed<Slot::size>(to, from);
    } else {
      *to = *from;
    }
  }

  T* address_;
  cell<T> cell_;
};

/// Returns false if the function did.
template <class Function, class... Held>
STRATA_INLINE bool call_and_store(const Function& function, Held&&... arguments) {
  bool goes_on = true;
  if constexpr (std::is_void_v<decltype(function(arguments.get()...))>) {
    function(arguments.get()...);
  } else {
    goes_on = function(arguments.get()...);
  }
  (arguments.store(), ...);
  return goes_on;
}

template <class Body>
class row_walker;

/// Walks the rows of a block with local copies of the body and cursors, which no store can alias.
template <class Function, class... Slots>
class row_walker<body<Function, Slots...>> {
  using body_type = body<Function, Slots...>;
  static constexpr int tracks = body_type::tracks;

  template <class Slot>
  static constexpr bool is_streamed =
      Slot::mode == access::discard && is_power_of_two(Slot::size) && Slot::size <= cache_line;

 public:
  /// The elements that fill whole cache lines of every streamed output; 0 if there is none.
  static constexpr index_t group = [] {
    int most = 0;
    ((most = is_streamed<Slots> ? greater(most, cache_line / greater(1, int{Slots::size})) : most),
     ...);
    return most;
  }();

  STRATA_INLINE row_walker(const void* b, const cursor* cursors)
      : body_(*static_cast<const body_type*>(b)) {
    // Member by member: a wide load would wait for the narrow stores that just made these.
    for (int k = 0; k != tracks; ++k) {
      cursors_[k] = {cursors[k].data, cursors[k].at, cursors[k].step, cursors[k].row_step};
    }
  }

  STRATA_INLINE void next_row() {
    for (int k = 0; k != tracks; ++k) cursors_[k].at += cursors_[k].row_step;
  }

  STRATA_INLINE bool strided(index_t length) const {
    for (index_t i = 0; i < length; ++i) {
      if (!call_and_store(body_.function,
                          held<Slots, false>(argument_of<Slots>(body_), cursors_, i)...)) {
        return false;
      }
    }
    return true;
  }

  STRATA_INLINE void dense(index_t begin, index_t end) const {
    STRATA_INDEPENDENT
    for (index_t i = begin; i < end; ++i) {
      call_and_store(body_.function, held<Slots, true>(argument_of<Slots>(body_), cursors_, i)...);
    }
  }

  /// The elements before the first streamed output reaches a cache line.
  STRATA_INLINE index_t head() const {
    index_t count = -1;
    ((count = count < 0 && is_streamed<Slots> ? to_line<Slots>() : count), ...);
    return count;
  }

  /// Computes one group into lines on the stack, and streams those out.
  template <isa Set>
  STRATA_INLINE void stream(index_t begin) const {
    stream_into<Set>(begin, lines<Slots>()...);
  }

 private:
  template <class Slot>
  struct lines {
    STRATA_INLINE lines() {}  // NOLINT: left uninitialised
    alignas(cache_line) char bytes[is_streamed<Slot> ? group * Slot::size : 1];
  };

  template <class Slot>
  STRATA_INLINE index_t to_line() const {
    if constexpr (is_streamed<Slot>) {
      const cursor& c = cursors_[Slot::track];
      return (-reinterpret_cast<index_t>(c.data + c.at) & (cache_line - 1)) / Slot::size;
    }
    return 0;
  }

  template <class Slot>
  STRATA_INLINE held<Slot, true> redirected(lines<Slot>& to, index_t begin, index_t i) const {
    if constexpr (is_streamed<Slot>) {
      cursor cursors[tracks];
      cursors[Slot::track] = {to.bytes, 0, 0, 0};
      return {argument_of<Slot>(body_), cursors, i};
    } else {
      return {argument_of<Slot>(body_), cursors_, begin + i};
    }
  }

  template <isa Set, class Slot>
  STRATA_INLINE void send(const lines<Slot>& from, index_t begin) const {
    if constexpr (is_streamed<Slot>) {
      char* const to = cursors_[Slot::track].data + cursors_[Slot::track].at + begin * Slot::size;
      const bool aligned = reinterpret_cast<index_t>(to) % cache_line == 0;
      for (index_t i = 0; i < group * Slot::size; i += cache_line) {
        if (aligned) {
          instructions<Set>::stream_line(to + i, from.bytes + i);
        } else {
          memcpy_fixed<cache_line>(to + i, from.bytes + i);
        }
      }
    }
  }

  template <isa Set>
  STRATA_INLINE void stream_into(index_t begin, lines<Slots>&&... buffers) const {
    STRATA_INDEPENDENT
    for (index_t i = 0; i < group; ++i) {
      call_and_store(body_.function, redirected<Slots>(buffers, begin, i)...);
    }
    (send<Set, Slots>(buffers, begin), ...);
  }

  body_type body_;
  cursor cursors_[body_type::track_capacity];
};

/// Returns false as soon as the function does.
template <class Body>
bool strided_rows(const void* b, const cursor* cursors, index_t length, index_t rows) {
  row_walker<Body> walker(b, cursors);
  for (index_t row = 0; row < rows; ++row, walker.next_row()) {
    if (!walker.strided(length)) return false;
  }
  return true;
}

template <class Body>
struct dense_rows {
  template <isa Set>
  STRATA_INLINE static void run(const void* b, const cursor* cursors, index_t length, index_t rows,
                                [[maybe_unused]] bool streams) {
    constexpr index_t group = row_walker<Body>::group;
    row_walker<Body> walker(b, cursors);
    for (index_t row = 0; row < rows; ++row, walker.next_row()) {
      if constexpr (group == 0) {
        walker.dense(0, length);
      } else {
        // The head and the tail share one copy of the loop, which halves its compile time.
        index_t begin = 0;
        for (index_t end = streams ? lesser(length, walker.head()) : length;; end = length) {
          walker.dense(begin, end);
          if (end == length) break;
          for (begin = end; begin + group <= length; begin += group) {
            walker.template stream<Set>(begin);
          }
        }
      }
    }
  }
};

}  // namespace strata::inline STRATA_ABI::detail

#ifdef __clang__
#pragma clang diagnostic pop
#endif

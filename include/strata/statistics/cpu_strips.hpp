// Adds the terms of strips to their groups' turns; plan/groups/strips.hpp explains both.
#pragma once

#include "../cpu/reduce.hpp"
#include "../plan/groups/tasks.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The turns of one result of one group. Each member of the accumulators has a row of its own, so
/// that a vector can hold it.
template <class A>
struct strip_turns {
  static constexpr int word_size = lesser<int>(sizeof(A) & -sizeof(A), 8);
  static constexpr int word_count = sizeof(A) / word_size;
  using word = unsigned_t<word_size>;

  STRATA_INLINE A get(int turn) const {
    return get(turn, std::make_integer_sequence<int, word_count>());
  }
  /// Has no branch, which would keep GCC from vectorising the arithmetic that gave `value`.
  STRATA_INLINE void set_if(bool condition, int turn, const A& value) {
    set_if(static_cast<word>(-word{condition}), turn, value,
           std::make_integer_sequence<int, word_count>());
  }

  word words[word_count][strip_length];

 private:
  template <int... K>
  STRATA_INLINE A get(int turn, std::integer_sequence<int, K...>) const {
    cell<A> whole;
    (memcpy_fixed<word_size>(reinterpret_cast<char*>(&whole.value) + K * word_size,
                             &words[K][turn]),
     ...);
    return whole.value;
  }
  template <int... K>
  STRATA_INLINE void set_if(word mask, int turn, const A& value, std::integer_sequence<int, K...>) {
    word parts[word_count];
    (memcpy_fixed<word_size>(parts + K, reinterpret_cast<const char*>(&value) + K * word_size),
     ...);
    ((words[K][turn] = static_cast<word>((parts[K] & mask) | (words[K][turn] & ~mask))), ...);
  }
};

/// The typed loops over strips, in the forms that `multiversioned` takes.
template <class Reducer, class Body>
struct strip_loops;

template <class Reducer, class Function, class... Slots>
struct strip_loops<Reducer, body<Function, Slots...>> {
  using A = typename Reducer::accumulator;
  using body_type = body<Function, Slots...>;
  using turns = strip_turns<A>;

  /// The cursors are at the start of a row of positions. Their rows are `results` results, each of
  /// which has its turns beside those of the next, `width` for each group.
  template <isa>
  STRATA_INLINE static void run(const Reducer& r, const body_type& b, const cursor* cursors,
                                const strip* first, const strip* last, index_t results,
                                index_t width, turns* all) {
    const auto op = r.op;
    const body_type local = b;
    cursor row[body_type::track_capacity];
    for (int k = 0; k != body_type::tracks; ++k) row[k] = cursors[k];
    for (; first != last; ++first) {
      const strip s = *first;
      cursor at[body_type::track_capacity];
      for (int k = 0; k != body_type::tracks; ++k)
        at[k] = {row[k].data, row[k].at + s.start * row[k].step, row[k].step, 0};
      for (index_t result = 0; result < results; ++result) {
        turns& own = all[s.group_row * width + result];
        STRATA_INDEPENDENT
        STRATA_KEEP_LOOP
        for (int i = 0; i < strip_length; ++i) {
          const auto term = static_cast<A>(local.function(
              call_argument<Slots, true>(argument_of<Slots>(local), at, i).get()...));
          own.set_if(static_cast<unsigned>(i - s.skipped) < s.count, i,
                     static_cast<A>(op(own.get(i), term)));
        }
        for (int k = 0; k != body_type::tracks; ++k) at[k].at += row[k].row_step;
      }
    }
  }
};

/// Combines each of `count` sets of turns into one accumulator, and resets them to the identity.
template <class Reducer>
struct strip_folder {
  using A = typename Reducer::accumulator;
  using turns = strip_turns<A>;

  template <isa>
  STRATA_INLINE static void run(const Reducer& r, turns* all, index_t count, A* to) {
    const auto op = r.op;
    const turns cleared = identities(r);
    for (index_t k = 0; k < count; ++k) {
      turns& own = all[k];
      fold<strip_length / 2>(op, own);
      to[k] = own.get(0);
      own = cleared;
    }
  }

  static turns identities(const Reducer& r) {
    turns cleared{};
    for (int i = 0; i < strip_length; ++i) cleared.set_if(true, i, r.identity);
    return cleared;
  }

 private:
  template <int Half, class Op>
  STRATA_INLINE static void fold(const Op& op, turns& own) {
    for (int i = 0; i < Half; ++i)
      own.set_if(true, i, static_cast<A>(op(own.get(i), own.get(i + Half))));
    if constexpr (Half > 1) fold<Half / 2>(op, own);
  }
};

/// Runs tasks on one thread, with one buffer of turns for all of them.
template <class Reducer, class Body>
class strip_runner {
  using A = typename Reducer::accumulator;
  using turns = strip_turns<A>;

 public:
  strip_runner(const char* call, const Reducer& r, const Body& b, const loop& l,
               const cpu_group_plan& plan)
      : r_(r),
        body_(b),
        loop_(l),
        plan_(plan),
        turns_(call, memory_kind::host, count() * index_t{sizeof(turns)}) {
    const turns cleared = strip_folder<Reducer>::identities(r);
    for (index_t k = 0; k < count(); ++k) all()[k] = cleared;
  }

  /// Sets the accumulators to those of one split of a block.
  void run(index_t block, index_t split, char* accumulators) const {
    const auto add = multiversioned<strip_loops<Reducer, Body>, const Reducer&, const Body&,
                                    const cursor*, const strip*, const strip*, index_t, index_t,
                                    turns*>::compiled_for(best_isa());
    const auto total = static_cast<index_t>(plan_.strips.list.size());
    const strip* first = plan_.strips.list.data() + total * split / plan_.splits;
    const strip* const last = plan_.strips.list.data() + total * (split + 1) / plan_.splits;
    const index_t results = plan_.results_in(loop_, block);
    while (first != last) {
      const strip* const end =
          lesser(last, plan_.strips.list.data() + plan_.strips.row_ends[first->row]);
      cursor cursors[Body::track_capacity];
      alignas(cache_line) char repeated[Body::track_capacity]
                                       [most_strip_results * strip_length * most_repeated_size];
      for (int k = 0; k != Body::tracks; ++k)
        cursors[k] = cursor_for(k, block, first->row, results, repeated[k]);
      add(r_, body_, cursors, first, end, results, plan_.width, all());
      first = end;
    }
    multiversioned<strip_folder<Reducer>, const Reducer&, turns*, index_t, A*>::compiled_for(
        best_isa())(r_, all(), count(), reinterpret_cast<A*>(accumulators));
  }

 private:
  index_t count() const { return plan_.group_rows * plan_.width; }
  turns* all() const { return reinterpret_cast<turns*>(turns_.data()); }

  /// An element that is the same along the row of positions is repeated to fill a strip.
  cursor cursor_for(int k, index_t block, index_t row, index_t results, char* repeated) const {
    const track& t = loop_.tracks[k];
    cursor c{t.data, plan_.start_of(loop_, t, block), t.stride[plan_.kept_rank],
             plan_.kept_rank > 0 ? t.stride[0] : 0};
    c.at += row_offset(loop_, t, plan_.kept_rank, row);
    if (c.step != 0 || !t.is_memory()) return c;
    for (index_t result = 0; result < results; ++result) {
      fill_strip(repeated + result * strip_length * t.size, c.data + c.at + result * c.row_step,
                 t.size);
    }
    return {repeated, 0, 0, index_t{strip_length} * t.size};
  }

  static void fill_strip(char* to, const char* element, int size) {
    __builtin_memcpy(to, element, size);
    for (int done = size; done < strip_length * size; done *= 2)
      __builtin_memcpy(to + done, to, done);
  }

  const Reducer& r_;
  const Body& body_;
  const loop& loop_;
  const cpu_group_plan& plan_;
  temp_buffer turns_;
};

}  // namespace strata::inline STRATA_ABI::detail

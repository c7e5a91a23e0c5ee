// Copies a list of small boxes between several arrays, such as the faces, edges and corners of
// their ghost cells. On the GPU, the whole list takes one launch.
//
// Elements are copied as *words* of 1 to 8 bytes, so one list serves arrays of any types. A list
// holds no addresses, so it also serves any arrays with the same layouts.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "../array/array.hpp"
#include "../plan/gpu/kernel_params.hpp"
#include "../runtime/device/multi_process.hpp"
#include "../runtime/devices.hpp"
#include "../runtime/memory/blocking_copier.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Where the arrays of a list of moves start.
struct move_addresses {
  static constexpr int most = 256;
  static constexpr int sent = 0, received = 1;  // the buffers of messages
  char* of[most];
};

/// What a move does to each word: `(word ^ flipped) + added`. That can negate a real or an integer.
struct word_change {
  friend bool operator==(const word_change&, const word_change&) = default;

  template <int Size>
  STRATA_HD void move_word(char* to, const char* from) const {
    unsigned_t<Size> word;
    memcpy_fixed<Size>(&word, __builtin_assume_aligned(from, Size));
    word = static_cast<unsigned_t<Size>>((word ^ flipped) + added);
    memcpy_fixed<Size>(__builtin_assume_aligned(to, Size), &word);
  }

  unsigned long flipped = 0, added = 0;
};

/// The change that negates numbers of type T. It is none if their sign cannot be changed like that.
template <class T>
constexpr word_change negation_of() {
  if constexpr (complex_number<T>) {
    using part = typename T::value_type;
    const unsigned long sign = real_number<part> ? negation_of<part>().flipped : 0;
    return {sizeof(part) < 8 ? sign | sign << 8 * sizeof(part) % 64 : sign, 0};
  } else if constexpr (real_number<T> && sizeof(T) <= 8) {
    return {1UL << (8 * sizeof(T) - 1), 0};
  } else {
    return signed_integer<T> && sizeof(T) <= 8 ? word_change{~0UL, 1} : word_change{};
  }
}

/// The copy of one box. Places and strides count bytes.
struct box_move {
  struct place {
    int array;  // an index into move_addresses
    index_t start;
  };
  struct axis {
    index_t extent, to_stride, from_stride;
  };

  /// Adds an axis outside those that there are, or lengthens the outermost if it continues that.
  void add_outer_axis(const axis& outer) {
    words *= outer.extent;
    axis& last = axes[rank - 1];
    if (last.extent == 1) {
      last = outer;
    } else if (outer.to_stride == last.extent * last.to_stride &&
               outer.from_stride == last.extent * last.from_stride) {
      last.extent *= outer.extent;
    } else if (outer.extent > 1) {
      axes[rank++] = outer;
    }
  }

  /// A move of one element, to which axes can be added.
  static box_move of_element(place to, place from, int element_size, word_change change) {
    const int word = lesser(element_size & -element_size, 8);
    return {to, from, change, element_size / word, 0, word, 1, {{element_size / word, word, word}}};
  }

  place to, from;
  word_change change;
  index_t words;
  unsigned first_block;  // of the kernel
  int word_size, rank;
  axis axes[max_rank + 1];  // the innermost first
};

/// A cooperative kernel (gpu/cooperative.hpp). Each thread block works on one box, and each thread
/// moves one word.
struct move_kernel {
  static constexpr int threads = thread_block_size;
  static constexpr int least_blocks = 0;
  struct params {
    const box_move* boxes;
    const int* box_of_block;
    move_addresses addresses;
  };
  struct thread_state {};

  template <class ThreadBlock>
  STRATA_DEVICE static void run(const params& p, ThreadBlock& block) {
    const box_move& m = p.boxes[p.box_of_block[block.number()]];
    block.each([&](thread_state&, int thread) {
      index_t rest = index_t{block.number() - m.first_block} * threads + thread;
      if (rest >= m.words) return;
      char* to = p.addresses.of[m.to.array] + m.to.start;
      const char* from = p.addresses.of[m.from.array] + m.from.start;
      for (int d = 0; d != m.rank; ++d) {
        const index_t outer = d + 1 == m.rank ? 0 : rest / m.axes[d].extent;
        const index_t at = rest - outer * m.axes[d].extent;
        to += at * m.axes[d].to_stride;
        from += at * m.axes[d].from_stride;
        rest = outer;
      }
      m.word_size == 8   ? m.change.move_word<8>(to, from)
      : m.word_size == 4 ? m.change.move_word<4>(to, from)
      : m.word_size == 2 ? m.change.move_word<2>(to, from)
                         : m.change.move_word<1>(to, from);
    });
  }
};

/// No move of a list writes what another reads, so they can run in any order.
class move_list : non_copyable {
 public:
  /// With `by_kernel`, this also puts the list on the GPU. That works in a graph's body too.
  move_list(const char* call, std::vector<box_move> boxes, bool by_kernel)
      : boxes_(std::move(boxes)) {
    std::vector<int> box_of_block;
    for (box_move& m : boxes_) {
      bytes += m.words * m.word_size;
      m.first_block = static_cast<unsigned>(box_of_block.size());
      if (by_kernel)
        box_of_block.insert(box_of_block.end(), divide_up(m.words, move_kernel::threads),
                            static_cast<int>(&m - boxes_.data()));
    }
    blocks = static_cast<unsigned>(box_of_block.size());
    if (blocks == 0) {
      pair_up();
      return;
    }
    const index_t box_bytes = std::ssize(boxes_) * index_t{sizeof(box_move)};
    char* const table = on_device_.allocate(call, box_bytes + blocks * index_t{sizeof(int)});
    const blocking_copier copier(call, get_device());
    copier.copy(table, reinterpret_cast<const char*>(boxes_.data()), box_bytes);
    copier.copy(table + box_bytes, reinterpret_cast<const char*>(box_of_block.data()),
                blocks * index_t{sizeof(int)});
    device_boxes = reinterpret_cast<const box_move*>(table);
    device_box_of_block = reinterpret_cast<const int*>(table + box_bytes);
  }

  /// Each thread takes the same share of every box.
  void run_on_cpu(const move_addresses& addresses, int requested_threads) const {
    const int threads = team_size(bytes, requested_threads);
    parallel_for(threads, threads, [&](index_t first_share, index_t end_share) {
      for (const auto& [one, other] : pairs_) {
        const index_t extent = one->axes[one->rank - 1].extent;
        const auto move = one->word_size == 8   ? mover_for<8>(other)
                          : one->word_size == 4 ? mover_for<4>(other)
                          : one->word_size == 2 ? mover_for<2>(other)
                                                : mover_for<1>(other);
        const box_move& second = other != nullptr ? *other : *one;
        move(*one, second, start_of(*one, addresses), start_of(second, addresses), one->rank - 1,
             extent * first_share / threads, extent * end_share / threads);
      }
    });
  }

  index_t bytes = 0;
  unsigned blocks = 0;
  const box_move* device_boxes = nullptr;
  const int* device_box_of_block = nullptr;

 private:
  struct cursor {
    cursor moved(const box_move::axis& along, index_t steps) const {
      return {to + steps * along.to_stride, from + steps * along.from_stride};
    }
    void prefetch() const {
      __builtin_prefetch(to, 1);
      __builtin_prefetch(from);
    }

    char* to;
    const char* from;
  };

  static cursor start_of(const box_move& m, const move_addresses& addresses) {
    return {addresses.of[m.to.array] + m.to.start, addresses.of[m.from.array] + m.from.start};
  }

  static bool has_long_rows(const box_move& m) {
    const box_move::axis& row = m.axes[0];
    return row.to_stride == m.word_size && row.from_stride == m.word_size &&
           row.extent * m.word_size >= cache_line && m.change == word_change{};
  }

  /// Opposite faces across the last axis share cache lines, so one pass moves both.
  void pair_up() {
    std::vector<bool> is_taken(boxes_.size());
    for (auto m = boxes_.begin(); m != boxes_.end(); ++m) {
      if (is_taken[m - boxes_.begin()]) continue;
      pairs_.emplace_back(&*m, nullptr);
      for (auto other = m + 1; other != boxes_.end() && !has_long_rows(*m); ++other) {
        const auto same_extent = [](const box_move::axis& a, const box_move::axis& b) {
          return a.extent == b.extent;
        };
        const bool shares_array =
            greater(m->to.array, m->from.array) == greater(other->to.array, other->from.array);
        if (is_taken[other - boxes_.begin()] || !shares_array || other->word_size != m->word_size ||
            has_long_rows(*other) ||
            !std::equal(m->axes, m->axes + m->rank, other->axes, other->axes + other->rank,
                        same_extent))
          continue;
        is_taken[other - boxes_.begin()] = true;
        pairs_.back().second = &*other;
        break;
      }
    }
  }

  /// Moves the indices from `first` up to `end` along axis d, and all of the axes inside it.
  template <int Size, bool IsPair>
  static void move_part(const box_move& one, const box_move& other, cursor at, cursor other_at,
                        int d, index_t first,
                        index_t end) {  // NOLINT(misc-no-recursion)
    if (d > 1) {
      for (index_t i = first; i != end; ++i)
        move_part<Size, IsPair>(one, other, at.moved(one.axes[d], i),
                                other_at.moved(other.axes[d], i), d - 1, 0, one.axes[d - 1].extent);
      return;
    }
    const index_t rows = d == 0 ? 1 : end - first;
    const index_t words = d == 0 ? end - first : one.axes[0].extent;
    at = at.moved(one.axes[d], first);
    other_at = other_at.moved(other.axes[d], first);
    if (has_long_rows(one)) {
      for (index_t j = 0; j != rows; ++j, at = at.moved(one.axes[1], 1))
        std::memcpy(at.to, at.from, words * Size);
    } else if (greater(magnitude(one.axes[0].to_stride), magnitude(one.axes[0].from_stride)) >=
               cache_line) {
      for (index_t j = 0; j != rows; ++j)
        move_rows<Size, IsPair>(one, other, at.moved(one.axes[1], j),
                                other_at.moved(other.axes[1], j), 0, words,
                                std::integral_constant<index_t, 1>());
    } else if (words == 2) {
      move_rows<Size, IsPair>(one, other, at, other_at, 1, rows,
                              std::integral_constant<index_t, 2>());
    } else {
      move_rows<Size, IsPair>(one, other, at, other_at, 1, rows, words);
    }
  }

  /// Moves rows that follow each other along axis d. Those of one or two words are common, and gain
  /// from a constant length. They also lie too far apart for the processor to fetch them ahead.
  template <int Size, bool IsPair, class Length>
  static void move_rows(const box_move& one, const box_move& other, cursor a, cursor b, int d,
                        index_t rows, Length words) {
    constexpr index_t rows_ahead = 16;
    // The compiler knows that no store changes these copies.
    const word_change changes[] = {one.change, other.change};
    const box_move::axis along[] = {one.axes[0], other.axes[0]};
    const box_move::axis down[] = {one.axes[d], other.axes[d]};
    for (index_t j = 0; j != rows; ++j, a = a.moved(down[0], 1), b = b.moved(down[1], 1)) {
      a.moved(down[0], rows_ahead).prefetch();
      if (IsPair) b.moved(down[1], rows_ahead).prefetch();
      for (index_t i = 0; i != words; ++i) {
        changes[0].move_word<Size>(a.moved(along[0], i).to, a.moved(along[0], i).from);
        if (IsPair) changes[1].move_word<Size>(b.moved(along[1], i).to, b.moved(along[1], i).from);
      }
    }
  }

  using mover = void (*)(const box_move&, const box_move&, cursor, cursor, int, index_t, index_t);
  template <int Size>
  static mover mover_for(const box_move* other) {
    return other != nullptr ? move_part<Size, true> : move_part<Size, false>;
  }

  std::vector<box_move> boxes_;
  std::vector<std::pair<const box_move*, const box_move*>> pairs_;  // the second may be null
  exportable_buffer on_device_;
};

/// The kind of work (loop/work.hpp) that runs a list of moves. Its loop has no axes and no tracks.
struct move_work : compiled_work {
  static constexpr bool takes_loop_as_it_is = true;

  template <class Backend>
  bool run(const Backend& backend, const prepared_loop& p, std::nullptr_t, arguments<>) const {
    if constexpr (Backend::on_gpu) {
      backend.launcher.template launch_cooperative<move_kernel>(
          p.call, moves->blocks, 0, {moves->device_boxes, moves->device_box_of_block, addresses});
    } else {
      moves->run_on_cpu(addresses, backend.threads);
    }
    return true;
  }

  std::shared_ptr<const move_list> moves;
  move_addresses addresses;
};

inline namespace STRATA_BUILD {

/// With `waits`, a call on `st::gpu` returns only when the moves are done.
template <class Executor>
void run_moves(const char* call, const Executor& on, const std::shared_ptr<const move_list>& moves,
               const move_addresses& addresses, bool waits) {
  if constexpr (check_executor<Executor>()) {
    if (moves->bytes == 0) return;
    call_scope scope(call, on);
    scope.count_bytes(2 * moves->bytes);
    loop nothing{};
    submit<0>(on, {call, nothing, false, waits}, move_work{{}, moves, addresses}, nullptr,
              arguments<>{});
  }
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail

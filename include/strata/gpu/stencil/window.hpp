// The window that a function gets inside a pencil. Needs no standard header.
//
// A thread calls the function once for each cell of its pencil, and the compiler inlines all those
// calls. Each read is written as a load of the whole vector that holds the element, from an address
// that depends only on where that vector lies in the pencil. So the compiler merges the loads of
// neighbouring cells and rows, and the kernel needs no radius at compile time.
//
// A read must be short and have no branch, or nvcc would not unroll a function's loops over
// offsets. The axes are walked by recursion, since nvcc unrolls loops only after it has looked for
// loads to merge.
#pragma once

#include "../element_pack.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A pencil_shape as a type.
template <pencil_form Form, int Pack, int Rows>
struct pencil_of {
  static constexpr pencil_form form = Form;
  static constexpr int pack = Pack, rows = Rows;
  template <int WindowRank>
  static constexpr int row_axis = pencil_shape{Form, Pack, Rows}.row_axis(WindowRank);
};

/// One axis of a window, and the extremes of the offsets that the calls have used on it.
struct pencil_axis {
  int stride, before, after;
  int least, most;
};

/// Shows whether any offset in a kernel is not a constant. Each read marks an entry that depends on
/// its offsets, and the compiler can keep the entries in registers only if it knows which. That has
/// two effects. nvcc tries much harder to unroll loops over offsets. And where it cannot, the
/// kernel has local memory, which tells the launcher that its loads have not merged.
struct offset_marks {
  static constexpr int bits = 5;

  STRATA_DEVICE void mark(unsigned hash) { entries[hash >> (32 - bits)] = 1; }
  template <int First = 0>
  STRATA_DEVICE unsigned count() const {
    if constexpr (First + 1 < 1 << bits) return entries[First] + count<First + 1>();
    return entries[First];
  }

  unsigned entries[1 << bits];
};

/// What the reads so far say about the registers that several rows would need.
struct stencil_outline {
  bool has_long_offset;  // beyond 4
  bool has_corner;       // a read that leaves the centre on three axes
};

/// What a window needs to know of its call.
struct pencil_call {
  int row, lane;  // rows count from the first of those that run together
  int last_row;   // of the pencil
  unsigned zero;  // from `opaque_zero`
  offset_marks* marks;
  stencil_outline* outline;
};

namespace isolated {

template <class T, int K, class Pencil>
class pencil_window {
  static constexpr int size = sizeof(T);
  static constexpr int last_axis = greater(K - 1, 0);
  /// The elements of one load.
  static constexpr int unit = Pencil::form == pencil_form::skewed ? 4 / size : Pencil::pack;

 public:
  using value_type = T;
  static constexpr int rank = K;

  /// `start` is the first element of the pack in row 0 if the rows share loads, and otherwise in
  /// the call's own row.
  STRATA_DEVICE pencil_window(const char* start, pencil_axis* axes, const pencil_call& call)
      : start_(start), axes_(axes), call_(call) {}

  template <integer... I>
  STRATA_DEVICE T operator()(I... offsets) const {
    const index_t all[K + 1] = {static_cast<index_t>(offsets)...};
    return read<0>(start_, 0, all);
  }
  STRATA_DEVICE T operator()(const coords<K>& offsets) const {
    return read<0>(start_, 0, offsets.values);
  }

 private:
  /// Records the offsets from axis A on, and applies them to the start of a pack.
  template <int A>
  STRATA_DEVICE T read(const char* address, unsigned hash, const index_t* offsets) const {
    if constexpr (A == K) {
      call_.marks->mark(hash);
      if constexpr (K >= 3) {
        call_.outline->has_corner |=
            (int{offsets[K - 1] != 0} & int{offsets[K - 2] != 0} & int{offsets[K - 3] != 0}) != 0;
      }
      return element_of_row(address, K == 0 ? 0 : narrowed(offsets[last_axis]));
    } else {
      const int offset = narrowed(offsets[A]);
      pencil_axis& axis = axes_[A];
      axis.least = lesser(axis.least, offset);
      axis.most = greater(axis.most, offset);
      call_.outline->has_long_offset |= static_cast<unsigned>(sum(offset, 4)) > 8;
      if constexpr (A != last_axis) {
        constexpr bool has_rows = A == Pencil::template row_axis<K>;
        const int steps = allowed(sum(offset, has_rows ? call_.row : 0), 0, 0, -axis.before,
                                  axis.after + (has_rows ? call_.last_row : 0));
        address += index_t{steps} * axis.stride;
      }
      return read<A + 1>(address, (hash + offset) * 0x9e3779b1U, offsets);
    }
  }

  /// Clamps an index, so that a stray offset reads only memory that a correct function could read.
  /// The compiler drops the clamp for the indices from `first_safe` to `last_safe`.
  STRATA_DEVICE static int allowed(int index, int first_safe, int last_safe, int least, int most) {
    if (index < first_safe) return greater(index, least);
    return index > last_safe ? lesser(index, most) : index;
  }

  STRATA_DEVICE static int narrowed(index_t offset) {
    return static_cast<int>(clamped<index_t>(offset, -index_t{0x80000000}, 0x7fffffff));
  }

  /// Wraps around, since a stray offset may be any number.
  STRATA_DEVICE static int sum(int a, int b) {
    return static_cast<int>(static_cast<unsigned>(a) + static_cast<unsigned>(b));
  }

  /// The element `offset` places from this call's lane, in the row whose pack starts at `row`.
  STRATA_DEVICE T element_of_row(const char* row, int offset) const {
    constexpr int last_lane = Pencil::pack - 1;
    const pencil_axis& axis = axes_[last_axis];
    const int column = sum(offset, call_.lane);
    const int place = column & (unit - 1);
    const int first =
        allowed(column - place, -pencil_margin & -unit, (pencil_margin + last_lane) & -unit,
                -axis.before & -unit, (axis.after + last_lane) & -unit);
    const char* const from = row + index_t{first} * size;
    if constexpr (Pencil::form == pencil_form::single) {
      return *reinterpret_cast<const T*>(from);
    } else if constexpr (Pencil::form == pencil_form::skewed) {
      const unsigned shift = low_bits(row) % 4;
      const auto* const words = reinterpret_cast<const aliasing_unsigned<4>::type*>(from - shift);
      return part_of(bytes_from(words[0], words[1], shift), place);
    } else {
      // Since the compiler does not know this shift, it cannot narrow the load to one word. It
      // would do so before it merged the loads. The GPU's assembler then finds that it is a
      // constant.
      constexpr int word = greater(size, 4);
      const unsigned shift = place * size / word * word * 8 + call_.zero;
      using vector = typename aliasing_unsigned<unit * size>::type;
      return part_of(static_cast<unsigned_t<word>>(*reinterpret_cast<const vector*>(from) >> shift),
                     place % (word / size));
    }
  }

  /// Element number `place` of a word.
  template <class Word>
  STRATA_DEVICE static T part_of(Word word, int place) {
    const auto bits = static_cast<unsigned_t<size>>(word >> 8 * size * place);
    cell<T> element;
    memcpy_fixed<size>(&element.value, &bits);
    return element.value;
  }

  const char* start_;
  pencil_axis* axes_;
  pencil_call call_;
};

}  // namespace isolated

/// What a thread holds of one argument while some rows run together. Only windows need anything.
template <class Slot, class Pencil>
struct pencil_reads {
  STRATA_DEVICE void begin(const Slot&, const gpu_track*, const auto*, unsigned) {}
  STRATA_DEVICE void check(const Slot&) const {}
};

template <class Slot, class Pencil>
  requires is_window<Slot>
struct pencil_reads<Slot, Pencil> {
  static constexpr int rank = Slot::made::rank;
  using window_type = isolated::pencil_window<typename Slot::made::value_type, rank, Pencil>;

  /// Copies what the reads need from the kernel's parameters. nvcc would load those again after
  /// each branch in the function, and then not see that two reads have one address.
  STRATA_DEVICE void begin(const Slot& slot, const gpu_track* tracks, const auto* packs,
                           unsigned zero) {
    copy_axes(slot, static_cast<int>(zero));
    STRATA_UNROLL
    for (int row = 0; row < Pencil::rows; ++row)
      starts_[row] = tracks[Slot::track].data + static_cast<int>(packs[row].where.at[Slot::track]);
  }

  STRATA_DEVICE window_type window(const pencil_call& call) {
    return {starts_[Pencil::template row_axis<rank> >= 0 ? 0 : call.row], axes_, call};
  }

  /// Reports an offset outside the reach on one of the axes from A on.
  template <int A = 0>
  STRATA_DEVICE void check([[maybe_unused]] const Slot& slot) const {
    if constexpr (A < rank) {
      const pencil_axis axis = axes_[A];
      const bool is_low = axis.least < 0 && axis.least < -axis.before;
      if (is_low || (axis.most > 0 && axis.most > axis.after))
        refuse_offset(slot.check.report, A, is_low ? +axis.least : +axis.most, axis.before,
                      axis.after);
      check<A + 1>(slot);
    }
  }

 private:
  /// Adding the opaque zero keeps nvcc from widening these to 64 bits outside the thread's loop,
  /// which would turn each multiplication into four instructions.
  template <int A = 0>
  STRATA_DEVICE void copy_axes([[maybe_unused]] const Slot& slot, [[maybe_unused]] int zero) {
    if constexpr (A < rank) {
      const auto& axis = slot.axes[A];
      axes_[A] = {static_cast<int>(axis.stride) + zero, static_cast<int>(axis.before) + zero,
                  static_cast<int>(axis.after) + zero, 0, 0};
      copy_axes<A + 1>(slot, zero);
    }
  }

  const char* starts_[Pencil::rows];
  pencil_axis axes_[greater(rank, 1)]{};
};

}  // namespace strata::inline STRATA_ABI::detail

// One thread's work in a loop whose calls have parts. If those are staged, it has three steps with
// a barrier between them. Needs no standard header.
#pragma once

#include "elementwise.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Slot>
STRATA_HD constexpr access use_of() {
  if constexpr (Slot::kind == role::subarray) {
    return Slot::use;
  } else {
    return access::count;
  }
}

template <class Body, int Rank, bool ViaShared>
class subarray_thread;

template <class Function, class... Slots, int Rank, bool ViaShared>
class subarray_thread<body<Function, Slots...>, Rank, ViaShared> {
  using body_type = body<Function, Slots...>;
  using held_call = packs<body_type, 1, pack_kind::masked>;
  static constexpr int track_count = body_type::track_capacity;

 public:
  /// Whether there is anything that could be staged.
  static constexpr bool has_memory = ((use_of<Slots>() < access::count) || ...);

  STRATA_DEVICE subarray_thread(const kernel_params<track_count>& launch, char* shared,
                                unsigned block, unsigned thread)
      : launch_(launch), shared_(shared), block_(block), thread_(thread) {}

  /// Copies to shared memory the parts of the block's calls from number `first` on.
  STRATA_DEVICE void load_shared(unsigned first) const {
    (move_parts<Slots, true>(first), ...);
    wait_for_async_copies();
  }

  STRATA_DEVICE void compute(const body_type& b, unsigned first, const char* inputs) const {
    if (thread_ >= launch_.grid.calls || first + thread_ >= launch_.grid.items) return;
    held_call held;
    find(first + thread_, held.where);
    if (held.where.mask == 0) return;
    held.settle(launch_.tracks);
    b.function(as_lvalue(argument(argument_of<Slots>(b), held, inputs))...);
    held.store(launch_.tracks);
  }

  /// Copies the written parts back.
  STRATA_DEVICE void store_shared(unsigned first) const { (move_parts<Slots, false>(first), ...); }

 private:
  template <class Slot>
  STRATA_DEVICE char* staged_part(unsigned call) const {
    const subarray_place& subarray = launch_.tracks[Slot::track].subarray;
    return shared_ + (subarray.origin + call * subarray.pitch) * pack_bytes;
  }

  STRATA_DEVICE void find(unsigned item, place<track_count>& where) const {
    int index = 0;
    locate<Rank>(launch_, item, where.at, [&](int axis, int number) {
      if (axis == 0) index = number - launch_.grid.least_phase;
    });
    where.mask = index >= 0 && index < launch_.grid.length ? 1 : 0;
    STRATA_UNROLL
    for (int k = 0; k < track_count; ++k) where.at[k] += index * launch_.tracks[k].along;
  }

  template <class Slot>
  STRATA_DEVICE decltype(auto) argument(const Slot& slot, held_call& held,
                                        const char* inputs) const {
    const gpu_track* t = launch_.tracks + Slot::track;
    if constexpr (use_of<Slot>() == access::scratch) {
      // The scratch memory of a block's threads is interleaved, so that their accesses coalesce.
      const index_t before = index_t{block_} * launch_.grid.calls * slot.extents[0] + thread_;
      const index_t at[2] = {t->start + before * index_t{sizeof(typename Slot::type)},
                             launch_.grid.calls};
      return slot.make(launch_.grid.scratch, at, false);
    } else if constexpr (Slot::kind == role::subarray && ViaShared) {
      const index_t at[2] = {0, 1};
      return slot.make(staged_part<Slot>(thread_), at, false);
    } else if constexpr (Slot::kind == role::subarray) {
      const index_t at[2] = {t->start + static_cast<int>(held.where.at[Slot::track]), t[1].start};
      return slot.make(Slot::use == access::read ? const_cast<char*>(inputs) : t->data, at, false);
    } else {
      pack<Slot, 1, pack_kind::masked>& own = held;
      return own.get(slot, launch_.tracks, held.where, 0, false);
    }
  }

  template <class Slot, bool In>
  STRATA_DEVICE void move_parts(unsigned first) const {
    constexpr access use = use_of<Slot>();
    if constexpr (use == access::write || use == (In ? access::read : access::discard)) {
      using T = typename Slot::type;
      constexpr int size = sizeof(T);
      const gpu_track& t = launch_.tracks[Slot::track];
      const int group = 1 << t.subarray.group_shift;
      const int member = static_cast<int>(thread_) & (group - 1);
      const index_t step = launch_.tracks[Slot::track + 1].start * size;
      const unsigned count = lesser(launch_.grid.calls, launch_.grid.items - first);
      STRATA_ROLLED
      for (unsigned c = thread_ >> t.subarray.group_shift; c < count;
           c += subarray_threads >> t.subarray.group_shift) {
        place<track_count> where;
        find(first + c, where);
        char* const global = t.data + static_cast<int>(where.at[Slot::track]);
        char* const staged = staged_part<Slot>(c);
        int moved = 0;
        if (pack_bytes % size == 0 && step == size && low_bits(global) % pack_bytes == 0) {
          moved = t.subarray.size * size / pack_bytes * pack_bytes / size;
          for (int i = member * pack_bytes; i < moved * size; i += group * pack_bytes) {
            move<chunk<pack_bytes>, In>(global + i, staged + i);
          }
        }
        char* element = global + (moved + member) * step;
        for (int j = moved + member; j < t.subarray.size; j += group, element += group * step) {
          move<T, In>(element, staged + j * size);
        }
      }
    }
  }

  template <class T, bool In>
  STRATA_DEVICE static void move(char* __restrict__ global, char* __restrict__ staged) {
    constexpr int unit = In && alignof(T) == 8 ? 4 : lesser<int>(alignof(T), pack_bytes);
    STRATA_UNROLL
    for (int i = 0; i < int{sizeof(T)}; i += unit) {
      if constexpr (In && unit == pack_bytes) {
        async_copy_16(staged + i, global + i);
      } else if constexpr (In && unit == 4) {
        async_copy_4(staged + i, global + i);
      } else {
        *reinterpret_cast<chunk<unit>*>((In ? staged : global) + i) =
            *reinterpret_cast<const chunk<unit>*>((In ? global : staged) + i);
      }
    }
  }

  const kernel_params<track_count>& launch_;
  char* shared_;
  unsigned block_, thread_;
};

}  // namespace strata::inline STRATA_ABI::detail

// One thread's work in a loop whose calls have parts. If those are staged, it has three steps with
// a barrier between them. Needs no standard header.
#pragma once

#include "rows.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Slot>
STRATA_HD constexpr access use_of() {
  if constexpr (Slot::kind == role::part) {
    return Slot::use;
  } else {
    return access::count;
  }
}

template <class Body, int Rank, bool Staged>
class calls;

template <class Function, class... Slots, int Rank, bool Staged>
class calls<body<Function, Slots...>, Rank, Staged> {
  using body_type = body<Function, Slots...>;
  using held_call = packs<body_type, 1, pack_kind::masked>;
  static constexpr int track_count = body_type::track_capacity;

 public:
  /// Whether there is anything that could be staged.
  static constexpr bool has_memory = ((use_of<Slots>() < access::count) || ...);

  STRATA_DEVICE calls(const gpu_launch<track_count>& launch, char* shared, unsigned block,
                      unsigned thread)
      : launch_(launch), shared_(shared), block_(block), thread_(thread) {}

  /// Copies to shared memory the parts of the block's calls from number `first` on.
  STRATA_DEVICE void stage(unsigned first) const {
    (move_parts<Slots, true>(first), ...);
    wait_for_async_copies();
  }

  STRATA_DEVICE void compute(const body_type& b, unsigned first) const {
    if (thread_ >= launch_.grid.calls || first + thread_ >= launch_.grid.items) return;
    held_call held;
    find(first + thread_, held.where);
    held.settle(launch_.tracks);
    call(b, held, memory_of(argument_of<Slots>(b), held.where)...);
    held.store(launch_.tracks);
  }

  /// Copies the written parts back.
  STRATA_DEVICE void flush(unsigned first) const { (move_parts<Slots, false>(first), ...); }

 private:
  template <class>
  using pointer = char*;

  STRATA_DEVICE void find(unsigned item, place<track_count>& where) const {
    find_pack<body_type, Rank, 1, pack_kind::masked>(launch_, item, where);
  }

  template <class Slot>
  STRATA_DEVICE char* memory_of(const Slot& slot, const auto& where) const {
    if constexpr (Slot::kind == role::part) {
      const gpu_track& t = launch_.tracks[Slot::track];
      if constexpr (Slot::use == access::scratch) {
        const index_t before = index_t{block_} * launch_.grid.calls * slot.extents[0] + thread_;
        return launch_.grid.scratch + t.start + before * index_t{sizeof(typename Slot::type)};
      } else if constexpr (Staged) {
        return shared_ + t.part.origin + thread_ * t.part.pitch;
      } else {
        return t.data + static_cast<int>(where.at[Slot::track]);
      }
    } else {
      return nullptr;
    }
  }

  // Told that parts do not overlap, the compiler loads ahead of the function's stores.
  STRATA_DEVICE void call(const body_type& b, held_call& held,
                          pointer<Slots> __restrict__... memory) const {
    b.function(as_lvalue(argument(argument_of<Slots>(b), held, memory))...);
  }

  template <class Slot>
  STRATA_DEVICE decltype(auto) argument(const Slot& slot, held_call& held, char* memory) const {
    if constexpr (Slot::kind == role::part) {
      // The scratch memory of a block's threads is interleaved, so that their accesses coalesce.
      const index_t at[2] = {0, Slot::use == access::scratch ? launch_.grid.calls
                                : Staged                     ? 1
                                         : launch_.tracks[Slot::track + 1].start};
      return slot.make(memory, at, false);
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
      const int group = 1 << t.part.group_shift;
      const int member = static_cast<int>(thread_) & (group - 1);
      const index_t step = launch_.tracks[Slot::track + 1].start * size;
      const unsigned count = lesser(launch_.grid.calls, launch_.grid.items - first);
      STRATA_ROLLED
      for (unsigned c = thread_ >> t.part.group_shift; c < count;
           c += calls_threads >> t.part.group_shift) {
        place<track_count> where;
        find(first + c, where);
        char* __restrict__ global =
            t.data + static_cast<int>(where.at[Slot::track]) + member * step;
        char* __restrict__ const staged = shared_ + t.part.origin + c * t.part.pitch;
        for (int j = member; j < t.part.size; j += group, global += group * step) {
          move<T, In>(global, staged + j * size);
        }
      }
    }
  }

  template <class T, bool In>
  STRATA_DEVICE static void move(char* __restrict__ global, char* __restrict__ staged) {
    constexpr int unit = lesser<int>(alignof(T), In ? 4 : pack_bytes);
    STRATA_UNROLL
    for (int i = 0; i < int{sizeof(T)}; i += unit) {
      if constexpr (In && unit == 4) {
        async_copy_4(staged + i, global + i);
      } else {
        *reinterpret_cast<chunk<unit>*>((In ? staged : global) + i) =
            *reinterpret_cast<const chunk<unit>*>((In ? global : staged) + i);
      }
    }
  }

  const gpu_launch<track_count>& launch_;
  char* shared_;
  unsigned block_, thread_;
};

}  // namespace strata::inline STRATA_ABI::detail

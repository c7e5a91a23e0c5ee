// One thread's work in the subarrays kernel, for a loop with lanes, sub-views or scratch. Needs no
// standard header.
//
// With ViaShared, a thread block runs `load_shared`, `compute` and `store_shared`, with a barrier
// after each. Without it there is only `compute`. plan/gpu/subarrays.hpp chooses between the two.
#pragma once

#include "pack.hpp"

namespace strata::inline STRATA_ABI::detail {

/// What the function does with a slot's subarray, or access::count if the slot is not a subarray.
template <class Slot>
STRATA_HD constexpr access access_of() {
  if constexpr (Slot::kind == role::subarray) {
    return Slot::use;
  } else {
    return access::count;
  }
}

/// Whether a slot is a subarray other than scratch, which could go through shared memory.
template <class Slot>
inline constexpr bool is_copied = access_of<Slot>() < access::count;

template <class Slot>
inline constexpr bool copies_single_bytes = false;
template <class Slot>
  requires is_copied<Slot>
inline constexpr bool copies_single_bytes<Slot> = sizeof(typename Slot::type) == 1;

template <class Body, int Rank, bool ViaShared>
class subarray_thread;

template <class Function, class... Slots, int Rank, bool ViaShared>
class subarray_thread<body<Function, Slots...>, Rank, ViaShared> {
  using body_type = body<Function, Slots...>;
  using call_packs = pack_set<body_type, 1, pack_kind::masked>;
  static constexpr int track_count = body_type::track_capacity;

 public:
  static constexpr int copied_count = (0 + ... + int{is_copied<Slots>});
  /// Whether the function is compiled a second time for `in_even_region`. For bytes that would be
  /// slower, since the compiler moves whole vectors of those as it is.
  static constexpr bool uses_even_regions =
      copied_count > 1 && ((is_copied<Slots> && access_of<Slots>() != access::read) || ...) &&
      !(copies_single_bytes<Slots> || ...);

  STRATA_DEVICE subarray_thread(const kernel_params<track_count>& launch, char* shared,
                                unsigned thread_block, unsigned thread)
      : launch_(launch), shared_(shared), thread_block_(thread_block), thread_(thread) {}

  /// Copies to shared memory the subarrays of the thread block's calls, which start at item
  /// `first`.
  STRATA_DEVICE void load_shared(unsigned first) const {
    (copy_subarrays<Slots, true>(first), ...);
    wait_for_async_copies();
  }

  /// Makes the call for item `first + thread`. `inputs` is `gpu_plan::inputs`.
  STRATA_DEVICE void compute(const body_type& b, unsigned first, const char* inputs) const {
    if (thread_ >= launch_.grid.calls || first + thread_ >= launch_.grid.items) return;
    call_packs packs;
    find(first + thread_, packs.where);
    if (packs.where.mask == 0) return;
    packs.finish_loads(launch_.tracks);
    if (ViaShared && uses_even_regions && launch_.grid.even_pitch != 0) {
      b.function(as_lvalue(argument<true>(argument_of<Slots>(b), packs, inputs))...);
    } else {
      b.function(as_lvalue(argument<false>(argument_of<Slots>(b), packs, inputs))...);
    }
    packs.store(launch_.tracks);
  }

  /// Copies the written subarrays back to global memory.
  STRATA_DEVICE void store_shared(unsigned first) const {
    (copy_subarrays<Slots, false>(first), ...);
  }

 private:
  template <class Slot>
  STRATA_DEVICE char* shared_subarray(unsigned call) const {
    const subarray_place& subarray = launch_.tracks[Slot::track].subarray;
    return shared_ + (subarray.origin + call * subarray.pitch) * pack_bytes;
  }

  /// The same address for this thread's call, in a form that shows the compiler the constant
  /// distance between its subarrays. It then knows that a store to one leaves the next elements of
  /// another unchanged, and loads those ahead. Otherwise each element would wait for its own load.
  template <class Slot>
  STRATA_DEVICE char* in_even_region() const {
    constexpr int earlier = (0 + ... + int{is_copied<Slots> && Slots::track < Slot::track});
    return shared_ + thread_ * launch_.grid.even_pitch + earlier * region_bytes(copied_count);
  }

  /// Sets `where` to the position of an item. The mask is 0 if the item only pads its row.
  STRATA_DEVICE void find(unsigned item, pack_position<track_count>& where) const {
    int index = 0;
    locate<Rank>(launch_, item, where.at, [&](int axis, int number) {
      if (axis == 0) index = number - launch_.grid.least_phase;
    });
    where.mask = index >= 0 && index < launch_.grid.length ? 1 : 0;
    STRATA_UNROLL
    for (int k = 0; k < track_count; ++k) where.at[k] += index * launch_.tracks[k].along;
  }

  template <bool EvenRegions, class Slot>
  STRATA_DEVICE decltype(auto) argument(const Slot& slot, call_packs& packs,
                                        const char* inputs) const {
    const gpu_track* t = launch_.tracks + Slot::track;
    if constexpr (access_of<Slot>() == access::scratch) {
      // The scratch memory of a thread block's threads is interleaved, so that their accesses
      // coalesce.
      const index_t before =
          index_t{thread_block_} * launch_.grid.calls * slot.extents[0] + thread_;
      const index_t at[2] = {t->start + before * index_t{sizeof(typename Slot::type)},
                             launch_.grid.calls};
      return slot.make(launch_.grid.scratch, at, false);
    } else if constexpr (Slot::kind == role::subarray && ViaShared) {
      const index_t at[2] = {0, 1};
      return slot.make(EvenRegions ? in_even_region<Slot>() : shared_subarray<Slot>(thread_), at,
                       false);
    } else if constexpr (Slot::kind == role::subarray) {
      const index_t at[2] = {t->start + static_cast<int>(packs.where.at[Slot::track]), t[1].start};
      return slot.make(Slot::use == access::read ? const_cast<char*>(inputs) : t->data, at, false);
    } else {
      pack<Slot, 1, pack_kind::masked>& own = packs;
      return own.get(slot, launch_.tracks, packs.where, 0, false);
    }
  }

  /// Copies one slot's subarrays into shared memory, or without In out of it. A group of threads
  /// takes one subarray at a time: by vectors if it is contiguous and aligned, and the rest by
  /// elements.
  template <class Slot, bool In>
  STRATA_DEVICE void copy_subarrays(unsigned first) const {
    constexpr access use = access_of<Slot>();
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
        pack_position<track_count> where;
        find(first + c, where);
        char* const global = t.data + static_cast<int>(where.at[Slot::track]);
        char* const shared = shared_subarray<Slot>(c);
        int copied = 0;
        if (pack_bytes % size == 0 && step == size && low_bits(global) % pack_bytes == 0) {
          copied = t.subarray.size * size / pack_bytes * pack_bytes / size;
          for (int i = member * pack_bytes; i < copied * size; i += group * pack_bytes) {
            copy_one<gpu_vector<pack_bytes>, In>(global + i, shared + i);
          }
        }
        char* element = global + (copied + member) * step;
        for (int j = copied + member; j < t.subarray.size; j += group, element += group * step) {
          copy_one<T, In>(element, shared + j * size);
        }
      }
    }
  }

  /// Copies one T, in the largest units that its alignment and the asynchronous copies allow.
  template <class T, bool In>
  STRATA_DEVICE static void copy_one(char* __restrict__ global, char* __restrict__ shared) {
    constexpr int unit = In && alignof(T) == 8 ? 4 : lesser<int>(alignof(T), pack_bytes);
    STRATA_UNROLL
    for (int i = 0; i < int{sizeof(T)}; i += unit) {
      if constexpr (In && unit == pack_bytes) {
        async_copy_16(shared + i, global + i);
      } else if constexpr (In && unit == 4) {
        async_copy_4(shared + i, global + i);
      } else {
        *reinterpret_cast<gpu_vector<unit>*>((In ? shared : global) + i) =
            *reinterpret_cast<const gpu_vector<unit>*>((In ? global : shared) + i);
      }
    }
  }

  const kernel_params<track_count>& launch_;
  char* shared_;
  unsigned thread_block_, thread_;
};

}  // namespace strata::inline STRATA_ABI::detail

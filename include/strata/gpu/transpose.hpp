// One thread's work in the transpose kernel. plan/gpu/transpose.hpp explains patches and runs.
// Needs no standard header.
//
// A thread block runs `load_shared`, `compute` and `store_shared`, with barriers between them. The
// first and the last copy the transposed tracks in their own memory order. `compute` goes through
// the patch in the order of the other tracks, so that all accesses to global memory coalesce.
#pragma once

#include "pack.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Body, int Rank, int P>
class transpose_thread;

template <class Function, class... Slots, int Rank, int P>
class transpose_thread<body<Function, Slots...>, Rank, P> {
  using body_type = body<Function, Slots...>;
  static constexpr int track_count = body_type::track_capacity;

 public:
  STRATA_DEVICE transpose_thread(const kernel_params<track_count>& launch, char* shared,
                                 unsigned thread_block, unsigned thread)
      : launch_(launch), shared_(shared), thread_(thread) {
    const gpu_grid& grid = launch.grid;
    const int patch_width = static_cast<int>(grid.patch_width.divisor);
    int first_across = 0;
    locate<Rank>(launch, thread_block, at_, [&](int axis, int index) {
      if (axis == 0) first_ = index * grid.patch_length - grid.most_phase;
      if (axis == grid.across_axis) first_across = index * patch_width;
    });
    width_ = lesser(patch_width, grid.width - first_across);
    STRATA_UNROLL
    for (int k = 0; k < track_count; ++k) at_[k] += first_across * launch.tracks[k].across;
  }

  /// Copies the transposed inputs to shared memory.
  STRATA_DEVICE void load_shared() const {
    (copy_runs<Slots, Slots::mode == access::read>(), ...);
    wait_for_async_copies();
  }

  /// Calls the function on this thread's packs of the patch.
  STRATA_DEVICE void compute(const body_type& b) const {
    const gpu_grid& grid = launch_.grid;
    const gpu_track* tracks = launch_.tracks;
    STRATA_ROLLED
    for (unsigned item = thread_; item < grid.patch_packs; item += thread_block_size) {
      // A group of neighbouring threads takes neighbouring packs of one row, and the next group
      // takes the next row. After the last row, the groups move on to the next column of packs.
      const unsigned group = item >> grid.group_shift;
      const unsigned column = grid.patch_width.quotient(group);
      const int row = static_cast<int>(group - column * grid.patch_width.divisor);
      int step = static_cast<int>(item - ((group - column) << grid.group_shift)) * P;

      pack_set<body_type, P, pack_kind::in_patch> packs;
      auto& where = packs.where;
      STRATA_UNROLL
      for (int k = 0; k < track_count; ++k) where.at[k] = at_[k] + row * tracks[k].across;
      if constexpr (P > 1) step += grid.most_phase - phase_at<body_type>(launch_, where.at);
      where.mask = mask_of<P>(first_ + step, grid.length);
      if (row >= width_ || where.mask == 0) continue;
      where.shared = shared_;
      where.first_skewed = P - static_cast<int>(static_cast<unsigned>(step) % P);
      STRATA_UNROLL
      for (int k = 0; k < track_count; ++k) {
        where.at[k] += (first_ + step) * tracks[k].along;
        where.shared_at[k] = static_cast<int>(shared_offset(k, step) + row * tracks[k].across);
      }
      packs.start_loads(tracks);
      packs.finish_loads(tracks);
      packs.call_and_store(b, tracks);
    }
  }

  STRATA_DEVICE bool has_shared_outputs() const {
    return ((is_written<Slots> && launch_.tracks[Slots::track].patch.origin >= 0) || ...);
  }

  /// Copies the transposed outputs from shared memory.
  STRATA_DEVICE void store_shared() const { (copy_runs<Slots, is_written<Slots>>(), ...); }

 private:
  /// The offset in shared memory of track k's element in row 0, `step` steps along the patch.
  STRATA_DEVICE unsigned shared_offset(int k, unsigned step) const {
    const gpu_track& t = launch_.tracks[k];
    const unsigned misalignment = (low_bits(t.data) + at_[k] + first_ * t.along) % pack_bytes;
    return t.patch.origin + misalignment + step * t.patch.pitch + step / P * t.patch.skew;
  }

  /// If Wanted, copies a slot's runs between global and shared memory: out for a written slot, and
  /// in for any other. Neighbouring threads take neighbouring vectors of a run.
  template <class Slot, bool Wanted>
  STRATA_DEVICE void copy_runs() const {
    if constexpr (Wanted) {
      const gpu_track& t = launch_.tracks[Slot::track];
      if (t.patch.origin < 0) return;
      const gpu_grid& grid = launch_.grid;
      const int along = static_cast<int>(t.along);
      const int row_reach = (width_ - 1) * static_cast<int>(t.across);
      const int row_low = lesser(row_reach, 0);
      const int row_bytes = row_reach - 2 * row_low + Slot::size;
      // The steps of the patch that lie within the loop.
      const int begin = greater(0, -first_);
      const int end =
          lesser(grid.patch_length + grid.most_phase - grid.least_phase, grid.length - first_);
      STRATA_ROLLED
      for (unsigned item = thread_;; item += thread_block_size) {
        const unsigned run = t.patch.run_vectors.quotient(item);
        const int step = begin + static_cast<int>(run) * t.patch.run_steps;
        if (step >= end) break;
        const int to_last = (lesser(t.patch.run_steps, end - step) - 1) * along;
        const int to_lowest = lesser(to_last, 0) + row_low;
        const int low = static_cast<int>(at_[Slot::track] + (first_ + step) * t.along) + to_lowest;
        const int bytes = greater(to_last, -to_last) + row_bytes;
        // Where this thread's vector starts, in bytes from the run's lowest address.
        const int offset =
            static_cast<int>((item - run * t.patch.run_vectors.divisor) * pack_bytes -
                             (low_bits(t.data) + low) % pack_bytes);
        if (offset >= bytes) continue;
        char* const shared =
            shared_ + static_cast<int>(shared_offset(Slot::track, step) + to_lowest + offset);
        // Loads may pass the ends of a run, but not of the operand.
        if constexpr (is_written<Slot>) {
          copy_vector<Slot>(t.data, low + offset, low, low + bytes, shared);
        } else {
          copy_vector<Slot>(t.data, low + offset, t.low, t.high, shared);
        }
      }
    }
  }

  /// Copies the vector at `data + at`, but only those of its bytes that are from `low` up to
  /// `high`.
  template <class Slot>
  STRATA_DEVICE static void copy_vector(char* data, int at, int low, int high, char* shared) {
    using whole = gpu_vector<pack_bytes>;
    if (at >= low && at <= high - pack_bytes) {
      if constexpr (is_written<Slot>) {
        *reinterpret_cast<whole*>(data + at) = *reinterpret_cast<const whole*>(shared);
      } else {
        async_copy_16(shared, data + at);
      }
      return;
    }
    constexpr int unit = lesser<int>(alignof(typename Slot::type), 4);
    STRATA_ROLLED
    for (int i = greater(low - at, 0); i < lesser(high - at, int{pack_bytes}); i += unit) {
      auto& global = *reinterpret_cast<gpu_vector<unit>*>(data + (at + i));
      auto& local = *reinterpret_cast<gpu_vector<unit>*>(shared + i);
      if constexpr (is_written<Slot>) {
        global = local;
      } else {
        local = global;
      }
    }
  }

  const kernel_params<track_count>& launch_;
  char* shared_;
  unsigned thread_;
  unsigned at_[track_count];  // offsets of the patch's row 0, at the loop's index 0 along
  int first_ = 0;             // the index on the `along` axis at step 0, which may be negative
  int width_;                 // the rows of this patch
};

}  // namespace strata::inline STRATA_ABI::detail

// One thread's work on a tile, in three steps with a barrier between them. Needs no standard
// header.
#pragma once

#include "elementwise.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Body, int Rank, int P>
class transpose_thread;

template <class Function, class... Slots, int Rank, int P>
class transpose_thread<body<Function, Slots...>, Rank, P> {
  using body_type = body<Function, Slots...>;
  static constexpr int track_count = body_type::track_capacity;

 public:
  STRATA_DEVICE transpose_thread(const kernel_params<track_count>& launch, char* shared,
                                 unsigned block, unsigned thread)
      : launch_(launch), shared_(shared), thread_(thread) {
    const gpu_grid& grid = launch.grid;
    const int patch_width = static_cast<int>(grid.patch_width.divisor);
    int first_across = 0;
    locate<Rank>(launch, block, at_, [&](int axis, int index) {
      if (axis == 0) first_ = index * grid.patch_length - grid.most_phase;
      if (axis == grid.across_axis) first_across = index * patch_width;
    });
    width_ = lesser(patch_width, grid.width - first_across);
    STRATA_UNROLL
    for (int k = 0; k < track_count; ++k) at_[k] += first_across * launch.tracks[k].across;
  }

  /// Copies the staged inputs to shared memory.
  STRATA_DEVICE void load_shared() const {
    (move_runs<Slots, Slots::mode == access::read>(), ...);
    wait_for_async_copies();
  }

  STRATA_DEVICE void compute(const body_type& b) const {
    const gpu_grid& grid = launch_.grid;
    const gpu_track* tracks = launch_.tracks;
    STRATA_ROLLED
    for (unsigned item = thread_; item < grid.patch_packs; item += block_threads) {
      // A group of threads shares a row, and the next group takes the next row.
      const unsigned group = item >> grid.group_shift;
      const unsigned column = grid.patch_width.quotient(group);
      const int row = static_cast<int>(group - column * grid.patch_width.divisor);
      int step = static_cast<int>(item - ((group - column) << grid.group_shift)) * P;

      packs<body_type, P, pack_kind::tiled> held;
      auto& where = held.where;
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
        where.staged[k] = static_cast<int>(shared_offset(k, step) + row * tracks[k].across);
      }
      held.fetch(tracks);
      held.settle(tracks);
      held.apply(b, tracks);
    }
  }

  STRATA_DEVICE bool has_shared_outputs() const {
    return ((is_written<Slots> && launch_.tracks[Slots::track].patch.origin >= 0) || ...);
  }

  /// Copies the staged outputs from shared memory.
  STRATA_DEVICE void store_shared() const { (move_runs<Slots, is_written<Slots>>(), ...); }

 private:
  /// Where track k has the element of row 0 that is `step` steps along the tile.
  STRATA_DEVICE unsigned shared_offset(int k, unsigned step) const {
    const gpu_track& t = launch_.tracks[k];
    const unsigned misalignment = (low_bits(t.data) + at_[k] + first_ * t.along) % pack_bytes;
    return t.patch.origin + misalignment + step * t.patch.pitch + step / P * t.patch.skew;
  }

  template <class Slot, bool Wanted>
  STRATA_DEVICE void move_runs() const {
    if constexpr (Wanted) {
      const gpu_track& t = launch_.tracks[Slot::track];
      if (t.patch.origin < 0) return;
      const gpu_grid& grid = launch_.grid;
      const int along = static_cast<int>(t.along);
      const int row_reach = (width_ - 1) * static_cast<int>(t.across);
      const int row_low = lesser(row_reach, 0);
      const int row_bytes = row_reach - 2 * row_low + Slot::size;
      const int begin = greater(0, -first_);
      const int end =
          lesser(grid.patch_length + grid.most_phase - grid.least_phase, grid.length - first_);
      STRATA_ROLLED
      for (unsigned item = thread_;; item += block_threads) {
        const unsigned run = t.patch.chunks.quotient(item);
        const int step = begin + static_cast<int>(run) * t.patch.run_steps;
        if (step >= end) break;
        const int reach = (lesser(t.patch.run_steps, end - step) - 1) * along;
        const int to_lowest = lesser(reach, 0) + row_low;
        const int low = static_cast<int>(at_[Slot::track] + (first_ + step) * t.along) + to_lowest;
        const int bytes = greater(reach, -reach) + row_bytes;
        // This thread's chunk, in bytes from the run's lowest.
        const int offset = static_cast<int>((item - run * t.patch.chunks.divisor) * pack_bytes -
                                            (low_bits(t.data) + low) % pack_bytes);
        if (offset >= bytes) continue;
        char* const staged =
            shared_ + static_cast<int>(shared_offset(Slot::track, step) + to_lowest + offset);
        // Loads may pass the ends of a run, but not of the operand.
        if constexpr (is_written<Slot>) {
          move_chunk<Slot>(t.data, low + offset, low, low + bytes, staged);
        } else {
          move_chunk<Slot>(t.data, low + offset, t.low, t.high, staged);
        }
      }
    }
  }

  /// Moves the chunk at `data + at`, but only its bytes from `low` to `high`.
  template <class Slot>
  STRATA_DEVICE static void move_chunk(char* data, int at, int low, int high, char* staged) {
    using whole = chunk<pack_bytes>;
    if (at >= low && at <= high - pack_bytes) {
      if constexpr (is_written<Slot>) {
        *reinterpret_cast<whole*>(data + at) = *reinterpret_cast<const whole*>(staged);
      } else {
        async_copy_16(staged, data + at);
      }
      return;
    }
    constexpr int unit = lesser<int>(alignof(typename Slot::type), 4);
    STRATA_ROLLED
    for (int i = greater(low - at, 0); i < lesser(high - at, int{pack_bytes}); i += unit) {
      auto& global = *reinterpret_cast<chunk<unit>*>(data + (at + i));
      auto& local = *reinterpret_cast<chunk<unit>*>(staged + i);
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
  unsigned at_[track_count];  // the tile's row 0, at index 0 along the packs
  int first_ = 0;             // the index along the packs of step 0, which may be negative
  int width_;
};

}  // namespace strata::inline STRATA_ABI::detail

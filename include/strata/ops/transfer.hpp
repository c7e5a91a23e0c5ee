// Copies between the GPU's memory and the host's, in any layout.
//
// The bus moves dense runs only. A side that is not dense in the device's order goes through a
// staging buffer of bounded size, filled or emptied by an ordinary loop on that side.
#pragma once

#include "bits.hpp"
#include "foreach.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Large enough to hide the cost of a call to CUDA, and small beside any array worth splitting.
inline constexpr index_t transfer_piece_bytes = 32 << 20;

inline bool is_dense(const loop& l, const track& t) {
  index_t expected = t.size;
  for (int d = 0; d < l.rank; expected *= l.extent[d++]) {
    if (l.extent[d] > 1 && t.stride[d] != expected) return false;
  }
  return true;
}

/// Runs a loop of two tracks that copies the second to the first.
using loop_copier = void (*)(const job&);

class transfer {
 public:
  /// `l` has the destination's track and then the source's, with a copier for the side of each.
  transfer(const char* call, loop& l, loop_copier at_destination, loop_copier at_source)
      : call_(call), loop_(l), copiers_{at_destination, at_source} {}

  /// `device_side` is the number of the track that is in device memory.
  void run(int device_side, index_t piece_bytes = transfer_piece_bytes) {
    device_side_ = device_side;
    piece_bytes_ = greater<index_t>(piece_bytes, loop_.tracks[0].size);
    follow(loop_, loop_.tracks + device_side);
    if (copiers_[device_side] == nullptr && !is_dense(loop_, loop_.tracks[device_side])) {
      refuse_gaps(call_);
    }
    move_pieces();
  }

  [[noreturn]] static void refuse_gaps(const char* call) {
    fail<device_error>(call,
                       ": device views with gaps, repeats or differing strides need a GPU "
                       "kernel, so compile this file with nvcc");
  }

 private:
  index_t bytes() const { return loop_.size() * loop_.tracks[0].size; }

  void move_pieces() {
    const bool dense[2] = {is_dense(loop_, loop_.tracks[0]), is_dense(loop_, loop_.tracks[1])};
    if (!(dense[0] && dense[1]) && bytes() > piece_bytes_) {
      int axis = loop_.rank - 1;
      while (loop_.extent[axis] == 1) --axis;
      return visit_halves(loop_, axis, [&] { move_pieces(); });
    }
    char* ends[2];
    for (int side = 0; side < 2; ++side) {
      const track& t = loop_.tracks[side];
      ends[side] = dense[side] ? t.data + t.start : stage(side);
    }
    if (!dense[1]) copy_staged(1);
    queue_copy(call_, ends[0], ends[1], bytes());
    if (!dense[0] && device_side_ == 0) copy_staged(0);
    wait_for_gpu(call_);
    if (!dense[0] && device_side_ != 0) copy_staged(0);
  }

  char* stage(int side) {
    if (room_[side] < bytes()) {
      const memory_kind kind = side == device_side_ ? memory_kind::device : memory_kind::host;
      stages_[side] = buffer(call_, kind, bytes());
      room_[side] = bytes();
    }
    return stages_[side].data();
  }

  /// Empties the destination's stage, or fills the source's.
  void copy_staged(int side) {
    track pair[2] = {loop_.tracks[0], loop_.tracks[1]};
    track& staged = pair[1 - side];
    staged.data = stages_[side].data();
    staged.start = 0;
    index_t stride = staged.size;
    for (int d = 0; d < loop_.rank; stride *= loop_.extent[d++]) staged.stride[d] = stride;
    loop piece = loop_;
    piece.tracks = pair;
    copiers_[side]({call_, piece, false, false});
  }

  const char* call_;
  loop& loop_;
  loop_copier copiers_[2];
  int device_side_ = 0;
  index_t piece_bytes_ = 0;
  buffer stages_[2];
  index_t room_[2] = {};
};

/// Copies within the GPU's memory with no kernel, which is possible if both sides are dense alike.
inline void copy_without_kernel(const job& j) {
  simplify(j.l);
  const track& to = j.l.tracks[0];
  const track& from = j.l.tracks[1];
  if (!is_dense(j.l, to) || !is_dense(j.l, from)) transfer::refuse_gaps(j.call);
  if (to.address() == from.address()) return;
  const snapshots copies(j.call, j.l, j.any_aliased, {memory_kind::device, queue_copy, nullptr});
  queue_copy(j.call, to.data + to.start, from.data + from.start, j.l.size() * to.size);
  if (j.waits) wait_for_gpu(j.call);
}

}  // namespace strata::inline STRATA_ABI::detail

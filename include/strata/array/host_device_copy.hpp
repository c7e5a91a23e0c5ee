// Copies between the GPU's memory and the host's, in any layout.
//
// The bus is fast only for dense runs of pinned memory. So ordinary memory goes in pieces through a
// ring of pinned buffers, which all cores fill or empty while other pieces cross the bus. If the
// device's side has gaps, a kernel copies each piece to or from a dense buffer there.
#pragma once

#include "../loop/foreach.hpp"
#include "raw_element.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The bytes of a piece. Measured on an H100 against `upload` and `download` of strata-bench.
struct transfer_tuning {
  index_t least = 1 << 20;  // hides the cost of a call to CUDA
  index_t most = 32 << 20;
};

inline constexpr transfer_tuning default_transfer_tuning;

/// A loop_copier for the GPU's memory that needs no kernel. It asks CUDA to copy rectangles of
/// evenly spaced rows, and throws device_error for layouts that those cannot describe.
STRATA_RARE void copy_rectangles(const prepared_loop& p) {
  loop& l = p.l;
  simplify(l);
  const track& to = l.tracks[0];
  const track& from = l.tracks[1];
  if (p.any_aliased || (l.size() > 1 && from.stride[0] < from.size)) {
    fail<device_error>(
        p.call,
        ": a copy between device views that reverses, repeats or overlaps needs a GPU "
        "kernel, so compile this file with nvcc");
  }
  int axis = 0;
  index_t bytes = to.size;
  if (l.rank > 0 && to.stride[0] == bytes && from.stride[0] == bytes) bytes *= l.extent[axis++];
  const index_t widest = largest_pitch(p.call);
  const auto is_pitch = [&](const track& t) {
    return t.stride[axis] >= bytes && t.stride[axis] <= widest;
  };
  const bool stacks = axis < l.rank && is_pitch(to) && is_pitch(from);
  const index_t rows = stacks ? l.extent[axis] : 1;
  for (index_t k = 0, count = l.size() * to.size / (bytes * rows); k != count; ++k) {
    char* first[] = {to.data + to.start, from.data + from.start};
    for (index_t d = axis + int{stacks}, rest = k; rest != 0; rest /= l.extent[d++]) {
      for (int side = 0; side != 2; ++side)
        first[side] += rest % l.extent[d] * l.tracks[side].stride[d];
    }
    if (stacks) {
      queue_rows(p.call, first[0], to.stride[axis], first[1], from.stride[axis], bytes, rows);
    } else {
      queue_copy(p.call, first[0], first[1], bytes);
    }
  }
}

/// One copy across the bus.
class transfer {
 public:
  /// `l` has the destination's track and then the source's, with a copier for the side of each.
  transfer(const char* call, loop& l, loop_copier at_destination, loop_copier at_source)
      : call_(call), loop_(l), copiers_{at_destination, at_source} {}

  /// `device_side` is the number of the track that is in device memory. Returns once ordinary
  /// memory is no longer needed; with pinned memory, at once.
  STRATA_RARE void run(int device_side, bool is_pinned,
                       const transfer_tuning& tuning = default_transfer_tuning) {
    uploads_ = device_side == 0;
    order_axes_by(loop_, loop_.tracks + device_side);
    const loop_copier on_device = copiers_[device_side];
    if (on_device == nullptr) copiers_[device_side] = copy_rectangles;
    if (is_pinned && is_dense(loop_, loop_.tracks[0]) && is_dense(loop_, loop_.tracks[1])) {
      return queue_copy(call_, first_of(0), first_of(1), bytes());
    }
    if (is_pinned && on_device != nullptr) return on_device({call_, loop_});

    refuse_if_restricted(call_, "wait, as this copy must without a GPU kernel");
    if (uploads_) wait_for_gpu(call_);  // earlier work may write the source
    const index_t eighth = index_t{1} << log2_up(bytes() / 8);
    piece_bytes_ = greater<index_t>(lesser(bytes(), clamped(eighth, tuning.least, tuning.most)),
                                    loop_.tracks[0].size);
    move_pieces();
    if (uploads_) return;
    for (int k = 0; k < ring_size; ++k) deliver(next_in_ring());
    wait_for_gpu(call_);
  }

 private:
  static constexpr int ring_size = 3;

  /// A piece of the loop, with one of its tracks replaced by dense memory.
  struct piece {
    void copy(const char* call, loop_copier copier) {
      l.tracks = tracks;
      copier({call, l});
    }

    loop l;
    track tracks[2];
  };

  /// One of the pinned buffers.
  struct ring_entry {
    pinned_buffer pinned;
    piece arriving;  // in a download, the piece that is on its way into this buffer
    bool is_arriving = false;
  };

  index_t bytes() const { return loop_.size() * loop_.tracks[0].size; }
  char* first_of(int side) const { return loop_.tracks[side].data + loop_.tracks[side].start; }
  ring_entry& next_in_ring() { return ring_[turn_++ % ring_size]; }

  piece with_dense(int side, char* memory) const {
    piece p{loop_, {loop_.tracks[0], loop_.tracks[1]}};
    track& t = p.tracks[side];
    t.data = memory;
    t.start = 0;
    index_t stride = t.size;
    for (int d = 0; d < loop_.rank; stride *= loop_.extent[d++]) t.stride[d] = stride;
    return p;
  }

  STRATA_RARE void move_pieces() {
    if (bytes() <= piece_bytes_)
      return uploads_ ? upload(next_in_ring()) : download(next_in_ring());
    int axis = loop_.rank - 1;
    while (loop_.extent[axis] == 1) --axis;
    visit_halves(loop_, axis, [&] { move_pieces(); });
  }

  /// The dense device memory that the current piece is copied from or to.
  char* dense_on_device(int side) {
    if (is_dense(loop_, loop_.tracks[side])) return first_of(side);
    if (device_buffer_.data() == nullptr)
      device_buffer_ = temp_buffer(call_, memory_kind::device, piece_bytes_);
    return device_buffer_.data();
  }

  void upload(ring_entry& through) {
    char* const pinned_data = through.pinned.claim(call_, piece_bytes_);
    with_dense(0, pinned_data).copy(call_, copiers_[1]);
    char* const there = dense_on_device(0);
    queue_copy(call_, there, pinned_data, bytes());
    through.pinned.mark_in_use(call_);
    if (there == device_buffer_.data()) with_dense(1, there).copy(call_, copiers_[0]);
  }

  void download(ring_entry& through) {
    deliver(through);
    char* const pinned_data = through.pinned.claim(call_, piece_bytes_);
    char* const there = dense_on_device(1);
    if (there == device_buffer_.data()) with_dense(0, there).copy(call_, copiers_[1]);
    queue_copy(call_, pinned_data, there, bytes());
    through.pinned.mark_in_use(call_);
    through.arriving = with_dense(1, pinned_data);
    through.is_arriving = true;
  }

  /// Waits for the piece that is arriving in a buffer, and copies it to its place on the host.
  void deliver(ring_entry& from) {
    if (!from.is_arriving) return;
    from.pinned.claim(call_, piece_bytes_);
    from.arriving.copy(call_, copiers_[0]);
    from.is_arriving = false;
  }

  const char* call_;
  loop& loop_;
  loop_copier copiers_[2];
  bool uploads_ = false;
  index_t piece_bytes_ = 0;
  ring_entry ring_[ring_size];
  index_t turn_ = 0;
  temp_buffer device_buffer_;
};

/// Copies within the GPU's memory, in a file that nvcc does not compile. `on_host` is null unless
/// the host can reach both sides.
inline void copy_without_kernel(const prepared_loop& p, loop_copier on_host) {
  simplify(p.l);
  const track& to = p.l.tracks[0];
  const track& from = p.l.tracks[1];
  if (!is_dense(p.l, to) || !is_dense(p.l, from)) {
    if (on_host == nullptr) return copy_rectangles(p);
    wait_for_gpu(p.call);
    return on_host(p);
  }
  if (to.address() == from.address()) return;
  const alias_copies copies(p, memory_kind::device, copy_rectangles);
  queue_copy(p.call, to.data + to.start, from.data + from.start, p.l.size() * to.size);
}

}  // namespace strata::inline STRATA_ABI::detail

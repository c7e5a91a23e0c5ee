// Copies the inputs of a loop that its outputs might overwrite.
#pragma once

#include "../plan/loop.hpp"
#include "../runtime/memory/temp_buffer.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Moves an element of any size, so that the rare sparse snapshot adds no code for each type.
struct element_copy {
  char* to;
  const char* from;
  int size;

  STRATA_HD void operator()(index_t to_offset, index_t from_offset) const {
    STRATA_BUILTIN(memcpy)(to + to_offset, from + from_offset, size);
  }
};

inline auto body_of(const element_copy& mover) {
  return make_body(mover, slot<0, 0, counter>{}, slot<1, 1, counter>{});
}

/// How one side takes snapshots.
struct copier {
  memory_kind kind;
  void (*copy_bytes)(const char* call, char* to, const char* from, index_t bytes);
  void (*copy_elements)(const char* call, const element_copy&, loop&);
};

/// Points a loop's aliased tracks at copies, which it owns.
class alias_copies {
 public:
  alias_copies(const char* call, const loop& l, bool any_aliased, const copier& method) {
    if (any_aliased) take(call, l, method);
  }

 private:
  /// Copying the gaps as well is faster, unless there are many. Windows and parts have strides
  /// of their own, which must stay right.
  STRATA_RARE static bool copies_span(const loop& l, const track& t) {
    return t.whole != nullptr || span_of(l, t).length() / 4 <= distinct_bytes(positions_of(l, t));
  }

  STRATA_RARE static index_t room_for(const loop& l, const track& t) {
    return round_up(
        copies_span(l, t) ? span_of(memory_of(l, t)).length() : distinct_bytes(positions_of(l, t)),
        host_alignment);
  }

  STRATA_RARE void take(const char* call, const loop& l, const copier& method) {
    index_t bytes = 0;
    for (const track& t : l) bytes += t.aliased ? room_for(l, t) : 0;
    memory_ = temp_buffer(call, method.kind, bytes);
    char* next = memory_.data();
    for (track& t : l) {
      if (!t.aliased) continue;
      const index_t room = room_for(l, t);
      if (copies_span(l, t)) {
        const region all = memory_of(l, t);
        const index_t lowest = all.address - t.address() + span_of(all).low;
        method.copy_bytes(call, next, t.data + t.start + lowest, span_of(all).length());
        t.start = -lowest;
      } else {
        pack_into(call, next, l, t, method);
      }
      t.data = next;
      next += room;
    }
  }

  STRATA_RARE static void pack_into(const char* call, char* to, const loop& l, track& t,
                                    const copier& method) {
    track offsets[2] = {count_from(0), count_from(0)};
    loop distinct{l.rank, {}, offsets, 2};
    index_t packed = t.size;
    for (int d = 0; d < l.rank; ++d) {
      distinct.extent[d] = t.stride[d] == 0 ? 1 : l.extent[d];
      offsets[1].stride[d] = t.stride[d];
      offsets[0].stride[d] = t.stride[d] = t.stride[d] == 0 ? 0 : packed;
      packed *= distinct.extent[d];
    }
    merge_axes(distinct);
    method.copy_elements(call, {to, t.data + t.start, t.size}, distinct);
    t.start = 0;
  }

  temp_buffer memory_;
};

}  // namespace strata::inline STRATA_ABI::detail

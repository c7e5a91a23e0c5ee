// Copies the inputs of a loop that its outputs might overwrite, so that the loop gives the same
// result as if it read everything before it wrote anything.
#pragma once

#include "../cpu/backend.hpp"
#include "prepared_loop.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Whether a track has no gaps, and follows the order of the loop's axes.
inline bool is_dense(const loop& l, const track& t) {
  index_t expected = t.size;
  for (int d = 0; d < l.rank; expected *= l.extent[d++]) {
    if (l.extent[d] > 1 && t.stride[d] != expected) return false;
  }
  return true;
}

/// Copies one element whose size is known only at run time. Copies of aliased inputs with gaps are
/// rare, so one slow kernel for all types is better than a fast one for each.
struct copy_bytes {
  STRATA_HD void operator()(index_t to_offset, index_t from_offset, char* to, const char* from,
                            int size) const {
    STRATA_BUILTIN(memcpy)(to + to_offset, from + from_offset, size);
  }
};

/// A loop_copier for elements of any size.
template <class Backend>
STRATA_RARE void copy_any_elements(const prepared_loop& p) {
  char* const to = p.l.tracks[0].data + p.l.tracks[0].start;
  const char* const from = p.l.tracks[1].data + p.l.tracks[1].start;
  const int size = p.l.tracks[0].size;
  if (is_dense(p.l, p.l.tracks[0]) && is_dense(p.l, p.l.tracks[1]))
    return Backend::copy_memory(p.call, to, from, p.l.size() * size);
  for (track& t : p.l) {
    t.start = t.size = 0;
    t.data = nullptr;
    t.mode = access::count;
  }
  merge_axes(p.l);
  const auto b =
      make_body(copy_bytes{}, slot<0, 0, counter>{}, slot<1, 1, counter>{},
                slot<2, 2, scalar<char*>>{{{}, to}}, slot<3, 2, scalar<const char*>>{{{}, from}},
                slot<4, 2, scalar<int>>{{{}, size}});
  Backend{}.run(p.call, b, p.l);
}

/// The copier for a back end's aliased inputs. All CPU back ends share one.
template <class Backend>
inline constexpr loop_copier alias_copier =
    copy_any_elements<std::conditional_t<Backend::on_gpu, Backend, cpu_backend<true>>>;

/// Points a loop's aliased tracks at copies, which last as long as this object.
class alias_copies {
 public:
  alias_copies(const prepared_loop& p, memory_kind where, loop_copier copier) {
    if (p.any_aliased) copy_all(p.call, p.l, where, copier);
  }

 private:
  /// Whether to copy all the memory from a track's first byte to its last. That is faster than
  /// picking out the elements, unless most of it is gaps. Windows and subarrays always need it,
  /// because they have strides of their own.
  STRATA_RARE static bool copies_gaps(const loop& l, const track& t) {
    return t.whole != nullptr || span_of(l, t).length() / 4 <= distinct_bytes(positions_of(l, t));
  }

  STRATA_RARE static index_t bytes_for(const loop& l, const track& t) {
    return round_up(
        copies_gaps(l, t) ? span_of(memory_of(l, t)).length() : distinct_bytes(positions_of(l, t)),
        host_alignment);
  }

  STRATA_RARE void copy_all(const char* call, const loop& l, memory_kind where,
                            loop_copier copier) {
    index_t total = 0;
    for (const track& t : l) total += t.aliased ? bytes_for(l, t) : 0;
    memory_ = temp_buffer(call, where, total);
    char* next = memory_.data();
    for (track& t : l) {
      if (!t.aliased) continue;
      const index_t bytes = bytes_for(l, t);
      track pair[2] = {{next, 0, {1}, 1, access::discard, false, 0},
                       {t.data, t.start, {1}, 1, access::read, false, 0}};
      loop copy{1, {}, pair, 2};
      copies_gaps(l, t) ? plan_with_gaps(l, t, copy) : plan_dense(l, t, copy);
      copier({call, copy});
      t.data = next;
      next += bytes;
    }
  }

  // Both of these complete the loop that copies `t`, and adapt `t` to the layout of the copy.

  STRATA_RARE static void plan_with_gaps(const loop& l, track& t, loop& copy) {
    const region all = memory_of(l, t);
    const index_t lowest = all.address - t.address() + span_of(all).low;
    copy.extent[0] = span_of(all).length();
    copy.tracks[1].start += lowest;
    t.start = -lowest;
  }

  STRATA_RARE static void plan_dense(const loop& l, track& t, loop& copy) {
    copy.rank = l.rank;
    index_t stride = copy.tracks[0].size = copy.tracks[1].size = t.size;
    for (int d = 0; d < l.rank; stride *= copy.extent[d++]) {
      copy.extent[d] = t.stride[d] == 0 ? 1 : l.extent[d];
      copy.tracks[1].stride[d] = t.stride[d];
      copy.tracks[0].stride[d] = t.stride[d] = t.stride[d] == 0 ? 0 : stride;
    }
    t.start = 0;
  }

  temp_buffer memory_;
};

}  // namespace strata::inline STRATA_ABI::detail

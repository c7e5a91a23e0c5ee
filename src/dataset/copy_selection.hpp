// Copies one tiered array to another on the host, where their element type is known only at run
// time.
#pragma once

#include "../cache/open_create.hpp"
#include "../tiling/chunk_mapping.hpp"
#include "joined_store.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A loop_copier for the host.
inline void copy_tracks(const prepared_loop& p) {
  index_list count{};
  std::array<index_list, 2> strides{};
  for (int k = 0; k < p.l.rank; ++k) {
    count[k] = p.l.extent[p.l.rank - 1 - k];
    for (const int t : {0, 1}) strides[t][k] = p.l.tracks[t].stride[p.l.rank - 1 - k];
  }
  const track& to = p.l.tracks[0];
  const track& from = p.l.tracks[1];
  copy_strided(p.l.rank, to.size, count, to.data + to.start, strides[0], from.data + from.start,
               strides[1]);
}

inline void copy_selection(const char* call, const selection& to, const selection& from) {
  if (product(to.extent, to.rank) == 0) return;
  tiered_loop l{call, to.rank, to.extent, {}, false, false, 0, 0, {}};
  l.uses = {{&to, tier::host, access::discard, 1, copy_tracks},
            {&from, tier::host, access::read, 2, copy_tracks}};
  l.run = [&](const loop_tile& t) {
    copy_untyped(call, copy_tracks, to.rank, array_of(to).shape.size, t.operands[0], t.operands[1]);
    return true;
  };
  run_tiles(l);
}

}  // namespace strata::inline STRATA_ABI::detail

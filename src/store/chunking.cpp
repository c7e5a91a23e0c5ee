// The three ways to choose the shape of a chunk: contiguous, balanced, or as the user gave it.
#include "chunking.hpp"

#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

constexpr index_t shortest_run = 512;  // bytes; loops over shorter rows lose speed
constexpr index_t smallest_chunk =
    4096;  // bytes; the limit on a row of chunks cuts none below this

/// The extent of each piece when `whole` is cut evenly. Long pieces are rounded up to 64 elements.
index_t even_piece(index_t whole, index_t pieces) {
  const index_t piece = pieces_of(greater<index_t>(whole, 1), pieces);
  return piece > 1024 && pieces > 1 ? round_up(piece, 64) : piece;
}

void set_given_extents(const char* call, const char* what, chunk_grid& g,
                       const std::vector<index_t>& chunks) {
  const tuple_text given{chunks.data(), static_cast<int>(chunks.size())};
  if (given.count != g.rank || std::ranges::any_of(chunks, [](index_t n) { return n < 1; })) {
    fail<shape_error>(call, ": ", what, " ", given,
                      " must have an extent of at least 1 for each axis", " of shape ",
                      tuple_text{g.extent.data(), g.rank});
  }
  index_t bytes = g.size;
  for (int k = 0; k < g.rank; ++k) {
    g.chunk[k] = chunks[k];
    if (__builtin_mul_overflow(bytes, chunks[k], &bytes) || bytes > largest_chunk)
      fail<shape_error>(call, ": ", what, " ", given, " exceed the limit of ", largest_chunk,
                        " bytes");
  }
}

}  // namespace

void choose_contiguous_chunks(chunk_grid& g, index_t most_chunk_bytes) {
  index_t room = greater<index_t>(most_chunk_bytes / g.size, 1);
  for (int k = g.rank - 1; k >= 0; --k) {
    const index_t whole = greater<index_t>(g.extent[k], 1);
    g.chunk[k] = lesser(room, even_piece(whole, pieces_of(whole, room)));
    room = g.chunk[k] == whole ? room / whole : 1;
  }
}

void choose_balanced_chunks(chunk_grid& g, index_t most_chunk_bytes, index_t most_bytes_in_row) {
  index_list pieces;
  pieces.fill(1);
  for (int k = 0; k < g.rank; ++k) g.chunk[k] = greater<index_t>(g.extent[k], 1);
  // Each round cuts the axis with the fewest pieces once more. The last axis is spared if its rows
  // are short. If only the row of chunks is too large, cutting that row's own axis would not help.
  for (;;) {
    const bool is_large = g.chunk_bytes() > most_chunk_bytes;
    int most_cut = 0;
    for (int k = 0; k < g.rank; ++k) most_cut = pieces[k] > pieces[most_cut] ? k : most_cut;
    if (!is_large && (g.chunk_bytes() <= most_bytes_in_row / pieces[most_cut] ||
                      g.chunk_bytes() <= smallest_chunk))
      return;
    int cut = -1;
    for (int k = 0; k < g.rank; ++k) {
      const bool is_short = k == g.rank - 1 && g.chunk[k] * g.size <= shortest_run;
      if (g.chunk[k] == 1 || (is_short && (cut >= 0 || !is_large)) || (k == most_cut && !is_large))
        continue;
      if (cut < 0 || pieces[k] < pieces[cut]) cut = k;
    }
    if (cut < 0) return;
    // With one long axis there is nothing to balance.
    if (g.chunk_bytes() == g.chunk[cut] * g.size && is_large) {
      g.chunk[cut] = greater<index_t>(most_chunk_bytes / g.size, 1);
      return;
    }
    pieces[cut] += 1 + pieces[cut] / 16;
    g.chunk[cut] = even_piece(g.extent[cut], pieces[cut]);
  }
}

void set_given_chunks(const char* call, chunk_grid& g, const std::vector<index_t>& chunks) {
  set_given_extents(call, "chunks", g, chunks);
}

void fit_chunks_to_shards(const char* call, chunk_grid& g, const std::vector<index_t>& shards,
                          bool has_given_chunks) {
  if (shards.empty()) return;
  chunk_grid whole = g;
  set_given_extents(call, "shards", whole, shards);
  for (int k = 0; k < g.rank && !has_given_chunks; ++k) {
    g.chunk[k] = lesser(g.chunk[k], shards[k]);
    index_t pieces = pieces_of(shards[k], g.chunk[k]);
    while (pieces > 1 && shards[k] % pieces != 0) --pieces;
    g.chunk[k] = shards[k] / pieces;
  }
  for (int k = 0; k < g.rank; ++k) {
    if (shards[k] % g.chunk[k] == 0) continue;
    fail<shape_error>(call, ": shards ", tuple_text{shards.data(), g.rank},
                      " must be a whole number of chunks ", tuple_text{g.chunk.data(), g.rank},
                      " along each axis");
  }
}

}  // namespace strata::inline STRATA_ABI::detail

// Estimates whether rechunking an operand pays, and chooses the temporary's chunks.
#include "rechunk.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

// The unit of cost is the time to read one byte from the page cache. Planning a piece and getting
// it from a worker takes about 10 microseconds, and a system call takes less than one.
constexpr double cost_of_piece = 32 << 10;
constexpr double cost_of_run = 2 << 10;
constexpr double cost_of_pass = 4;  // for each byte, which is copied, written and read

/// A pass cuts what it holds into at least this many pieces, however small that makes them.
constexpr index_t least_fan_out = 64;
constexpr index_t most_chunks_held = 1 << 14;
constexpr index_t most_bytes_held = 256 << 20;
constexpr index_t largest_new_chunk = 16 << 20;
constexpr int most_passes = 8;

/// Whether the loop comes back to an operand's chunks often, and after memory has dropped them.
bool returns_too_late(const tiling& tiles, const mapped_operand& o) {
  if (!o.allows_partial || tiles.visits(o) < 3) return false;
  const index_t live = tiles.chunks_between_visits(o);
  return std::ranges::none_of(every_tier, [&](tier t) {
    return t >= o.use.where && live <= o.array.cache.pools[t].read_budget() / 2 / o.array.bytes;
  });
}

/// Half of the free disk in a cache's directory, or 0 if nothing can be written there.
index_t room_on_disk(const cache_state& cache) {
  std::error_code problem;
  const std::filesystem::space_info disk = std::filesystem::space(cache.directory, problem);
  if (problem || ::access(cache.directory.c_str(), W_OK | X_OK) != 0) return 0;
  return static_cast<index_t>(disk.available / 2);
}

/// The extents of an operand, of its chunks and of its tiles, along the axes of its array. They
/// count only the elements that the operand's slice selects.
struct selected_shape {
  selected_shape(const tiling& tiles, const mapped_operand& o) : stored(o.array.shape) {
    for (index_list* each : {&whole, &chunk, &tile, &step}) each->fill(1);
    const index_list region = o.region(tiles.tile_extent());
    for (int k = 0; k < o.of.rank; ++k) {
      if (o.of.step[k] == 0) continue;
      const index_t axis = o.of.base[k];
      step[axis] = magnitude(o.of.step[k]);
      whole[axis] = o.of.extent[k];
      chunk[axis] = lesser(whole[axis], pieces_of(stored.chunk[axis], step[axis]));
      tile[axis] = lesser(whole[axis], region[k]);
      if (chunk[axis] < whole[axis])
        missing[axis] = chunk[axis] - o.within_chunk(k, o.of.origin[axis], o.of.step[k]);
    }
  }

  /// The separate runs in the store of what a tile needs from one chunk.
  index_t runs_in_piece() const {
    index_t runs = 1;
    bool is_cut = false;
    for (int axis = stored.rank - 1; axis >= 0; --axis) {
      const index_t span = (lesser(tile[axis], chunk[axis]) - 1) * step[axis] + 1;
      if (is_cut) runs *= span;
      is_cut = is_cut || span < stored.chunk[axis];
    }
    return runs;
  }

  /// Chunk extents between the operand's chunks and the tiles. Where tiles are shorter than chunks,
  /// the chunks are cut. Where tiles are longer, chunks are joined, up to `most_held` bytes.
  index_list new_chunks(index_t most_held, index_t largest) const {
    index_list result = chunk;
    bool has_slack = false;
    for (int axis = 0; axis < stored.rank; ++axis) {
      if (tile[axis] >= chunk[axis]) continue;
      // Half a tile wastes less where the next tiles turn out not to line up with the chunks.
      const bool halves = tile[axis] > 1 && !std::exchange(has_slack, true);
      result[axis] = halves ? tile[axis] / 2 : tile[axis];
    }
    index_t joined = 1;
    for (int axis = stored.rank - 1; axis >= 0; --axis) {
      const index_t wanted = tile[axis] == whole[axis]
                                 ? pieces_of(whole[axis] + missing[axis], chunk[axis])
                                 : tile[axis] / chunk[axis] / 2;
      const index_t count =
          std::min({wanted, most_held / stored.bytes_in(chunk) / joined, most_chunks_held / joined,
                    largest / stored.bytes_in(result)});
      if (count < 2 || tile[axis] < chunk[axis]) continue;
      result[axis] *= count;
      joined *= count;
    }
    const index_t least = std::min({static_cast<index_t>(cost_of_piece), largest / 2,
                                    stored.bytes_in(chunk) * joined / least_fan_out});
    for (int axis = stored.rank - 1; axis >= 0; --axis) {
      while (result[axis] < chunk[axis] && stored.bytes_in(result) < least)
        result[axis] = lesser(2 * result[axis], chunk[axis]);
    }
    return result;
  }

  /// How many tiles want a piece of a chunk with those extents.
  index_t visits(const index_list& extents) const {
    index_t count = 1;
    for (int axis = 0; axis < stored.rank; ++axis) count *= pieces_of(extents[axis], tile[axis]);
    return count;
  }

  const chunk_grid& stored;
  index_list whole{}, chunk{}, tile{}, step{};
  index_list missing{};  // the elements of the first chunk that lie before the slice
};

/// The bytes that a chunk of the temporary may have, so that the loop still fits its budgets.
index_t largest_chunk_for(const tier_demand& a, const mapped_operand& o) {
  index_t largest = lesser((a.available - a.need()) / 4, largest_new_chunk);
  if (o.use.where == tier::device) {
    const auto& pools = a.cache->pools;
    largest = lesser(largest, greater(pools[tier::pinned].read_budget() / 8,
                                      pools[tier::host].read_budget() / 8));
  }
  return greater(largest, o.array.bytes);
}

bool pays(const mapped_operand& o, const selected_shape& shape, const index_list& new_chunks) {
  const index_t visits = shape.visits(shape.chunk);
  if (2 * shape.visits(new_chunks) > visits) return false;
  const auto bytes = static_cast<double>(shape.stored.bytes_in(shape.chunk));
  const double pieces = bytes / static_cast<double>(shape.stored.bytes_in(new_chunks));
  // A store that takes only whole chunks would decode and encode one for each visit.
  const double for_visit = o.is_written() && !o.array.on_disk->allows_partial_chunks
                               ? 2 * cost_of_pass * static_cast<double>(o.array.bytes)
                               : cost_of_run * static_cast<double>(shape.runs_in_piece());
  // Each new chunk is written once, and then read for each visit or for a further pass.
  const auto moves = static_cast<double>(1 + lesser<index_t>(shape.visits(new_chunks), 3));
  const double rechunked = (1 + moves * pieces) * cost_of_piece + cost_of_pass * bytes;
  return static_cast<double>(visits) * (cost_of_piece + for_visit) > 1.5 * rechunked;
}

/// The temporary keeps the array's order of axes, and its chunks start where the array's do.
rechunking with_temporary(std::size_t number, const mapped_operand& o, const selected_shape& shape,
                          const index_list& new_chunks) {
  chunk_grid g = shape.stored;
  g.chunk = new_chunks;
  selection stand_in = o.of;
  for (int axis = 0; axis < g.rank; ++axis) {
    stand_in.origin[axis] = new_chunks[axis] > shape.chunk[axis] ? shape.missing[axis] : 0;
    g.extent[axis] = stand_in.origin[axis] + shape.whole[axis];
    g.chunk[axis] = lesser(g.chunk[axis], g.extent[axis]);
  }
  stand_in.array = handle(new chunked_array(
      o.array.cache_handle, spill_store(o.array.cache.spilled_blocks, o.array.on_disk->type, g)));
  for (index_t& step : stand_in.step) step = step != 0 ? 1 : 0;
  rechunking result{number, o.mode, o.of, stand_in, stand_in};
  for (int k = 0; k < o.of.rank; ++k) {
    if (o.of.step[k] == 0) result.original.extent[k] = result.temporary.extent[k] = 1;
  }
  return result;
}

}  // namespace

tiered_loop rechunking::copy_loop(const tiered_loop& served, bool goes_back) const {
  const array_use& given = served.uses[operand];
  const bool on_gpu = served.on_gpu && given.where != tier::host;
  tiered_loop copy{served.call, original.rank, original.extent, {}, on_gpu, false, 0, 0, {}};
  copy.uses = {{&original, given.where, access::read, given.operand, given.copier},
               {&temporary, given.where, access::read, given.operand, given.copier}};
  copy.uses[goes_back ? 0 : 1].mode = access::discard;
  copy.run = [this, &given, call = served.call, goes_back](const loop_tile& t) {
    copy_untyped(call, given.copier, original.rank, array_of(original).shape.size,
                 t.operands[goes_back ? 0 : 1], t.operands[goes_back ? 1 : 0]);
    return true;
  };
  return copy;
}

std::optional<rechunking> plan_rechunking(const tiered_loop& l, const tiling& tiles,
                                          const std::vector<mapped_operand>& operands) {
  // An ordered loop may stop long before a pass would pay. One that does not fit is refused first.
  const auto fits = [](const tier_demand& a) { return a.need() <= a.available; };
  if (l.ordered || !std::ranges::all_of(tiles.demands, fits)) return std::nullopt;
  for (const mapped_operand& o : operands) {
    if (o.is_result() || o.rechunkings >= most_passes || !returns_too_late(tiles, o)) continue;
    const tier_demand& a = tiles.demands[tiles.demand_of(&o)];
    if (tiles.orders_sums_by(o) || a.available / 4 < o.array.bytes) continue;
    const selected_shape shape(tiles, o);
    // A pass holds its elements twice, in half of what its chunks leave.
    const index_t largest = largest_chunk_for(a, o);
    const index_list new_chunks =
        shape.new_chunks(lesser((a.available - largest) / 4, most_bytes_held), largest);
    if (pays(o, shape, new_chunks) &&
        shape.stored.bytes_in(shape.whole) <= room_on_disk(o.array.cache))
      return with_temporary(&o - operands.data(), o, shape, new_chunks);
  }
  return std::nullopt;
}

void plan_decoding(const tiling& tiles, mapped_operand& o) {
  if (o.is_written() || o.array.on_disk->allows_partial_chunks || !returns_too_late(tiles, o))
    return;
  const index_t live = tiles.chunks_between_visits(o);
  const index_t room = room_on_disk(o.array.cache) / o.array.bytes;
  if (live <= room) o.decoded = std::make_unique<decoded_spill>(o.array, lesser(2 * live, room));
}

}  // namespace strata::inline STRATA_ABI::detail

// Chooses a loop's cells and tiles to fit the budgets, and lists its steps in order.
#include "tiling.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// A cell grows only while its list of pieces and its buffers stay below these.
constexpr index_t most_pieces = 1 << 16;
constexpr index_t most_grown_bytes = index_t{1} << 30;

/// One loop of a nest: over the cells of an axis, or over the tiles of a cell.
struct level {
  int axis;
  bool over_cells;
};

}  // namespace

tiling::tiling(const tiered_loop& l, std::vector<mapped_operand>& operands)
    : loop_(l), operands_(operands) {
  std::set<std::pair<cache_state*, tier>> used;
  for (const mapped_operand& o : operands) used.insert({&o.array.cache, o.use.where});
  if (l.accumulator_size > 0 || l.scratch_bytes)
    used.insert({&operands[0].array.cache, l.on_gpu ? tier::device : tier::host});
  for (const auto& [cache, t] : used) {
    const held_lock lock = cache->workers.hold();
    index_t transfer_bytes = 0;
    index_t chunks = 0;
    for (const mapped_operand& o : operands) {
      if (&o.array.cache == cache && o.use.where == t) chunks += o.array.bytes;
      if (&o.array.cache == cache && o.use.where == tier::device && t != tier::device)
        transfer_bytes = greater(transfer_bytes, o.array.bytes);
    }
    // A default budget that many caches share is raised to what these chunks need.
    cache->pools[t].raise_budget(cache->reserve(t) + cache->pools[t].leased + transfer_bytes +
                                 2 * chunks);
    demands.push_back(
        {cache, t, cache->capacity(t) - cache->pools[t].leased - transfer_bytes, transfer_bytes});
  }

  index_list multiples;
  multiples.fill(1);
  for (int axis = 0; axis < l.rank && l.accumulator_size == 0 && !l.ordered; ++axis) {
    const mapped_operand* const own = guide(axis);
    for (const mapped_operand& o : operands) {
      if (own == nullptr) continue;
      const index_t rounding = own->is_preferred_guide ? own->period(axis) - 1 : 0;
      multiples[axis] = greater(multiples[axis], (o.period(axis) + rounding) / own->period(axis));
      // A loop with scratch computes its margins too, so they should be a small share of a tile.
      if (const int k = o.own_axis(axis); l.scratch_bytes && k >= 0) {
        const index_t wanted = lesser(16 * (o.use.before[k] + o.use.after[k]), l.extent[axis]);
        multiples[axis] = greater(multiples[axis], pieces_of(wanted, own->period(axis)));
      }
    }
  }
  for (;;) {
    const bool is_fine =
        cut(multiples) <= most_pieces && fits(2) &&
        std::ranges::max(demands, {}, &tier_demand::buffers).buffers <= most_grown_bytes;
    index_t& largest = *std::ranges::max_element(multiples);
    if (largest == 1 || (is_fine && (l.scratch_bytes || !is_needlessly_large()))) break;
    largest /= 2;
  }
  longest_cell_ = longest_;
  while (!fits(3) && !is_finest() && shrink()) continue;
  if (l.ordered) keep_c_order();
  fits(3);
  for (mapped_operand& o : operands) {
    const chunk_grid& g = o.array.shape;
    o.allows_partial = o.is_gathered && g.bytes_in(g.extent) > demands[demand_of(&o)].available / 2;
    // Chunks made for these tiles are read whole, since their pieces have short runs on disk.
    if (o.rechunkings > 0 && !o.use.is_window && visits(o) < 3) o.allows_partial = false;
  }
}

bool tiling::orders_sums_by(const mapped_operand& o) const {
  if (loop_.accumulator_size == 0 || longest_ != longest_cell_) return false;
  for (int axis = 0; axis < loop_.rank; ++axis) {
    if (guide(axis) == &o) return true;
  }
  return false;
}

index_t tiling::visits(const mapped_operand& o) const {
  index_t tiles = 1;
  for (int axis = 0; axis < loop_.rank; ++axis)
    tiles *= greater<index_t>(pieces_of(o.period(axis), longest_[axis]), 1);
  return tiles;
}

index_t tiling::chunks_between_visits(const mapped_operand& o) const {
  // If a chunk is longer than a tile on one axis, the loop crosses all later axes between visits.
  index_list chunks = o.pieces;
  bool outlasts = false;
  for (int axis = 0; axis < loop_.rank; ++axis) {
    const int k = o.own_axis(axis);
    if (k < 0) continue;
    if (outlasts) chunks[k] = greater(chunks[k], o.chunks_along(k));
    const index_t step = loop_.ordered ? longest_[axis] : longest_cell_[axis];
    outlasts = outlasts || step < o.period(axis);
  }
  return product(chunks, o.of.rank);
}

std::size_t tiling::demand_of(const mapped_operand* o) const {
  const cache_state* const cache = &(o != nullptr ? *o : operands_[0]).array.cache;
  const tier t = o != nullptr ? o->use.where : loop_.on_gpu ? tier::device : tier::host;
  return std::ranges::find_if(
             demands, [&](const tier_demand& a) { return a.cache == cache && a.where == t; }) -
         demands.begin();
}

/// Prefers a written operand, so that its chunks are written whole and once.
const mapped_operand* tiling::guide(int axis) const {
  if (is_uncut(axis)) return nullptr;
  const mapped_operand* best = nullptr;
  const auto merit = [&](const mapped_operand& o) {
    if (o.is_preferred_guide) return max_index;
    return o.is_written() && !o.is_result() ? o.period(axis) : 0;
  };
  for (const mapped_operand& o : operands_) {
    if (o.period(axis) > 0 && (best == nullptr || merit(o) > merit(*best))) best = &o;
  }
  return best;
}

index_t tiling::cut(const index_list& multiples) {
  for (int axis = 0; axis < loop_.rank; ++axis) {
    const mapped_operand* const own = guide(axis);
    const index_t extent = loop_.extent[axis];
    cuts_[axis] = {0};
    longest_[axis] = 0;
    for (index_t at = own != nullptr ? 0 : extent; cuts_[axis].back() < extent;
         cuts_[axis].push_back(at)) {
      for (index_t k = 0; k < multiples[axis] && at < extent; ++k)
        at += lesser(extent - at, own->to_border(axis, at));
      longest_[axis] = greater(longest_[axis], at - cuts_[axis].back());
    }
  }
  index_t most = 0;
  for (mapped_operand& o : operands_) {
    index_list& runs = o.pieces;
    loop_tile t{};
    t.shape.fill(1);
    for (int k = 0; k < o.of.rank; ++k) runs[k] = std::ssize(o.runs(k, t));
    for (int axis = 0; axis < loop_.rank; ++axis) {
      const int k = o.own_axis(axis);
      for (std::size_t cell = 1; k >= 0 && cell < cuts_[axis].size(); ++cell) {
        t.offset[axis] = cuts_[axis][cell - 1];
        t.shape[axis] = cuts_[axis][cell] - t.offset[axis];
        runs[k] = greater(runs[k], std::ssize(o.runs(k, t)));
      }
    }
    // The order of a reduction follows the strides, so a rechunked operand stays gathered.
    o.is_gathered =
        product(runs, o.of.rank) != 1 || (o.rechunkings > 0 && loop_.accumulator_size > 0);
    for (int k = 0; k < o.of.rank; ++k) o.is_gathered = o.is_gathered || o.repeat_length(k) != 0;
    most = greater(most, product(runs, o.of.rank));
  }
  return most;
}

index_t tiling::gather_buffer_bytes(const mapped_operand& o) const {
  return o.is_gathered ? product(o.region(longest_), o.of.rank) * o.array.shape.size : 0;
}

index_t tiling::row_bytes() const {
  index_t bytes = loop_.accumulator_size;
  for (int axis = 0; axis < loop_.rank; ++axis) bytes *= is_reduced(axis) ? 1 : longest_[axis];
  return bytes;
}

index_t tiling::rows() const {
  if (loop_.accumulator_size == 0) return 0;
  if (loop_.accumulates_in_place) return 1;
  index_t tiles = 1;
  for (int axis = 0; axis < loop_.rank; ++axis) {
    if (!is_reduced(axis)) continue;
    const index_t cells = std::ssize(cuts_[axis]) - 1;
    tiles *= lesser(loop_.extent[axis], cells + loop_.extent[axis] / longest_[axis]);
  }
  return lesser(tiles, greater<index_t>(small_accumulators / row_bytes(), 2));
}

bool tiling::fits(int quarters) {
  std::vector<index_t> direct(demands.size());
  for (tier_demand& a : demands) a.buffers = a.chunks = 0;
  for (const mapped_operand& o : operands_) {
    tier_demand& a = demands[demand_of(&o)];
    a.buffers += gather_buffer_bytes(o);
    if (!o.is_gathered && !o.is_result()) direct[demand_of(&o)] += o.array.bytes;
    a.chunks = std::max({a.chunks, o.array.bytes, direct[demand_of(&o)]});
  }
  if (accumulator_bytes() > small_accumulators)
    demands[demand_of(nullptr)].buffers += accumulator_bytes();
  if (loop_.scratch_bytes) demands[demand_of(nullptr)].buffers += scratch_bytes();
  return std::ranges::all_of(demands, [&](const tier_demand& a) {
    return a.buffers == 0 || a.buffers <= (a.available - a.chunks) / 4 * quarters;
  });
}

/// Large cells save reads. But if all operands fit in host memory, large cells only cost fresh
/// buffers. A cell then need only be so large that copying a piece takes longer than planning it.
bool tiling::is_needlessly_large() const {
  constexpr index_t large_piece = 8 << 10;
  std::vector<index_t> bytes(demands.size());
  for (const mapped_operand& o : operands_) {
    const std::size_t k = demand_of(&o);
    const index_t whole = o.array.shape.bytes_in(o.array.shape.extent);
    if (o.use.where != tier::host || whole > demands[k].available / 2 - bytes[k]) return false;
    if (o.is_gathered && gather_buffer_bytes(o) / product(o.pieces, o.of.rank) < large_piece)
      return false;
    bytes[k] += whole;
  }
  return true;
}

/// Whether smaller tiles would move each chunk so often that the loop would seem to hang.
bool tiling::is_finest() const {
  return accumulator_bytes() <= small_accumulators &&
         std::ranges::all_of(demands, [](const tier_demand& a) {
           return a.buffers <= greater(a.chunks / 8, (a.available - a.chunks) / 4 * 3);
         });
}

/// Shortens the tiles along the outermost axis that saves memory, which keeps rows long. With
/// windows it takes the longest axis, which keeps margins small. Returns false if no axis helps.
bool tiling::shrink() {
  const bool has_windows = std::ranges::any_of(loop_.uses, &array_use::is_window);
  int best = -1;
  for (int axis = 0; axis < loop_.rank; ++axis) {
    const auto gathers = [&](const mapped_operand& o) { return o.is_gathered && o.moves_on(axis); };
    const bool helps = std::ranges::any_of(operands_, gathers) || loop_.scratch_bytes ||
                       (!is_reduced(axis) && accumulator_bytes() > small_accumulators);
    if (helps && longest_[axis] > 1 && !is_uncut(axis) &&
        (best < 0 || (has_windows && longest_[axis] > longest_[best])))
      best = axis;
  }
  if (best >= 0) longest_[best] -= greater<index_t>(longest_[best] / 8, 1);
  return best >= 0;
}

void tiling::keep_c_order() {
  bool is_cut_further_in = false;
  for (int axis = loop_.rank - 1; axis >= 0; --axis) {
    if (is_cut_further_in) longest_[axis] = 1;
    is_cut_further_in = is_cut_further_in || longest_[axis] < loop_.extent[axis];
  }
}

untyped_view tiling::accumulators(const tiling_step& s, char* data) const {
  const index_t row = s.combines || loop_.accumulates_in_place ? 0 : s.row;
  untyped_view p{data + row * row_bytes(), s.shape, {}};
  index_t stride = 1;
  for (int axis = loop_.rank - 1; axis >= 0; --axis) {
    if (!is_reduced(axis)) {
      p.stride[axis] = std::exchange(stride, stride * s.shape[axis]);
    } else if (s.combines) {
      p.stride[axis] = row_bytes() / loop_.accumulator_size;
    }
  }
  return p;
}

bool tiling::for_each_step(const std::function<bool(const tiling_step&)>& visit) const {
  // Loops over kept axes go outside loops over reduced axes. Loops over cells go outside loops over
  // their tiles, unless the tiles must run in C order.
  std::vector<level> nest;
  std::size_t kept_levels = 0;
  for (const bool reduced : {false, true}) {
    kept_levels = nest.size();
    for (int k = 0; k < 2 * loop_.rank; ++k) {
      const level l =
          loop_.ordered ? level{k / 2, k % 2 == 0} : level{k % loop_.rank, k < loop_.rank};
      if (is_reduced(l.axis) == reduced) nest.push_back(l);
    }
  }

  const index_t all_rows = rows();
  tiling_step s{};
  index_list cell{};
  const auto combine = [&](bool finishes) {
    tiling_step rows_so_far = s;
    rows_so_far.combines = true;
    rows_so_far.finishes = finishes;
    for (int axis = 0, count = 0; axis < loop_.rank; ++axis) {
      if (!is_reduced(axis)) continue;
      rows_so_far.offset[axis] = 0;
      rows_so_far.shape[axis] = count++ == 0 ? s.row : 1;
    }
    s.row = finishes ? 0 : 1;
    return visit(rows_so_far);
  };
  const auto descend = [&](const auto& self, std::size_t depth) -> bool {
    bool goes_on = true;
    if (depth == nest.size()) {
      const bool has_row = all_rows == 0 || s.row < all_rows || loop_.accumulates_in_place;
      goes_on = (has_row || combine(false)) && visit(s);
      ++s.row;
    } else if (const auto [axis, over_cells] = nest[depth]; over_cells) {
      for (cell[axis] = 0; goes_on && cell[axis] + 1 < std::ssize(cuts_[axis]); ++cell[axis])
        goes_on = self(self, depth + 1);
    } else {
      const index_t end = cuts_[axis][cell[axis] + 1];
      for (index_t at = cuts_[axis][cell[axis]]; goes_on && at < end; at += s.shape[axis]) {
        s.offset[axis] = at;
        s.shape[axis] = pieces_of(end - at, pieces_of(end - at, longest_[axis]));
        goes_on = self(self, depth + 1);
      }
    }
    return goes_on && (all_rows == 0 || depth != kept_levels || combine(true));
  };
  return descend(descend, 0);
}

}  // namespace strata::inline STRATA_ABI::detail

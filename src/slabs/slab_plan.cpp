// Cuts an operand into cells that follow its chunks, and groups or splits those into slabs.
#include <algorithm>
#include <strata/tiered/algorithms/slab_api.hpp>

#include "../cache/state.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

cell_grid grid_of_single_elements(tuple_text extents) {
  cell_grid grid{extents.count};
  std::copy_n(extents.values, grid.rank, grid.extent.begin());
  std::fill_n(grid.period.begin(), grid.rank, 1);
  return grid;
}

/// The chunks of one leaf, as cells of an operand with these extents.
cell_grid grid_of_leaf(const selection& leaf, tuple_text extents) {
  cell_grid grid = grid_of_single_elements(extents);
  for (int k = 0; k < grid.rank; ++k) {
    const int own = leaf.rank - grid.rank + k;
    if (own < 0 || leaf.extent[own] <= 1 || leaf.step[own] == 0) continue;
    const index_t chunk = array_of(leaf).shape.chunk[leaf.base[own]];
    const index_t inside = leaf.origin[leaf.base[own]] % chunk;
    const index_t step = magnitude(leaf.step[own]);
    grid.period[k] = pieces_of(chunk, step);
    grid.phase[k] = (leaf.step[own] > 0 ? inside : chunk - 1 - inside) / step;
  }
  return grid;
}

/// The extents of the largest cell.
index_list cell_extents(const cell_grid& grid) {
  index_list cell{};
  for (int k = 0; k < grid.rank; ++k) cell[k] = clamped<index_t>(grid.extent[k], 1, grid.period[k]);
  return cell;
}

/// The largest box of at most `most` elements that is a stretch in C order of these extents.
index_list stretch_extents(const index_list& extent, int rank, index_t most) {
  index_list piece{};
  for (int k = rank - 1; k >= 0; --k) {
    piece[k] = greater<index_t>(lesser(most, extent[k]), 1);
    most /= piece[k];
  }
  return piece;
}

/// Visits the parts of a region that lie in each cell, in C order.
void for_each_cell(const cell_grid& grid, const slab& region, const slab_plan::visitor& visit) {
  if (product(region.extent, grid.rank) == 0) return;
  for (slab part = region;;) {
    for (int k = 0; k < grid.rank; ++k) {
      part.extent[k] = lesser(region.first[k] + region.extent[k] - part.first[k],
                              grid.period[k] - (part.first[k] + grid.phase[k]) % grid.period[k]);
    }
    visit(part);
    int k = grid.rank - 1;
    for (; k >= 0; --k) {
      part.first[k] += part.extent[k];
      if (part.first[k] < region.first[k] + region.extent[k]) break;
      part.first[k] = region.first[k];
    }
    if (k < 0) return;
  }
}

}  // namespace

cell_grid grid_for(const tiered_leaves& leaves, tuple_text extents) {
  if (leaves.empty()) return grid_of_single_elements(extents);
  const auto size = [](const selection& leaf) { return product(leaf.extent, leaf.rank); };
  return grid_of_leaf(*std::ranges::max_element(leaves, {}, size), extents);
}

cell_grid in_c_order(const cell_grid& like, tuple_text extents) {
  cell_grid grid = grid_of_single_elements(extents);
  grid.period = stretch_extents(grid.extent, grid.rank, product(cell_extents(like), like.rank));
  return grid;
}

bool suits(const cell_grid& grid, const tiered_leaves& leaves) {
  const index_list cell = cell_extents(grid);
  return std::ranges::all_of(leaves, [&](const selection& leaf) {
    const index_list chunk = cell_extents(grid_of_leaf(leaf, {grid.extent.data(), grid.rank}));
    index_t visits = 1;
    for (int k = 0; k < grid.rank; ++k) visits *= pieces_of(chunk[k], cell[k]);
    if (visits <= 2) return true;
    const chunked& array = array_of(leaf);
    return array.shape.bytes_in(array.shape.extent) <=
           array.cache.pools[tier::host].read_budget() / 4;
  });
}

selection temporary_on(const cell_grid& grid, const selection& beside,
                       const element_request& elements) {
  // It starts with a margin where the first cell is a short one, so that the borders agree.
  const index_list cell = cell_extents(grid);
  index_list margin{};
  index_list padded{};
  for (int k = 0; k < grid.rank; ++k) {
    margin[k] = cell[k] < grid.extent[k] ? grid.phase[k] : 0;
    padded[k] = margin[k] + grid.extent[k];
  }
  selection made = temporary_array(array_of(beside).share, elements, {padded.data(), grid.rank},
                                   {std::vector(cell.begin(), cell.begin() + grid.rank)});
  made.origin = margin;
  made.extent = grid.extent;
  return made;
}

slab_plan::slab_plan(const cell_grid& grid, const index_list& extent, index_t most)
    : blocks_(grid) {
  blocks_.extent = extent;
  index_list block = cell_extents(blocks_);
  for (int k = grid.rank - 1; k >= 0; --k) {
    const index_t fitting = greater(block[k], most / (product(block, grid.rank) / block[k]));
    if (fitting < extent[k]) {
      block[k] = blocks_.period[k] *= fitting / grid.period[k];
      break;
    }
    block[k] = greater<index_t>(extent[k], 1);
    blocks_.period[k] = max_index;
    blocks_.phase[k] = 0;
  }
  piece_ = stretch_extents(block, grid.rank, most);
}

int slab_plan::last_cut_axis() const {
  int k = greater(blocks_.rank - 1, 0);
  while (k > 0 && piece_[k] >= blocks_.extent[k] && blocks_.period[k] == max_index) --k;
  return k;
}

void slab_plan::for_each(const slab& region, const visitor& visit) const {
  for_each_cell(blocks_, region, [&](const slab& block) {
    cell_grid pieces{blocks_.rank, {}, piece_};
    for (int k = 0; k < pieces.rank; ++k) pieces.phase[k] = piece_[k] - block.first[k] % piece_[k];
    for_each_cell(pieces, block, visit);
  });
}

void for_each_box_in_stretch(tuple_text extents, index_t first, index_t count,
                             const slab_plan::visitor& visit) {
  while (count > 0) {
    slab box;
    index_t rest = first;
    index_t size = 1;
    bool grows = true;
    for (int k = extents.count - 1; k >= 0; rest /= extents.values[k--]) {
      box.first[k] = rest % extents.values[k];
      box.extent[k] = grows ? lesser(extents.values[k] - box.first[k], count / size) : 1;
      size *= box.extent[k];
      grows = grows && box.extent[k] == extents.values[k];
    }
    visit(box);
    first += size;
    count -= size;
  }
}

}  // namespace strata::inline STRATA_ABI::detail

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
    const int leaf_axis = leaf.rank - grid.rank + k;
    if (leaf_axis < 0 || leaf.extent[leaf_axis] <= 1 || leaf.step[leaf_axis] == 0) continue;
    const index_t chunk = array_of(leaf).shape.chunk[leaf.base[leaf_axis]];
    const index_t inside = leaf.origin[leaf.base[leaf_axis]] % chunk;
    const index_t step = magnitude(leaf.step[leaf_axis]);
    grid.period[k] = pieces_of(chunk, step);
    grid.phase[k] = (leaf.step[leaf_axis] > 0 ? inside : chunk - 1 - inside) / step;
  }
  return grid;
}

/// The extents of the largest cell.
index_list cell_extents(const cell_grid& grid) {
  index_list cell{};
  for (int k = 0; k < grid.rank; ++k) cell[k] = clamped<index_t>(grid.extent[k], 1, grid.period[k]);
  return cell;
}

/// The shape of the largest box of at most `most` elements that is contiguous in the C order of
/// these extents.
index_list contiguous_extents(const index_list& extent, int rank, index_t most) {
  index_list result{};
  for (int k = rank - 1; k >= 0; --k) {
    result[k] = greater<index_t>(lesser(most, extent[k]), 1);
    most /= result[k];
  }
  return result;
}

/// Visits the intersection of a region with each cell, in C order.
void for_each_cell(const cell_grid& grid, const dynamic_box& region,
                   const slab_plan::visitor& visit) {
  if (product(region.shape, grid.rank) == 0) return;
  for (dynamic_box overlap = region;;) {
    for (int k = 0; k < grid.rank; ++k) {
      overlap.shape[k] =
          lesser(region.offset[k] + region.shape[k] - overlap.offset[k],
                 grid.period[k] - (overlap.offset[k] + grid.phase[k]) % grid.period[k]);
    }
    visit(overlap);
    int k = grid.rank - 1;
    for (; k >= 0; --k) {
      overlap.offset[k] += overlap.shape[k];
      if (overlap.offset[k] < region.offset[k] + region.shape[k]) break;
      overlap.offset[k] = region.offset[k];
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

cell_grid contiguous_cells(const cell_grid& like, tuple_text extents) {
  cell_grid grid = grid_of_single_elements(extents);
  grid.period = contiguous_extents(grid.extent, grid.rank, product(cell_extents(like), like.rank));
  return grid;
}

bool matches_chunks(const cell_grid& grid, const tiered_leaves& leaves) {
  const index_list cell = cell_extents(grid);
  return std::ranges::all_of(leaves, [&](const selection& leaf) {
    const index_list chunk = cell_extents(grid_of_leaf(leaf, {grid.extent.data(), grid.rank}));
    index_t visits = 1;
    for (int k = 0; k < grid.rank; ++k) visits *= pieces_of(chunk[k], cell[k]);
    if (visits <= 2) return true;
    const chunked_array& array = array_of(leaf);
    return array.shape.bytes_in(array.shape.extent) <=
           array.cache.pools[tier::host].read_budget() / 4;
  });
}

selection temporary_with_cells(const cell_grid& grid, const selection& sibling,
                               const element_request& elements) {
  // Where the first cell is short, the array starts with an unused margin, so that its chunks end
  // where the cells do.
  const index_list cell = cell_extents(grid);
  index_list margin{};
  index_list padded{};
  for (int k = 0; k < grid.rank; ++k) {
    margin[k] = cell[k] < grid.extent[k] ? grid.phase[k] : 0;
    padded[k] = margin[k] + grid.extent[k];
  }
  selection made =
      temporary_array(array_of(sibling).cache_handle, elements, {padded.data(), grid.rank},
                      {std::vector(cell.begin(), cell.begin() + grid.rank)});
  made.origin = margin;
  made.extent = grid.extent;
  return made;
}

slab_plan::slab_plan(const cell_grid& grid, const index_list& extent, index_t most)
    : groups_(grid) {
  groups_.extent = extent;
  index_list group = cell_extents(groups_);
  for (int k = grid.rank - 1; k >= 0; --k) {
    const index_t fitting = greater(group[k], most / (product(group, grid.rank) / group[k]));
    if (fitting < extent[k]) {
      group[k] = groups_.period[k] *= fitting / grid.period[k];
      break;
    }
    group[k] = greater<index_t>(extent[k], 1);
    groups_.period[k] = max_index;
    groups_.phase[k] = 0;
  }
  slab_extents_ = contiguous_extents(group, grid.rank, most);
}

int slab_plan::last_cut_axis() const {
  int k = greater(groups_.rank - 1, 0);
  while (k > 0 && slab_extents_[k] >= groups_.extent[k] && groups_.period[k] == max_index) --k;
  return k;
}

void slab_plan::for_each(const dynamic_box& region, const visitor& visit) const {
  for_each_cell(groups_, region, [&](const dynamic_box& group) {
    cell_grid slabs{groups_.rank, {}, slab_extents_};
    for (int k = 0; k < slabs.rank; ++k)
      slabs.phase[k] = slab_extents_[k] - group.offset[k] % slab_extents_[k];
    for_each_cell(slabs, group, visit);
  });
}

void for_each_box_in_range(tuple_text extents, index_t first, index_t count,
                           const slab_plan::visitor& visit) {
  while (count > 0) {
    dynamic_box box{};
    index_t rest = first;
    index_t size = 1;
    bool grows = true;
    for (int k = extents.count - 1; k >= 0; rest /= extents.values[k--]) {
      box.offset[k] = rest % extents.values[k];
      box.shape[k] = grows ? lesser(extents.values[k] - box.offset[k], count / size) : 1;
      size *= box.shape[k];
      grows = grows && box.shape[k] == extents.values[k];
    }
    visit(box);
    first += size;
    count -= size;
  }
}

}  // namespace strata::inline STRATA_ABI::detail

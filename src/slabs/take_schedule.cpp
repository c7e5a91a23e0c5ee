// take_schedule: sorts the indices of `take` by address, and hands them out slab by slab. Along an
// axis, an element's address is its index. With no axis, addresses go cell by cell, and in C order
// within each cell. Either way, a slab holds one range of addresses.
#include <algorithm>
#include <strata/tiered/algorithms/slab_api.hpp>

#include "../store/chunk_grid.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// The index of element number `flat` in C order.
index_list index_at(index_t flat, const index_list& extent, int rank) {
  index_list index{};
  for (int k = rank - 1; k >= 0; flat /= extent[k--]) index[k] = flat % extent[k];
  return index;
}

index_t cell_along(const cell_grid& grid, int k, index_t index) {
  return (index + grid.phase[k]) / grid.period[k];
}

index_t cells_along(const cell_grid& grid, int k) {
  return cell_along(grid, k, grid.extent[k] - 1) + 1;
}

}  // namespace

take_schedule::take_schedule(const cell_grid& grid, int axis, const selection& sibling,
                             index_t bytes)
    : grid_(grid), axis_(axis), wanted_(sibling, bytes) {
  for (int k = 0; k < grid.rank; ++k) cell_size_ *= lesser(grid.period[k], grid.extent[k]);
}

dynamic_box take_schedule::cell_at(const index_list& index) const {
  dynamic_box cell{};
  for (int k = 0; k < grid_.rank; ++k) {
    const index_t start = cell_along(grid_, k, index[k]) * grid_.period[k] - grid_.phase[k];
    cell.offset[k] = greater<index_t>(start, 0);
    cell.shape[k] = lesser(start + grid_.period[k], grid_.extent[k]) - cell.offset[k];
  }
  return cell;
}

index_t take_schedule::address_of(const index_list& index) const {
  if (axis_ >= 0) return index[axis_];
  const dynamic_box cell = cell_at(index);
  index_t number = 0;
  index_t inside = 0;
  for (int k = 0; k < grid_.rank; ++k) {
    number = number * cells_along(grid_, k) + cell_along(grid_, k, index[k]);
    inside = inside * cell.shape[k] + index[k] - cell.offset[k];
  }
  return number * cell_size_ + inside;
}

void take_schedule::add(const index_t* indices, const dynamic_box& box, tuple_text shape) {
  const index_t extent = axis_ >= 0 ? grid_.extent[axis_] : product(grid_.extent, grid_.rank);
  std::vector<wanted_element> batch(product(box.shape, shape.count));
  for (index_t i = 0; i < std::ssize(batch); ++i) {
    const index_t index = indices[i] < 0 ? indices[i] + extent : indices[i];
    batch[i].address = axis_ >= 0 ? index : address_of(index_at(index, grid_.extent, grid_.rank));
    const index_list in_box = index_at(i, box.shape, shape.count);
    for (int k = 0; k < shape.count; ++k)
      batch[i].position = batch[i].position * shape.values[k] + box.offset[k] + in_box[k];
  }
  std::ranges::sort(batch);
  wanted_.insert(batch);
}

/// The region to read next, which holds the first wanted element. With no axis, it is the cell of
/// that element. Along an axis, it goes on until the first cell that has no wanted element.
dynamic_box take_schedule::region_for(std::span<const wanted_element> wanted) const {
  if (axis_ < 0) {
    index_list cells{};
    for (int k = 0; k < grid_.rank; ++k) cells[k] = cells_along(grid_, k);
    index_list index = index_at(wanted[0].address / cell_size_, cells, grid_.rank);
    for (int k = 0; k < grid_.rank; ++k)
      index[k] = greater<index_t>(index[k] * grid_.period[k] - grid_.phase[k], 0);
    return cell_at(index);
  }
  index_t last = wanted[0].address;
  for (const wanted_element& next : wanted) {
    if (cell_along(grid_, axis_, next.address) > cell_along(grid_, axis_, last) + 1) break;
    last = next.address;
  }
  dynamic_box region = grid_.whole();
  region.offset[axis_] = wanted[0].address;
  region.shape[axis_] = last + 1 - wanted[0].address;
  return region;
}

void take_schedule::for_each_slab(index_t most, index_t most_wanted, const visitor& visit) {
  const auto wanted_in = [&](const dynamic_box& box, std::span<wanted_element> all) {
    index_list last{};
    for (int k = 0; k < grid_.rank; ++k) last[k] = box.offset[k] + box.shape[k] - 1;
    return std::span(
        std::ranges::lower_bound(all, address_of(box.offset), {}, &wanted_element::address),
        std::ranges::upper_bound(all, address_of(last), {}, &wanted_element::address));
  };
  wanted_.finish();
  wanted_.for_each_batch(most_wanted, [&](std::span<wanted_element> rest) {
    while (!rest.empty()) {
      const dynamic_box region = region_for(rest);
      slab_plan(grid_, region.shape, most).for_each(region, [&](const dynamic_box& slab) {
        const std::span<wanted_element> inside = wanted_in(slab, rest);
        if (inside.empty()) return;
        const index_t start = address_of(slab.offset);
        for (wanted_element& each : inside) each.address -= start;
        visit(slab, inside);
        for (wanted_element& each : inside) each.address += start;
      });
      rest = rest.subspan(wanted_in(region, rest).size());
    }
  });
}

}  // namespace strata::inline STRATA_ABI::detail

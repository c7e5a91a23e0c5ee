// The functions of libstrata that the algorithms on tiered arrays call. An algorithm holds one
// slab, a box of its operand, in memory at a time. These functions choose the slabs, reserve memory
// for them in a cache's budget, and sort lists on disk. None of them knows an element type.
#pragma once

#include <memory>
#include <span>

#include "../backend_api.hpp"

namespace strata::inline STRATA_ABI::detail {

// Slabs.

/// An operand's shape, divided into cells. A cell is a chunk as the operand sees it, after any
/// slicing or transposing. Along axis k, a cell starts wherever `index + phase[k]` is a multiple of
/// `period[k]`.
struct cell_grid {
  int rank = 0;
  index_list extent{}, period{}, phase{};

  dynamic_box whole() const { return {{}, extent}; }
};

/// The tiered arrays that an operand reads. As in broadcasting, their last axes match the operand's
/// last axes.
using tiered_leaves = std::vector<selection>;

/// A grid whose cells are the chunks of the largest leaf, or single elements if there is no leaf.
cell_grid grid_for(const tiered_leaves& leaves, tuple_text extents);
/// A grid whose cells are about as large as those of `like`, and are each contiguous in C order.
cell_grid contiguous_cells(const cell_grid& like, tuple_text extents);
/// Whether a pass over the cells reads each chunk of the leaves at most twice. A leaf that is small
/// enough to stay in the cache always matches.
bool matches_chunks(const cell_grid& grid, const tiered_leaves& leaves);
/// A temporary tiered array whose chunks are the cells, in the same cache as `sibling`.
selection temporary_with_cells(const cell_grid& grid, const selection& sibling,
                               const element_request& elements);

/// Cuts regions of a grid into slabs of at most `most` elements. A slab is as many whole cells as
/// fit. If not even one cell fits, each cell is cut into slabs that are contiguous in its C order,
/// and these are visited one after the other.
class slab_plan {
 public:
  using visitor = std::function<void(const dynamic_box&)>;

  /// `extent` is the shape of the largest region that `for_each` will be given.
  slab_plan(const cell_grid& grid, const index_list& extent, index_t most);

  /// The last axis along which a region is cut, or 0.
  int last_cut_axis() const;
  /// Visits the slabs of a region. Slabs that differ along only one axis come in increasing order.
  void for_each(const dynamic_box& region, const visitor& visit) const;

 private:
  cell_grid groups_;  // each of its cells is a group of whole cells of the grid
  index_list slab_extents_{};
};

/// Visits boxes that together hold the `count` elements from position `first` on, in C order.
void for_each_box_in_range(tuple_text extents, index_t first, index_t count,
                           const slab_plan::visitor& visit);

// Memory.

/// The product of two counts, or `max_index` if it would overflow.
inline index_t saturated_product(index_t a, index_t b) {
  return b > 0 && a > max_index / b ? max_index : a * b;
}

/// Bytes of a cache's budget that the cache keeps free of chunks for as long as `reservation`
/// lives, so that an algorithm can allocate that much itself.
struct reserved_memory {
  handle reservation;
  index_t bytes;
};

/// Reserves `wanted` bytes in the cache of the first leaf, but at most a quarter of what the budget
/// has beyond one chunk of each leaf. Up to 64 KiB are always granted, and are not counted.
reserved_memory reserve_memory(const char* call, const tiered_leaves& leaves, tier where,
                               index_t wanted);
/// The same for `lanes` lanes of `length` elements that need `bytes_each`, with at least enough for
/// one lane. Throws memory_error unless the budget also has `spare_each` bytes for each element of
/// that lane.
reserved_memory reserve_memory_to_sort(const char* call, const tiered_leaves& leaves, tier where,
                                       index_t lanes, index_t length, index_t bytes_each,
                                       index_t spare_each);
/// Throws memory_error if the host lacks the memory for a result. Linux might grant it, only to
/// kill the process once it is filled.
void check_result_fits(const char* call, tuple_text extents, index_t element_size);

// Sorting.

/// An element for `take` to fetch. `address` says where it is (see `take_schedule`), and `position`
/// which of the indices, counted in C order, asks for it.
struct wanted_element {
  index_t address, position;
  auto operator<=>(const wanted_element&) const = default;
};

/// A sorted set that uses about `bytes` of host memory, and spills the rest to the directory of
/// `sibling`'s cache. A Record is an unsigned integer or a `wanted_element`. Members throw
/// io_error.
template <class Record>
class external_set {
 public:
  external_set(const selection& sibling, index_t bytes);
  external_set(const external_set&) = delete;
  ~external_set();

  /// The records of one call must be sorted and distinct.
  void insert(std::span<const Record> records);
  /// Ends the insertions, and returns the size of the set.
  index_t finish();
  /// After `finish`, passes on all records in order, at most `most` at a time.
  void for_each_batch(index_t most, const std::function<void(std::span<Record>)>& visit);

 private:
  class state;
  std::unique_ptr<state> state_;
};

/// Sorts the indices of `take` by the chunks that they refer to, so that the operand is read in one
/// pass.
class take_schedule {
 public:
  using visitor = std::function<void(const dynamic_box&, std::span<const wanted_element>)>;

  /// An `axis` of -1 stands for all elements in C order.
  take_schedule(const cell_grid& grid, int axis, const selection& sibling, index_t bytes);

  /// Adds the indices that lie in one box of an index array of this shape. They must be in range,
  /// and may be negative.
  void add(const index_t* indices, const dynamic_box& box, tuple_text shape);
  /// Visits each slab of at most `most` elements that has wanted ones, with at most `most_wanted`
  /// of those at a time. The visitor's addresses count from the slab's start: along the axis, or
  /// with no axis in C order.
  void for_each_slab(index_t most, index_t most_wanted, const visitor& visit);

 private:
  index_t address_of(const index_list& index) const;
  dynamic_box cell_at(const index_list& index) const;
  dynamic_box region_for(std::span<const wanted_element> wanted) const;

  cell_grid grid_;
  int axis_;
  index_t cell_size_ = 1;  // how many addresses each cell is given
  external_set<wanted_element> wanted_;
};

}  // namespace strata::inline STRATA_ABI::detail

// What libstrata does for the algorithms on tiered arrays: it cuts an operand into slabs, sets part
// of a budget aside for them, and sorts lists that do not fit. Nothing here knows an element type.
#pragma once

#include <memory>
#include <span>

#include "../backend_api.hpp"

namespace strata::inline STRATA_ABI::detail {

// Slabs.

/// A box of indices. Both lists are zero beyond its rank.
struct slab {
  index_list first{}, extent{};
};

/// An operand's shape, cut into cells that are its chunks. Along axis k, a cell starts wherever
/// `index + phase[k]` is a multiple of `period[k]`.
struct cell_grid {
  int rank = 0;
  index_list extent{}, period{}, phase{};

  slab whole() const { return {{}, extent}; }
};

/// The tiered arrays in an operand. As in broadcasting, their last axes are the operand's.
using tiered_leaves = std::vector<selection>;

/// The chunks of the largest leaf, or single elements if there is none.
cell_grid grid_for(const tiered_leaves& leaves, tuple_text extents);
/// Cells of about the same size, each of which is one stretch of the elements in C order.
cell_grid in_c_order(const cell_grid& like, tuple_text extents);
/// Whether a pass over the cells reads each chunk of the leaves only once or twice.
bool suits(const cell_grid& grid, const tiered_leaves& leaves);
/// A temporary array whose chunks are the cells, in the cache of `beside`.
selection temporary_on(const cell_grid& grid, const selection& beside,
                       const element_request& elements);

/// A way to cut regions into slabs of at most `most` elements. A slab is as many whole cells as
/// fit, or else a stretch in C order of one cell, whose other stretches come next.
class slab_plan {
 public:
  using visitor = std::function<void(const slab&)>;

  /// For regions of at most these extents.
  slab_plan(const cell_grid& grid, const index_list& extent, index_t most);

  /// The last axis along which a region is cut, or 0.
  int last_cut_axis() const;
  /// The slabs that differ along one axis alone come in rising order.
  void for_each(const slab& region, const visitor& visit) const;

 private:
  cell_grid blocks_;  // of whole cells
  index_list piece_{};
};

/// Calls `visit` with boxes that make up `count` elements from number `first` on, in C order.
void for_each_box_in_stretch(tuple_text extents, index_t first, index_t count,
                             const slab_plan::visitor& visit);

// Memory.

/// The product of two counts, or the largest index.
inline index_t saturated_product(index_t a, index_t b) {
  return b > 0 && a > max_index / b ? max_index : a * b;
}

/// A part of a cache's budget that is kept free of chunks, so that a call can allocate that much.
struct working_room {
  handle keeper;
  index_t bytes;
};

/// Sets aside `wanted` bytes in the cache of the first leaf, but at most a quarter of what the
/// budget has beyond one chunk of each leaf. Up to 64 KiB are always granted, outside the budget.
working_room reserve_room(const char* call, const tiered_leaves& leaves, tier where,
                          index_t wanted);
/// The same with room for at least one lane. Throws memory_error unless that leaves the budget
/// `spare_each` more bytes for each element of a lane.
working_room reserve_room_to_sort(const char* call, const tiered_leaves& leaves, tier where,
                                  index_t lanes, index_t length, index_t bytes_each,
                                  index_t spare_each);
/// Throws memory_error if the host lacks the memory for a result. Linux might grant it, only to
/// kill the process once it is filled.
void check_result_fits(const char* call, tuple_text extents, index_t element_size);

// Sorting.

/// An element for `take` to fetch: where it is, and the number of the index that asks for it.
struct wanted_element {
  index_t address, position;
  auto operator<=>(const wanted_element&) const = default;
};

/// An ordered set in about `bytes` of host memory, which spills to the directory of the cache of
/// `beside`. A Record is an unsigned integer or a `wanted_element`. Members throw io_error.
template <class Record>
class external_set {
 public:
  external_set(const selection& beside, index_t bytes);
  external_set(const external_set&) = delete;
  ~external_set();

  /// These records must be distinct and in order.
  void insert(std::span<const Record> records);
  /// Ends the insertions, and returns the size of the set.
  index_t finish();
  /// After `finish`, passes on all records in order, at most `most` at a time.
  void for_each_block(index_t most, const std::function<void(std::span<Record>)>& visit);

 private:
  class state;
  std::unique_ptr<state> own_;
};

/// Puts the indices of `take` in the order of the chunks that they refer to.
class take_schedule {
 public:
  using visitor = std::function<void(const slab&, std::span<const wanted_element>)>;

  /// An `axis` of -1 stands for all elements in C order.
  take_schedule(const cell_grid& grid, int axis, const selection& beside, index_t bytes);

  /// Adds the indices in a box of their shape. They must be in range, and may be negative.
  void add(const index_t* indices, const slab& box, tuple_text shape);
  /// Visits the slabs that have wanted elements, with at most `most_wanted` of those at a time.
  /// Addresses count from the slab's start: along the axis, or with no axis in C order.
  void for_each_slab(index_t most, index_t most_wanted, const visitor& visit);

 private:
  index_t address_of(const index_list& index) const;
  slab cell_at(const index_list& index) const;
  slab region_for(std::span<const wanted_element> wanted) const;

  cell_grid grid_;
  int axis_;
  index_t cell_size_ = 1;  // the addresses that each cell has
  external_set<wanted_element> wanted_;
};

}  // namespace strata::inline STRATA_ABI::detail

// take, extract and searchsorted where an operand has tiered leaves.
#pragma once

#include "../../algorithms/cumsum.hpp"
#include "../../algorithms/select.hpp"
#include "slab_reader.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class B>
struct move_wanted {
  B* to;
  const B* from;
  index_t to_stride, from_stride;
  STRATA_HD void operator()(const wanted_element& wanted, index_t to_offset,
                            index_t from_offset) const {
    to[to_offset + wanted.position * to_stride] = from[from_offset + wanted.address * from_stride];
  }
};

template <class B>
struct place_flagged {
  B* to;
  index_t size;  // keeps a condition that changes between the passes from writing outside
  STRATA_HD void operator()(bool flag, const B& element, index_t row_start,
                            index_t flags_so_far) const {
    if (flag && row_start + flags_so_far <= size) to[row_start + flags_so_far - 1] = element;
  }
};

struct add_count {
  STRATA_HD void operator()(index_t& total, index_t count) const { total += count; }
};

struct count_to_start {
  index_t first;
  STRATA_HD void operator()(index_t& count, index_t running_sum) const {
    count = first + running_sum - count;
  }
};

struct test_after {
  template <class S, class T>
  STRATA_HD bool operator()(const S& fence, const T& x) const {
    return sorts_before{}(fence, x);
  }
};

/// Sets the places that lie in a slab or beyond it. Later slabs correct the latter.
struct find_place_in_slab {
  index_t first;
  template <class Sorted, class T>
  STRATA_HD void operator()(index_t& place, const Sorted& sorted, const T& x) const {
    if (!sorts_before{}(sorted(0), x)) return;
    const bool is_beyond = sorts_before{}(sorted(sorted.size() - 1), x);
    place = first + (is_beyond ? sorted.size() : seq::lower_bound(sorted, x));
  }
};

inline namespace STRATA_BUILD {

/// `take` from elements in memory, by indices with tiered leaves.
template <class Executor, class T, int N, class Space, class Indices>
auto take_by_slabs(const Executor& on, const view<const T, N, Space>& x, const Indices& indices,
                   int axis) {
  constexpr int m = Indices::rank;
  check_indices(on, indices, x.shape(), axis);
  auto result = new_result<T, Space>("take", taken_shape(x.shape(), indices.extents(), axis));
  if (result.empty()) return result;
  const tiered_leaves leaves = leaves_of(indices);
  const cell_grid grid = grid_for(indices);
  const slab_reader<index_t, assigning, Executor, Indices> reader("take", on, indices, grid,
                                                                  leaves[0]);
  slab_buffer<Executor, index_t> buffer("take", leaves, checked_count("take", indices.extents()),
                                        sizeof(index_t));
  slab in_result;
  std::ranges::copy(result.shape(), in_result.extent.begin());
  slab_plan(grid, grid.extent, buffer.capacity()).for_each(grid.whole(), [&](const slab& box) {
    const auto part = buffer.shaped(shape_of<m>(box));
    reader.read(box, part);
    std::copy_n(box.first.begin(), m, in_result.first.begin() + axis);
    std::copy_n(box.extent.begin(), m, in_result.extent.begin() + axis);
    take_into(on, part_in(in_result, result.view()), x, part.as_const(), axis);
  });
  if (Executor::on_gpu) wait_for_gpu("take");
  return result;
}

/// Fills the result of `take` from an operand with tiered leaves. The indices are first sorted by
/// the chunks that they refer to. An `axis` of -1 stands for all elements in C order.
template <class Executor, class T, int R, class Space, class X, class Indices>
void take_from_slabs(const Executor& on, const view<T, R, Space>& result, const X& x,
                     const Indices& indices, int axis) {
  constexpr int n = X::rank;
  constexpr index_t wanted_size = sizeof(wanted_element);
  const tiered_leaves leaves = leaves_of(x, indices);
  const cell_grid grid = grid_for(x);
  const shape<Indices::rank> index_shape = indices.extents();
  const index_t count = checked_count("take", index_shape);
  const slab_reader<T, assigning, Executor, X> reader("take", on, x, grid, leaves[0]);
  const working_room room =
      reserve_room("take", leaves, tier::host, saturated_product(count, 2 * wanted_size));
  take_schedule schedule(grid, axis, leaves[0], room.bytes);
  {
    const cell_grid own =
        tiered_leaf_count<Indices> > 0 ? grid_for(indices) : in_c_order(grid, listed(index_shape));
    const slab_reader<index_t, assigning, Executor, Indices> source("take", on, indices, own,
                                                                    leaves[0]);
    slab_buffer<Executor, index_t> buffer("take", leaves, count, 2 * wanted_size);
    slab_plan(own, own.extent, buffer.capacity()).for_each(own.whole(), [&](const slab& box) {
      const auto part = buffer.shaped(shape_of<Indices::rank>(box));
      source.read(box, part);
      schedule.add(strata::to<host>(on, part).data(), box, listed(index_shape));
    });
  }

  // The result as if the indices had one axis.
  const int along = greater(axis, 0);
  shape<n> extents = x.extents();
  for (int k = 0; k != n; ++k) extents[k] = k == along ? count : axis < 0 ? 1 : extents[k];
  const coords<n> to_strides = c_order("take", extents).strides;
  slab_buffer<Executor, T> elements("take", leaves, checked_count("take", x.extents()), sizeof(T));
  slab_buffer<Executor, wanted_element> list("take", leaves, count, wanted_size);
  const auto move = [&](const slab& box, std::span<const wanted_element> wanted) {
    const auto part = elements.shaped(shape_of<n>(box));
    reader.read(box, part);
    const shape<1> length(wanted.size());
    copy_views("take", on, list.shaped(length),
               view<const wanted_element, 1>(wanted.data(), length));
    offsets_operand<n> to{{}, {extents, to_strides}};
    offsets_operand<n> from{{}, {{}, part.strides()}};
    layout<n> in_list;
    auto* first = as_bits(result).data();
    for (int k = 0; k != n && axis >= 0; ++k) {
      to.of.extents[k] = box.extent[k];
      if (k != axis) first += box.first[k] * to_strides[k];
    }
    to.of.extents[along] = length[0];
    in_list.extents = from.of.extents = to.of.extents;
    to.of.strides[along] = from.of.strides[along] = 0;
    in_list.strides[along] = 1;
    loop_as("take", on,
            move_wanted<bits_t<T>>{first, as_bits(part).data(), to_strides[along],
                                   axis < 0 ? 1 : part.strides()[axis]},
            view<const wanted_element, n, working_space<Executor>>(
                unchecked{}, list.shaped(length).data(), in_list),
            to, from);
  };
  schedule.for_each_slab(elements.capacity(), list.capacity(), move);
  if (Executor::on_gpu) wait_for_gpu("take");
}

/// `take` from an operand with tiered leaves, which counts as having the shape `extents`.
template <class Executor, class X, class Indices, int N>
auto take_tiered(const Executor& on, const X& x, const shape<N>& extents, const Indices& indices,
                 int axis) {
  check_spaces<Executor, typename X::space>();
  check_indices(on, indices, extents, axis);
  auto result = new_result<operand_element<X>, typename X::space>(
      "take", taken_shape(extents, indices.extents(), axis));
  if (!result.empty()) take_from_slabs(on, result.view(), x, indices, N == X::rank ? axis : -1);
  return result;
}

/// `extract` in the order of the chunks. The axes before the last one that the slabs cut make
/// *rows*. A first pass counts the flags in each row, which tells where its elements go, and a
/// second moves them. If the counts of all rows do not fit, both passes go band by band.
template <class Executor, class Condition, class X>
class tiered_extraction {
  using T = operand_element<X>;
  using space = working_space<Executor>;
  static constexpr int n = X::rank;
  /// An element, its flag, and its running count with cumsum's totals or the counts of its row.
  static constexpr index_t bytes_each = sizeof(T) + 1 + 3 * sizeof(index_t);

 public:
  tiered_extraction(const Executor& on, const Condition& condition, const X& x)
      : on_(on), condition_(condition), x_(x) {}

  auto run() {
    const int axis = plan_.last_cut_axis();
    cell_grid rows = grid_;
    for (int k = 1; k != n; ++k) {
      rows.period[k] = rows.extent[k] = k < axis ? grid_.extent[k] : 1;
      rows.phase[k] = 0;
    }
    if (axis == 0) rows.extent[0] = 1;
    const index_t row_count = checked_count(call, shape_of<n>(rows.whole()));
    slab_buffer<Executor, index_t> table(call, leaves_, row_count, 3 * sizeof(index_t));

    array<T, 1, result_space<Executor, typename X::space>> result;
    const auto allocate = [&](index_t size) {
      result = new_result<T, typename decltype(result)::space>(call, shape{size});
    };
    const bool is_one_band = row_count <= table.capacity();
    if (!is_one_band) allocate(count_flags());
    index_t done = 0;
    slab_plan(rows, rows.extent, table.capacity()).for_each(rows.whole(), [&](slab band) {
      const auto starts = table.shaped(shape_of<n>(band));
      for (int k = axis; k != n; ++k) band.extent[k] = grid_.extent[k];
      const index_t count = find_starts(band, axis, starts, done);
      if (is_one_band) allocate(count);
      done += count;
      if (count > 0) move_flagged(band, axis, starts, as_bits(result.view()));
    });
    if (Executor::on_gpu) wait_for_gpu(call);
    return result;
  }

 private:
  static constexpr const char* call = "extract";

  /// The flags of a slab, with one of its rows in each.
  view<const bool, 2, space> read_flags(const slab& box, int axis) {
    const view<bool, n, space> flags(flags_.data(), shape_of<n>(box));
    if (same_shape_) {
      condition_reader_.read(box, {flags.data(), shape_of<Condition::rank>(box)});
    } else {
      const coords<n> strides = c_order(call, x_.extents()).strides;
      index_t first = 0;
      for (int k = 0; k != n; ++k) first += box.first[k] * strides[k];
      bool* to = flags.data();
      for_each_box_in_stretch(
          listed(condition_.extents()), first, flags.size(), [&](const slab& own) {
            const view<bool, Condition::rank, space> part(to, shape_of<Condition::rank>(own));
            condition_reader_.read(own, part);
            to += part.size();
          });
    }
    index_t rows = 1;
    for (int k = 0; k != axis; ++k) rows *= box.extent[k];
    return flags.reshaped(shape<2>(rows, -1));
  }

  index_t count_flags() {
    index_t count = 0;
    plan_.for_each(grid_.whole(), [&](const slab& box) {
      count += strata::count_nonzero(on_, read_flags(box, 0));
    });
    return count;
  }

  /// The entries of a band's table for the rows of a slab.
  static auto rows_in(slab box, const slab& band, const view<index_t, n, space>& table) {
    for (int k = 0; k != n; ++k) box.first[k] -= band.first[k];
    return part_in(box, table);
  }

  /// Sets where each row of a band starts in the result, and returns the band's count.
  index_t find_starts(const slab& band, int axis, const view<index_t, n, space>& starts,
                      index_t first) {
    strata::fill(on_, starts, 0);
    plan_.for_each(band, [&](const slab& box) {
      const auto own = rows_in(box, band, starts);
      const auto counts = strata::count_nonzero(on_, read_flags(box, axis), 1);
      loop_as(call, on_, add_count{}, own, counts.reshaped(own.shape()));
    });
    const auto sums = cumsum_dense(on_, flat(starts).as_const(), 0);
    loop_as(call, on_, count_to_start{first}, flat(starts), sums);
    if (Executor::on_gpu) wait_for_gpu(call);
    return sums.at(sums.size() - 1);
  }

  template <class B, class Space>
  void move_flagged(const slab& band, int axis, const view<index_t, n, space>& starts,
                    const view<B, 1, Space>& result) {
    plan_.for_each(band, [&](const slab& box) {
      const auto flags = read_flags(box, axis);
      if (strata::count_nonzero(on_, flags) == 0) return;
      const auto part = elements_.shaped(shape_of<n>(box));
      x_reader_.read(box, part);
      const auto own = rows_in(box, band, starts);
      const auto sums = cumsum_dense(on_, flags, 1);
      loop_as(call, on_, place_flagged<B>{result.data(), result.size()},
              flags.reshaped(part.shape()), as_bits(part.as_const()), own.as_const(),
              sums.reshaped(part.shape()));
      loop_as(call, on_, add_count{}, own, sums.slice(all, -1).reshaped(own.shape()));
    });
  }

  /// With shapes that differ, a slab must be one stretch in C order, to be found in both.
  template <class Operand>
  cell_grid grid_of(const Operand& operand) const {
    const auto chunks = tiered_leaf_count<X> > 0 ? grid_for(x_) : grid_for(condition_);
    return same_shape_ ? chunks : in_c_order(chunks, listed(operand.extents()));
  }

  Executor on_;
  const Condition& condition_;
  const X& x_;
  const bool same_shape_ = std::ranges::equal(condition_.extents(), x_.extents());
  const tiered_leaves leaves_ = leaves_of(x_, condition_);
  const cell_grid grid_ = grid_of(x_);
  const slab_reader<bool, flag_nonzero, Executor, Condition, false> condition_reader_{
      call, on_, condition_, grid_of(condition_), leaves_[0]};
  const slab_reader<T, assigning, Executor, X, false> x_reader_{call, on_, x_, grid_, leaves_[0]};
  slab_buffer<Executor, T> elements_{call, leaves_, checked_count(call, x_.extents()), bytes_each};
  working_array<Executor, bool, 1> flags_{shape<1>(elements_.capacity()), uninitialized};
  const slab_plan plan_{grid_, grid_.extent, elements_.capacity()};
};

template <class Executor, class Condition, class X>
auto extract_tiered(const Executor& on, const Condition& condition, const X& x) {
  check_spaces<Executor, typename Condition::space, typename X::space>();
  using result = array<operand_element<X>, 1, result_space<Executor, typename X::space>>;
  if (checked_count("extract", x.extents()) == 0) return result();
  return tiered_extraction<Executor, Condition, X>(on, condition, x).run();
}

/// Fills the result of `searchsorted` in an operand with tiered leaves. It halves the operand until
/// the halves fit, and leaves out those that no element of `x` falls in.
template <class Executor, class Places, class Sorted, class X>
void search_tiered(const Executor& on, const Places& places, const Sorted& sorted, const X& x) {
  const char* const call = "searchsorted";
  using S = operand_element<Sorted>;
  strata::fill(on, places, 0);
  const cell_grid grid = grid_for(sorted);
  if (places.empty() || grid.extent[0] == 0) return;
  const tiered_leaves leaves = leaves_of(sorted, x);
  const slab_reader<S, assigning, Executor, Sorted> reader(call, on, sorted, grid, leaves[0]);
  slab_buffer<Executor, S> buffer(call, leaves, grid.extent[0], sizeof(S));
  const auto read = [&](index_t first, index_t count) {
    reader.read({{first}, {count}}, buffer.shaped(shape{count}));
    return buffer.shaped(shape{count}).as_const();
  };
  // Each end of a stretch comes with the number of elements of `x` whose place is after that end.
  struct stretch {
    index_t first, last, after_first, after_last;
  };
  for (std::vector<stretch> waiting{{0, grid.extent[0], places.size(), 0}}; !waiting.empty();) {
    const stretch s = waiting.back();
    waiting.pop_back();
    if (s.after_first == s.after_last) continue;
    if (s.last - s.first <= buffer.capacity()) {
      loop_as(call, on, find_place_in_slab{s.first}, places,
              strata::lanes(read(s.first, s.last - s.first), 0), x);
      continue;
    }
    const index_t middle = s.first + (s.last - s.first) / 2;
    index_t after = 0;
    checked_reduction(call, on, returned<index_t>{&after}, reducer_of<index_t>(0UL, plus),
                      test_after{}, operand_of<false>(read(middle, 1).slice(0)), x);
    waiting.push_back({middle, s.last, after, s.after_last});
    waiting.push_back({s.first, middle, s.after_first, after});
  }
  if (Executor::on_gpu) wait_for_gpu(call);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail

// take, extract and searchsorted of operands that read tiered arrays.
#pragma once

#include "../../algorithms/cumsum.hpp"
#include "../../algorithms/select.hpp"
#include "slab_reader.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Copies an element of a slab to its position in the result of `take`.
template <class B>
struct copy_wanted {
  B* to;
  const B* from;
  index_t to_stride, from_stride;
  STRATA_HD void operator()(const wanted_element& wanted, index_t to_offset,
                            index_t from_offset) const {
    to[to_offset + wanted.position * to_stride] = from[from_offset + wanted.address * from_stride];
  }
};

/// Copies an element to its position in the result of `extract`, if its flag is set.
template <class B>
struct store_flagged {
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

/// Replaces a row's count of flags by the position in the result at which the row starts.
struct count_to_start {
  index_t first;
  STRATA_HD void operator()(index_t& count, index_t running_sum) const {
    count = first + running_sum - count;
  }
};

struct sorts_after {
  template <class S, class T>
  STRATA_HD bool operator()(const S& pivot, const T& x) const {
    return sorts_before{}(pivot, x);
  }
};

/// Searches the slab of the sorted operand that starts at index `first`. A value beyond the slab
/// gets the slab's end, which a later slab may then correct.
struct search_slab {
  index_t first;
  template <class Sorted, class T>
  STRATA_HD void operator()(index_t& position, const Sorted& sorted, const T& x) const {
    if (!sorts_before{}(sorted(0), x)) return;
    const bool is_beyond = sorts_before{}(sorted(sorted.size() - 1), x);
    position = first + (is_beyond ? sorted.size() : seq::lower_bound(sorted, x));
  }
};

inline namespace STRATA_BUILD {

/// `take` from elements in memory, by indices that read tiered arrays.
template <class Executor, class T, int N, class Space, class Indices>
auto take_by_slabs(const Executor& on, const view<const T, N, Space>& x, const Indices& indices,
                   int axis) {
  constexpr int m = Indices::rank;
  check_indices("take", on, indices, x.shape(), axis);
  auto result = new_result<T, Space>("take", taken_shape(x.shape(), indices.extents(), axis));
  if (result.empty()) return result;
  const tiered_leaves leaves = leaves_of(indices);
  const cell_grid grid = grid_for(indices);
  const slab_reader<index_t, cast_and_assign, Executor, Indices> reader("take", on, indices, grid,
                                                                        leaves[0]);
  slab_buffer<Executor, index_t> buffer("take", leaves, checked_count("take", indices.extents()),
                                        sizeof(index_t));
  dynamic_box in_result{};
  std::ranges::copy(result.shape(), in_result.shape.begin());
  slab_plan(grid, grid.extent, buffer.capacity())
      .for_each(grid.whole(), [&](const dynamic_box& box) {
        const auto slab = buffer.shaped(shape_of<m>(box));
        reader.read(box, slab);
        std::copy_n(box.offset.begin(), m, in_result.offset.begin() + axis);
        std::copy_n(box.shape.begin(), m, in_result.shape.begin() + axis);
        take_into(on, cropped(result.view(), in_result), x, slab.as_const(), axis);
      });
  if (Executor::on_gpu) wait_for_gpu("take");
  return result;
}

/// Fills the result of `take` from an operand that reads tiered arrays. It first sorts the indices
/// by the chunks that they refer to. An `axis` of -1 stands for all elements in C order.
template <class Executor, class T, int R, class Space, class X, class Indices>
void take_from_slabs(const Executor& on, const view<T, R, Space>& result, const X& x,
                     const Indices& indices, int axis) {
  constexpr int n = X::rank;
  constexpr index_t wanted_size = sizeof(wanted_element);
  const tiered_leaves leaves = leaves_of(x, indices);
  const cell_grid grid = grid_for(x);
  const shape<Indices::rank> index_shape = indices.extents();
  const index_t count = checked_count("take", index_shape);
  const slab_reader<T, cast_and_assign, Executor, X> reader("take", on, x, grid, leaves[0]);
  const reserved_memory reserved =
      reserve_memory("take", leaves, tier::host, saturated_product(count, 2 * wanted_size));
  take_schedule schedule(grid, axis, leaves[0], reserved.bytes);
  {
    const cell_grid index_grid = tiered_leaf_count<Indices> > 0
                                     ? grid_for(indices)
                                     : contiguous_cells(grid, listed(index_shape));
    const slab_reader<index_t, cast_and_assign, Executor, Indices> index_reader(
        "take", on, indices, index_grid, leaves[0]);
    slab_buffer<Executor, index_t> buffer("take", leaves, count, 2 * wanted_size);
    slab_plan(index_grid, index_grid.extent, buffer.capacity())
        .for_each(index_grid.whole(), [&](const dynamic_box& box) {
          const auto slab = buffer.shaped(shape_of<Indices::rank>(box));
          index_reader.read(box, slab);
          schedule.add(strata::to<host>(on, slab).data(), box, listed(index_shape));
        });
  }

  // From here on, the result is addressed as if the indices had one axis.
  const int along = greater(axis, 0);
  shape<n> extents = x.extents();
  for (int k = 0; k != n; ++k) extents[k] = k == along ? count : axis < 0 ? 1 : extents[k];
  const coords<n> to_strides = c_order("take", extents).strides;
  slab_buffer<Executor, T> elements("take", leaves, checked_count("take", x.extents()), sizeof(T));
  slab_buffer<Executor, wanted_element> list("take", leaves, count, wanted_size);
  const auto copy_slab = [&](const dynamic_box& box, std::span<const wanted_element> wanted) {
    const auto slab = elements.shaped(shape_of<n>(box));
    reader.read(box, slab);
    const shape<1> length(wanted.size());
    copy_views("take", on, list.shaped(length),
               view<const wanted_element, 1>(wanted.data(), length));
    offsets_operand<n> to{{}, {extents, to_strides}};
    offsets_operand<n> from{{}, {{}, slab.strides()}};
    layout<n> in_list;
    auto* first = as_bits(result).data();
    for (int k = 0; k != n && axis >= 0; ++k) {
      to.of.extents[k] = box.shape[k];
      if (k != axis) first += box.offset[k] * to_strides[k];
    }
    to.of.extents[along] = length[0];
    in_list.extents = from.of.extents = to.of.extents;
    to.of.strides[along] = from.of.strides[along] = 0;
    in_list.strides[along] = 1;
    loop_as("take", on,
            copy_wanted<bits_t<T>>{first, as_bits(slab).data(), to_strides[along],
                                   axis < 0 ? 1 : slab.strides()[axis]},
            view<const wanted_element, n, working_space<Executor>>(
                unchecked{}, list.shaped(length).data(), in_list),
            to, from);
  };
  schedule.for_each_slab(elements.capacity(), list.capacity(), copy_slab);
  if (Executor::on_gpu) wait_for_gpu("take");
}

/// `take` from an operand that reads tiered arrays. `extents` is the operand's shape, or only its
/// size if the call named no axis.
template <class Executor, class X, class Indices, int N>
auto take_tiered(const Executor& on, const X& x, const shape<N>& extents, const Indices& indices,
                 int axis) {
  check_spaces<Executor, typename X::space>();
  check_indices("take", on, indices, extents, axis);
  auto result = new_result<operand_element<X>, typename X::space>(
      "take", taken_shape(extents, indices.extents(), axis));
  if (!result.empty()) take_from_slabs(on, result.view(), x, indices, N == X::rank ? axis : -1);
  return result;
}

/// Runs `extract`, which gives elements in C order, while it reads the operand in the order of its
/// chunks. A row is all elements that share their indices on the axes before the last one that the
/// slabs cut. A first pass counts the flags in each row, which tells where the row starts in the
/// result, and a second pass copies the elements. If the counts of all rows do not fit in memory,
/// both passes run on one band of rows at a time.
template <class Executor, class Condition, class X>
class tiered_extraction {
  using T = operand_element<X>;
  using space = working_space<Executor>;
  static constexpr int n = X::rank;
  /// For each element of a slab: the element, its flag, its running count, and room for cumsum's
  /// totals or the counts of the rows.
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
    slab_plan(rows, rows.extent, table.capacity()).for_each(rows.whole(), [&](dynamic_box band) {
      const auto starts = table.shaped(shape_of<n>(band));
      for (int k = axis; k != n; ++k) band.shape[k] = grid_.extent[k];
      const index_t count = find_starts(band, axis, starts, done);
      if (is_one_band) allocate(count);
      done += count;
      if (count > 0) copy_flagged(band, axis, starts, as_bits(result.view()));
    });
    if (Executor::on_gpu) wait_for_gpu(call);
    return result;
  }

 private:
  static constexpr const char* call = "extract";

  /// The flags of a slab, as a matrix with one row for each row that crosses the slab.
  view<const bool, 2, space> read_flags(const dynamic_box& box, int axis) {
    const view<bool, n, space> flags(flags_.data(), shape_of<n>(box));
    if (same_shape_) {
      condition_reader_.read(box, {flags.data(), shape_of<Condition::rank>(box)});
    } else {
      const coords<n> strides = c_order(call, x_.extents()).strides;
      index_t first = 0;
      for (int k = 0; k != n; ++k) first += box.offset[k] * strides[k];
      bool* to = flags.data();
      for_each_box_in_range(listed(condition_.extents()), first, flags.size(),
                            [&](const dynamic_box& in_condition) {
                              const view<bool, Condition::rank, space> slab(
                                  to, shape_of<Condition::rank>(in_condition));
                              condition_reader_.read(in_condition, slab);
                              to += slab.size();
                            });
    }
    index_t rows = 1;
    for (int k = 0; k != axis; ++k) rows *= box.shape[k];
    return flags.reshaped(shape<2>(rows, -1));
  }

  index_t count_flags() {
    index_t count = 0;
    plan_.for_each(grid_.whole(), [&](const dynamic_box& box) {
      count += strata::count_nonzero(on_, read_flags(box, 0));
    });
    return count;
  }

  /// The entries of a band's table for the rows of a slab.
  static auto rows_in(dynamic_box box, const dynamic_box& band,
                      const view<index_t, n, space>& table) {
    for (int k = 0; k != n; ++k) box.offset[k] -= band.offset[k];
    return cropped(table, box);
  }

  /// Sets where each row of a band starts in the result, given that the band starts at `first`.
  /// Returns the band's count of flags.
  index_t find_starts(const dynamic_box& band, int axis, const view<index_t, n, space>& starts,
                      index_t first) {
    strata::fill(on_, starts, 0);
    plan_.for_each(band, [&](const dynamic_box& box) {
      const auto row_entries = rows_in(box, band, starts);
      const auto counts = strata::count_nonzero(on_, read_flags(box, axis), 1);
      loop_as(call, on_, add_count{}, row_entries, counts.reshaped(row_entries.shape()));
    });
    const auto sums = cumsum_dense(on_, flat(starts).as_const(), 0);
    loop_as(call, on_, count_to_start{first}, flat(starts), sums);
    if (Executor::on_gpu) wait_for_gpu(call);
    return sums.at(sums.size() - 1);
  }

  template <class B, class Space>
  void copy_flagged(const dynamic_box& band, int axis, const view<index_t, n, space>& starts,
                    const view<B, 1, Space>& result) {
    plan_.for_each(band, [&](const dynamic_box& box) {
      const auto flags = read_flags(box, axis);
      if (strata::count_nonzero(on_, flags) == 0) return;
      const auto slab = elements_.shaped(shape_of<n>(box));
      x_reader_.read(box, slab);
      const auto row_entries = rows_in(box, band, starts);
      const auto sums = cumsum_dense(on_, flags, 1);
      loop_as(call, on_, store_flagged<B>{result.data(), result.size()},
              flags.reshaped(slab.shape()), as_bits(slab.as_const()), row_entries.as_const(),
              sums.reshaped(slab.shape()));
      loop_as(call, on_, add_count{}, row_entries,
              sums.slice(all, -1).reshaped(row_entries.shape()));
    });
  }

  /// If the condition and the operand differ in shape, each slab must be contiguous in C order, so
  /// that the same elements can be found in both.
  template <class Operand>
  cell_grid grid_of(const Operand& operand) const {
    const auto chunks = tiered_leaf_count<X> > 0 ? grid_for(x_) : grid_for(condition_);
    return same_shape_ ? chunks : contiguous_cells(chunks, listed(operand.extents()));
  }

  Executor on_;
  const Condition& condition_;
  const X& x_;
  const bool same_shape_ = std::ranges::equal(condition_.extents(), x_.extents());
  const tiered_leaves leaves_ = leaves_of(x_, condition_);
  const cell_grid grid_ = grid_of(x_);
  const slab_reader<bool, flag_nonzero, Executor, Condition, false> condition_reader_{
      call, on_, condition_, grid_of(condition_), leaves_[0]};
  const slab_reader<T, cast_and_assign, Executor, X, false> x_reader_{call, on_, x_, grid_,
                                                                      leaves_[0]};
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

/// Fills the result of `searchsorted` for a sorted operand that reads tiered arrays. It bisects
/// that operand until an interval fits in memory, and skips the intervals that no element of `x`
/// falls in.
template <class Executor, class Positions, class Sorted, class X>
void search_tiered(const Executor& on, const Positions& positions, const Sorted& sorted,
                   const X& x) {
  const char* const call = "searchsorted";
  using S = operand_element<Sorted>;
  strata::fill(on, positions, 0);
  const cell_grid grid = grid_for(sorted);
  if (positions.empty() || grid.extent[0] == 0) return;
  const tiered_leaves leaves = leaves_of(sorted, x);
  const slab_reader<S, cast_and_assign, Executor, Sorted> reader(call, on, sorted, grid, leaves[0]);
  slab_buffer<Executor, S> buffer(call, leaves, grid.extent[0], sizeof(S));
  const auto read = [&](index_t first, index_t count) {
    reader.read({{first}, {count}}, buffer.shaped(shape{count}));
    return buffer.shaped(shape{count}).as_const();
  };
  // `after_first` and `after_last` count the elements of `x` that belong after each end.
  struct interval {
    index_t first, last, after_first, after_last;
  };
  for (std::vector<interval> pending{{0, grid.extent[0], positions.size(), 0}}; !pending.empty();) {
    const interval s = pending.back();
    pending.pop_back();
    if (s.after_first == s.after_last) continue;
    if (s.last - s.first <= buffer.capacity()) {
      loop_as(call, on, search_slab{s.first}, positions,
              strata::lanes(read(s.first, s.last - s.first), 0), x);
      continue;
    }
    const index_t middle = s.first + (s.last - s.first) / 2;
    index_t after = 0;
    checked_reduction(call, on, returned<index_t>{&after}, reducer_of<index_t>(0UL, plus),
                      sorts_after{}, make_view_operand<false>(read(middle, 1).slice(0)), x);
    pending.push_back({middle, s.last, after, s.after_last});
    pending.push_back({s.first, middle, s.after_first, after});
  }
  if (Executor::on_gpu) wait_for_gpu(call);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail

// Cuts an operand's region into pieces at the borders of chunks, and checks operands for overlap.
#include "chunk_mapping.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// The elements that the indices from `i` on stand for under an edge rule: `count` of them, which
/// start at `index` and lie `direction` apart.
struct stretch {
  index_t index, direction, count;
};

stretch stretch_at(index_t i, index_t extent, edge_rule rule) {
  if (i >= 0 && i < extent) return {i, 1, extent - i};
  const edge_map map = edge_map::of(rule, extent);
  const auto index_for = [&](index_t beyond) {
    const index_t near = map.period != 0 ? beyond % map.period : beyond;
    return near >= 0 && near < extent ? near : map.inside(near, near < 0, extent);
  };
  const index_t index = index_for(i);
  const index_t most = i < 0 ? -i : max_index;
  if (map.slope == 0) return {index, 0, most};
  // The next index may not continue the stretch, as where the rule wraps or repeats an end.
  const index_t direction = index_for(i + 1) - index;
  if (magnitude(direction) != 1) return {index, 0, 1};
  return {index, direction, lesser(most, direction > 0 ? extent - index : index + 1)};
}

}  // namespace

mapped_operand::mapped_operand(const array_use& given, int loop_rank)
    : use(given), of(*given.of), array(array_of(of)), mode(given.mode) {
  loop_axis_.fill(-1);
  own_axis_.fill(-1);
  for (int k = of.rank - 1, axis = loop_rank; k >= 0; --k) {
    if ((use.inner >> k & 1U) != 0) continue;
    --axis;
    if (of.extent[k] - (has_edges(k) ? 0 : margins(k)) == 1) continue;
    loop_axis_[k] = axis;
    own_axis_[axis] = k;
  }
}

index_t mapped_operand::chunks_along(int k) const {
  if (of.step[k] == 0) return 1;
  return lesser(of.extent[k], pieces_of((of.extent[k] - 1) * magnitude(of.step[k]) + 1,
                                        array.shape.chunk[of.base[k]]));
}

void mapped_operand::check_chunk_counts(const char* call) const {
  constexpr index_t most_along_axis = 1 << 24;
  constexpr index_t most_in_subarray = 1 << 20;
  index_t in_subarray = 1;
  for (int k = 0; k < of.rank; ++k) {
    const index_t count = chunks_along(k);
    if ((use.inner >> k & 1U) != 0) in_subarray *= count;
    if (count <= most_along_axis && in_subarray <= most_in_subarray) continue;
    fail<shape_error>(
        call, ": operand ", use.operand, " has more than ",
        count > most_along_axis ? most_along_axis : most_in_subarray,
        count > most_along_axis ? " chunks along an axis" : " chunks in a lane or sub-view",
        "; use larger chunks or a slice");
  }
}

void mapped_operand::check_margins(const char* call) const {
  constexpr double most_bytes = 0x1p48;
  double bytes = array.shape.size;
  for (int k = 0; k < of.rank; ++k) bytes *= static_cast<double>(margins(k) + 1);
  if (bytes <= most_bytes) return;
  fail<memory_error>(call, ": one window of operand ", use.operand,
                     " is larger than any budget; use a smaller radius");
}

index_t mapped_operand::within_chunk(int k, index_t index, index_t step) const {
  if (step == 0) return max_index;
  const index_t size = array.shape.chunk[of.base[k]];
  return step > 0 ? pieces_of(size - index % size, step) : index % size / -step + 1;
}

index_t mapped_operand::period(int axis) const {
  const int k = own_axis_[axis];
  if (k < 0 || of.step[k] == 0) return 0;
  return lesser(of.extent[k], pieces_of(array.shape.chunk[of.base[k]], magnitude(of.step[k])));
}

index_t mapped_operand::to_border(int axis, index_t from) const {
  const int k = own_axis_[axis];
  const index_t centre = from + (has_edges(k) ? 0 : use.before[k]);
  return within_chunk(k, of.origin[of.base[k]] + centre * of.step[k], of.step[k]);
}

index_list mapped_operand::region(const index_list& tile_extent) const {
  index_list extents{};
  for (int k = 0; k < of.rank; ++k) {
    extents[k] = (use.inner >> k & 1U) != 0
                     ? of.extent[k]
                     : (loop_axis_[k] >= 0 ? tile_extent[loop_axis_[k]] : 1) + margins(k);
  }
  return extents;
}

index_t mapped_operand::repeat_length(int k) const {
  if (greater(use.before[k], use.after[k]) <= of.extent[k]) return 0;
  return edge_map::of(use.edges[k], of.extent[k]).period;
}

std::vector<axis_run> mapped_operand::runs(int k, const loop_tile& t) const {
  const index_t first =
      (loop_axis_[k] >= 0 ? t.offset[loop_axis_[k]] : 0) - (has_edges(k) ? use.before[k] : 0);
  std::vector<axis_run> all;
  const index_t whole = region(t.shape)[k];
  const index_t length = repeat_length(k) != 0 ? lesser(whole, repeat_length(k)) : whole;
  for (index_t at = 0; at < length; at += all.back().count) {
    const stretch s = stretch_at(first + at, of.extent[k], use.edges[k]);
    const index_t index = of.origin[of.base[k]] + s.index * of.step[k];
    const index_t step = s.direction * of.step[k];
    all.push_back({at, std::min({length - at, s.count, within_chunk(k, index, step)}), index, step,
                   use.edges[k] == edge_rule::constant && s.direction == 0});
  }
  return all;
}

void mapped_operand::for_each_piece(const loop_tile& t,
                                    const std::function<void(const piece&)>& visit) const {
  std::array<std::vector<axis_run>, max_rank> along;
  for (int k = 0; k < of.rank; ++k) along[k] = runs(k, t);
  if (product(region(t.shape), of.rank) == 0) return;
  for (index_list digit{};;) {
    piece p{{}, {}, of.origin, -1};
    for (int k = 0; k < of.rank; ++k) {
      const axis_run& r = along[k][digit[k]];
      p.offset[k] = r.at;
      p.shape[k] = r.count;
      p.step[k] = r.step;
      if (of.step[k] != 0) p.index[of.base[k]] = r.index;
    }
    for (int c = 0; c < std::ssize(use.constants) && p.constant < 0; ++c) {
      const int k = use.constants[c].axis;
      if (along[k][digit[k]].is_constant) p.constant = c;
    }
    visit(p);
    int k = of.rank - 1;
    while (k >= 0 && ++digit[k] == std::ssize(along[k])) digit[k--] = 0;
    if (k < 0) return;
  }
}

untyped_view mapped_operand::gather_view(const loop_tile& t, char* data) const {
  untyped_view p{data, region(t.shape), {}};
  index_t stride = 1;
  for (int base = max_rank - 1; base >= -1; --base) {
    for (int k = 0; k < of.rank; ++k) {
      if ((of.step[k] != 0 ? of.base[k] : -1) != base) continue;
      p.stride[k] = std::exchange(stride, stride * p.extent[k]);
    }
  }
  return p;
}

void mapped_operand::repeat_periods(const char* call, const untyped_view& gathered) const {
  untyped_view filled = gathered;
  for (int k = 0; k < of.rank; ++k) {
    if (repeat_length(k) != 0) filled.extent[k] = lesser(filled.extent[k], repeat_length(k));
  }
  for (int k = 0; k < of.rank; ++k) {
    // Each copy doubles what is filled.
    while (filled.extent[k] < gathered.extent[k]) {
      untyped_view from = filled;
      from.extent[k] = lesser(filled.extent[k], gathered.extent[k] - filled.extent[k]);
      untyped_view to = from;
      to.data += filled.extent[k] * filled.stride[k] * array.shape.size;
      copy_untyped(call, use.copier, of.rank, array.shape.size, to, from);
      filled.extent[k] += from.extent[k];
    }
  }
}

untyped_view mapped_operand::view_of_piece(const piece& p, char* data, const index_list& first,
                                           const index_list& room) const {
  const index_list strides = dense_strides(room, array.shape.rank);
  untyped_view result{data, p.shape, {}};
  for (int base = 0; base < array.shape.rank; ++base)
    result.data += (p.index[base] - first[base]) * strides[base] * array.shape.size;
  for (int k = 0; k < of.rank; ++k)
    result.stride[k] = p.shape[k] > 1 ? p.step[k] * strides[of.base[k]] : 1;
  return result;
}

chunk_box mapped_operand::bounding_box(const piece& p) const {
  chunk_box box{{p.index, {}}, array.shape.chunk_at(p.index), {}};
  box.shape.fill(1);
  for (int k = 0; k < of.rank; ++k) {
    const index_t reach = (p.shape[k] - 1) * p.step[k];
    box.offset[of.base[k]] += lesser<index_t>(reach, 0);
    box.shape[of.base[k]] += magnitude(reach);
  }
  box.room = box.shape;
  return box;
}

bool mapped_operand::covers(const chunk_box& whole) const {
  index_list count;
  count.fill(1);
  for (int k = 0; k < of.rank; ++k) {
    if (magnitude(of.step[k]) != 1) continue;
    const index_t base = of.base[k];
    const index_t low = of.origin[base] + lesser<index_t>((of.extent[k] - 1) * of.step[k], 0);
    if (low <= whole.offset[base] && whole.offset[base] + whole.shape[base] <= low + of.extent[k])
      count[base] = whole.shape[base];
  }
  return product(count, array.shape.rank) == product(whole.shape, array.shape.rank);
}

void copy_untyped(const char* call, loop_copier copier, int rank, int size, const untyped_view& to,
                  const untyped_view& from) {
  track tracks[2] = {track_at(to, rank, size, access::discard),
                     track_at(from, rank, size, access::read)};
  loop l{rank, {}, tracks, 2};
  std::reverse_copy(to.extent.begin(), to.extent.begin() + rank, l.extent);
  copier({call, l, false, false});
}

void check_tiered_overlap(const tiered_loop& l, std::vector<mapped_operand>& operands) {
  for (mapped_operand& written : operands) {
    if (!written.is_written()) continue;
    // Describe this array's operands as tracks, as if the array were dense bytes at address 0.
    const chunk_grid& g = written.array.shape;
    const index_list strides = dense_strides(g.extent, g.rank);
    std::vector<track> tracks;
    std::deque<footprint> wholes;
    std::size_t own = 0;
    for (const mapped_operand& o : operands) {
      if (&o.array != &written.array || product(o.of.extent, o.of.rank) == 0) continue;
      if (&o == &written) own = tracks.size();
      track& t = tracks.emplace_back(
          track{nullptr, offset_of(o.of.origin, strides), {}, 1, o.use.mode, false, o.use.operand});
      footprint& whole = wholes.emplace_back(footprint{o.of.rank, {}, {}, 0, 0, false, 1});
      for (int k = 0; k < o.of.rank; ++k) {
        whole.extent[k] = o.of.extent[k];
        whole.stride[k] = o.of.extent[k] > 1 ? o.of.step[k] * strides[o.of.base[k]] : 0;
      }
      for (int axis = 0; axis < l.rank; ++axis)
        t.stride[axis] = o.moves_on(axis) ? whole.stride[o.own_axis(axis)] : 0;
      if (o.use.inner != 0 || o.use.is_window || o.is_result()) t.whole = &whole;
    }
    if (tracks.size() < 2) continue;
    loop all{l.rank, {}, tracks.data(), static_cast<int>(tracks.size())};
    std::copy_n(l.extent.begin(), l.rank, all.extent);
    check_overlap(l.call, all);
    for (const track& t : tracks) {
      if (t.aliased) {
        fail<overlap_error>(
            l.call, ": operand ", t.operand,
            " is tiered and may overlap a written one; copy it to a temporary first");
      }
      if (&t != &tracks[own] && same_elements(all, t, tracks[own])) written.mode = access::write;
    }
  }
}

}  // namespace strata::inline STRATA_ABI::detail

// Finds the cells of a thread block's brick, and makes the call for one cell. plan/gpu/stencil.hpp
// explains bricks. Needs no standard header.
#pragma once

#include "../pack.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Takes the results of a loop's calls. A reduction has a sink that accumulates them.
struct no_sink {
  template <class Call>
  STRATA_DEVICE void take(const Call& call) const {
    call();
  }
};

/// A cell of a brick. Its coordinates count from the brick's first cell.
struct brick_cell {
  int stage, layer, row, column;
};

template <class Body, int Rank>
class brick;

template <class Function, class... Slots, int Rank>
class brick<body<Function, Slots...>, Rank> {
  using body_type = body<Function, Slots...>;
  static constexpr int track_count = body_type::track_capacity;
  static constexpr int axis_count = lesser(Rank, 3);

 public:
  STRATA_DEVICE brick(const kernel_params<track_count>& params, unsigned turn) : launch(params) {
    const unsigned number = Rank < 3 ? turn : launch.grid.bands.brick_in(turn);
    locate<Rank>(launch, number, at_, [&](int d, int index) {
      if (d < axis_count) {
        first_[d] = index * launch.grid.brick[d].size;
      } else if (body_type::has_edges) {
        is_interior_ &= launch.grid.interior[d].has(index);
      }
    });
    first_[0] -= launch.grid.least_phase;
    STRATA_UNROLL
    for (int k = 0; k < track_count; ++k)
      at_[k] -= launch.grid.least_phase * launch.tracks[k].along;
  }

  /// The first cell of a thread whose packs have P elements.
  template <int P>
  STRATA_DEVICE brick_cell cell_of(unsigned thread) const {
    const int layer = static_cast<int>(thread >> launch.grid.group_shift);
    return {0, layer, 0, (static_cast<int>(thread) - (layer << launch.grid.group_shift)) * P};
  }

  /// A cell's index on one of the loop's first three axes.
  STRATA_DEVICE int index(const brick_cell& c, int d) const {
    const brick_axis& axis = launch.grid.brick[d];
    return first_[d] + c.row * axis.row_step +
           (d == 0 ? c.column : c.stage * axis.stage_step + c.layer * axis.layer_step);
  }

  STRATA_DEVICE unsigned offset(const brick_cell& c, int track) const {
    const gpu_track& t = launch.tracks[track];
    return at_[track] + c.stage * t.stage + c.layer * t.layer + c.row * t.across +
           c.column * t.along;
  }

  STRATA_DEVICE void find(const brick_cell& c, unsigned (&offsets)[track_count]) const {
    STRATA_UNROLL
    for (int k = 0; k < track_count; ++k) offsets[k] = offset(c, k);
  }

  /// Whether a cell lies within the loop on the axes from First on.
  template <int First = 0>
  STRATA_DEVICE bool exists(const brick_cell& c) const {
    bool within = true;
    STRATA_UNROLL
    for (int d = First; d < axis_count; ++d)
      within &=
          static_cast<unsigned>(index(c, d)) < static_cast<unsigned>(launch.grid.brick[d].extent);
    return within;
  }

  /// Whether all rows of the pack that starts at a cell lie within the loop and meet no edge, on
  /// the axes from First on.
  template <int First = 0>
  STRATA_DEVICE bool is_interior(const brick_cell& c) const {
    bool inside = is_interior_;
    STRATA_UNROLL
    for (int d = First; d < axis_count; ++d) inside &= launch.grid.interior[d].has(index(c, d));
    return inside;
  }

  /// Makes the call for one cell. `inside` promises that no window meets an edge there.
  template <class Sink>
  STRATA_DEVICE void call(const body_type& b, const brick_cell& c, bool inside, Sink& sink) const {
    pack_set<body_type, 1, pack_kind::masked> packs;
    find(c, packs.where.at);
    packs.finish_loads(launch.tracks);
    sink.take([&] { return packs.call(b, launch.tracks, 0, inside); });
    packs.store(launch.tracks);
  }

  /// Asks the cache for what a cell reads that no earlier row has read.
  STRATA_DEVICE void prefetch(const brick_cell& c) const { (prefetch_for<Slots>(c), ...); }

  const kernel_params<track_count>& launch;

 private:
  template <class Slot>
  STRATA_DEVICE void prefetch_for([[maybe_unused]] const brick_cell& c) const {
    if constexpr (is_window<Slot> || Slot::mode == access::read) {
      const gpu_track& t = launch.tracks[Slot::track];
      prefetch_line(t.data +
                    static_cast<int>(offset(c, Slot::track) + (is_window<Slot> ? t.ahead : 0)));
    }
  }

  unsigned at_[track_count];  // the tracks' offsets at the first cell
  int first_[3] = {};         // the first cell's indices on the loop's first three axes
  bool is_interior_ = true;   // on the further axes
};

}  // namespace strata::inline STRATA_ABI::detail

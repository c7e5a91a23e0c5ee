// Works out the moves and messages that fill the ghost cells of some arrays on one rank.
//
// Each ghost is traced back, axis by axis, to a point that some rank owns or to a constant. No
// ghost is made from another, so walls, periodic axes and corners all take one pass, and each other
// rank gets at most one message.
#pragma once

#include <map>

#include "collective.hpp"
#include "decomposition.hpp"
#include "moves.hpp"

namespace strata::inline STRATA_ABI::detail {

enum class wall_rule : char { keep, even, odd, nearest, constant };

/// All that a plan depends on in one array. The first array of move_addresses is the buffer of sent
/// messages, the second that of received ones, and then each array has two: the address of its
/// first own point, and that of its constants, which lie in the order of `walls`.
template <int N>
struct ghosted_array {
  static constexpr int most = (move_addresses::most - 2) / 2;
  static int points_address(int number) { return 2 + 2 * number; }
  static int constants_address(int number) { return 3 + 2 * number; }

  friend bool operator==(const ghosted_array&, const ghosted_array&) = default;

  int element_size = 0;
  coords<N> strides;
  word_change negation{};
  unsigned faces = 0;  // bit k is set if the points lie on faces along axis k
  wall_rule walls[N][2] = {};
};

template <int N>
class ghost_plan {
 public:
  /// `depth` is at most the extent of any subdomain.
  ghost_plan(const decomposition<N>& partition, int rank, const shape<N>& depth,
             const std::vector<ghosted_array<N>>& arrays)
      : partition_(partition),
        rank_(rank),
        position_(partition.grid_position(rank)),
        depth_(depth) {
    for (std::size_t k = 0; k != arrays.size(); ++k) add_array(static_cast<int>(k), arrays[k]);
    sent_bytes = lay_out(outgoing_, &box_move::to, packs, sends);
    received_bytes = lay_out(incoming_, &box_move::from, unpacks, receives);
  }

  std::vector<box_move> packs;  // these also fill the ghosts that need no other rank
  std::vector<box_move> unpacks;
  std::vector<packet> sends, receives;
  index_t sent_bytes = 0, received_bytes = 0;

 private:
  /// Consecutive points along one axis that get their values in one way. Ranks are given by their
  /// positions on that axis, and indices count from each one's first own point.
  struct run {
    index_t receiver, to, length;
    index_t owner, from, step;
    bool is_ghost = false, negates = false;
    int constant_side = -1;
  };

  struct message_moves {
    std::vector<box_move> moves;
    index_t bytes = 0;
  };

  /// The run of the one ghost at an index of the whole array. Its length is 0 beyond a wall that
  /// keeps its ghosts.
  run trace(const ghosted_array<N>& a, int k, index_t receiver, index_t index) const {
    const bool on_faces = (a.faces >> k & 1U) != 0;
    const index_t points = partition_.points_along(k, a.faces);
    run r{receiver, index - partition_.start_of(k, receiver), 1, receiver, 0, 0, true};
    if (partition_.periodic[k] != 0) {
      index = (index + points) % points;
    } else if (index < 0 || index >= points) {
      const int side = index < 0 ? 0 : 1;
      const wall_rule rule = a.walls[k][side];
      r.length = rule == wall_rule::keep ? 0 : 1;
      r.negates = rule == wall_rule::odd;
      r.constant_side = rule == wall_rule::constant ? side : -1;
      if (rule == wall_rule::keep || rule == wall_rule::constant) return r;
      const index_t end = side == 0 ? 0 : points - 1;
      index = rule == wall_rule::nearest ? end : 2 * end - index + (on_faces ? 0 : 2 * side - 1);
    }
    r.owner = partition_.owner_of(k, index);
    r.from = index - partition_.start_of(k, r.owner);
    return r;
  }

  /// The runs of a rank's own points and of its ghosts on axis k.
  std::vector<run> runs_of(const ghosted_array<N>& a, int k, index_t receiver) const {
    const index_t start = partition_.start_of(k, receiver);
    const index_t count = partition_.end_of(k, receiver, a.faces) - start;
    std::vector<run> runs;
    if (count > 0) runs.push_back({receiver, 0, count, receiver, 0, 1});
    for (const index_t first : {start - depth_[k], start + count}) {
      for (index_t index = first; index != first + depth_[k]; ++index) {
        const run r = trace(a, k, receiver, index);
        if (r.length > 0 && (runs.empty() || !extend(runs.back(), r))) runs.push_back(r);
      }
    }
    return runs;
  }

  static bool extend(run& r, const run& next) {
    const index_t step = r.length == 1 ? next.from - r.from : r.step;
    if (!r.is_ghost || next.to != r.to + r.length || next.from != r.from + r.length * step ||
        next.owner != r.owner || next.negates != r.negates || next.constant_side != r.constant_side)
      return false;
    r.step = step;
    ++r.length;
    return true;
  }

  /// The runs of all ranks on axis k that take their values from this rank's points. In thin
  /// subdomains, a mirror image may lie two ranks away.
  std::vector<run> runs_from_here(const ghosted_array<N>& a, int k) const {
    const index_t ranks = partition_.grid[k];
    std::vector<run> runs;
    for (index_t i = 0; i != lesser<index_t>(ranks, 5); ++i) {
      for (const run& r : runs_of(a, k, (position_[k] + 2 * ranks - 2 + i) % ranks)) {
        if (r.owner == position_[k] && r.constant_side < 0) runs.push_back(r);
      }
    }
    return runs;
  }

  /// Calls `visit` for each choice of one run on every axis that has ghosts in it. Both ends of a
  /// message get its boxes in the same order from this.
  template <class Visit>
  static void for_each_box(const std::vector<run> (&runs)[N], const Visit& visit) {
    index_t count = 1;
    for (const auto& along : runs) count *= std::ssize(along);
    for (index_t number = 0; number != count; ++number) {
      run box[N];
      index_t rest = number;
      for (int k = N - 1; k >= 0; rest /= std::ssize(runs[k--]))
        box[k] = runs[k][rest % std::ssize(runs[k])];
      if (std::ranges::any_of(box, &run::is_ghost)) visit(box);
    }
  }

  int rank_at(const run (&box)[N], index_t run::* position) const {
    index_t rank = 0;
    for (int k = 0; k != N; ++k) rank = rank * partition_.grid[k] + box[k].*position;
    return static_cast<int>(rank);
  }

  /// One end of a move.
  struct move_end {
    box_move::place place;
    coords<N> strides;  // bytes
  };

  static move_end in_array(int number, const ghosted_array<N>& a, const run (&box)[N],
                           bool is_source) {
    move_end e{{a.points_address(number), 0}, {}};
    for (int k = 0; k != N; ++k) {
      const index_t stride = a.strides[k] * a.element_size;
      e.place.start += (is_source ? box[k].from : box[k].to) * stride;
      e.strides[k] = (is_source ? box[k].step : 1) * stride;
    }
    return e;
  }

  /// Makes room for a box at the end of a message.
  static move_end in_message(int buffer, message_moves& message, int element_size,
                             const run (&box)[N]) {
    move_end e{{buffer, message.bytes}, {}};
    index_t bytes = element_size;
    for (int k = N - 1; k >= 0; bytes *= box[k--].length) e.strides[k] = bytes;
    message.bytes += round_up(bytes, 8);
    return e;
  }

  /// The signs of the axes from `first_signed` on apply.
  static box_move move_between(const move_end& to, const move_end& from, const ghosted_array<N>& a,
                               const run (&box)[N], int first_signed) {
    const bool negates =
        std::count_if(box + first_signed, box + N, std::mem_fn(&run::negates)) % 2 != 0;
    box_move m = box_move::of_element(to.place, from.place, a.element_size,
                                      negates ? a.negation : word_change{});
    for (int k = N - 1; k >= 0; --k)
      m.add_outer_axis(box_move::axis{box[k].length, to.strides[k], from.strides[k]});
    return m;
  }

  void add_array(int number, const ghosted_array<N>& a) {
    std::vector<run> runs[N];
    for (int k = 0; k != N; ++k) runs[k] = runs_of(a, k, position_[k]);
    for_each_box(runs, [&](const run(&box)[N]) {
      const move_end to = in_array(number, a, box, false);
      // As in numpy.pad, a later axis applies its rule to what the earlier axes have made.
      for (int k = N - 1; k >= 0; --k) {
        if (box[k].constant_side < 0) continue;
        const move_end constant{
            {a.constants_address(number), (2 * k + box[k].constant_side) * index_t{a.element_size}},
            {}};
        return packs.push_back(move_between(to, constant, a, box, k));
      }
      const int owner = rank_at(box, &run::owner);
      if (owner == rank_)
        return packs.push_back(move_between(to, in_array(number, a, box, true), a, box, 0));
      message_moves& message = incoming_[owner];
      message.moves.push_back(
          move_between(to, in_message(1, message, a.element_size, box), a, box, N));
    });

    for (int k = 0; k != N; ++k) runs[k] = runs_from_here(a, k);
    for_each_box(runs, [&](const run(&box)[N]) {
      const int receiver = rank_at(box, &run::receiver);
      if (receiver == rank_) return;
      message_moves& message = outgoing_[receiver];
      message.moves.push_back(move_between(in_message(0, message, a.element_size, box),
                                           in_array(number, a, box, true), a, box, 0));
    });
  }

  /// Places the messages one after the other in a buffer, and returns its size.
  static index_t lay_out(const std::map<int, message_moves>& by_rank,
                         box_move::place box_move::* in_buffer, std::vector<box_move>& moves,
                         std::vector<packet>& packets) {
    constexpr index_t largest = 1 << 30;  // MPI counts in int
    index_t start = 0;
    for (const auto& [rank, message] : by_rank) {
      for (const box_move& m : message.moves) (moves.emplace_back(m).*in_buffer).start += start;
      for (index_t done = 0; done < message.bytes; done += largest)
        packets.push_back(
            {rank, start + done, static_cast<int>(lesser(message.bytes - done, largest))});
      start += message.bytes;
    }
    return start;
  }

  const decomposition<N>& partition_;
  int rank_;
  coords<N> position_;
  shape<N> depth_;
  std::map<int, message_moves> outgoing_, incoming_;
};

}  // namespace strata::inline STRATA_ABI::detail

// Works out the moves and messages that fill the ghost cells of some arrays on one rank.
//
// Each ghost is traced back, axis by axis, to a point of this rank, an element of a message, or a
// constant. No ghost is made from another, so walls, periodic axes and corners all take one pass.
// Each other rank gets at most one message, and the messages do not depend on the walls.
#pragma once

#include <map>

#include "collective.hpp"
#include "decomposition.hpp"
#include "moves.hpp"

namespace strata::inline STRATA_ABI::detail {

enum class wall_rule : char { keep, even, odd, nearest, constant };

/// All that a plan depends on in one array. After the buffers, each array has two move_addresses:
/// that of its first own point, and that of its constants, which lie in the order of `walls`.
template <int N>
struct ghosted_array {
  static constexpr int most = (move_addresses::most - 2) / 2;
  static int points_address(int number) { return 2 + 2 * number; }
  static int constants_address(int number) { return 3 + 2 * number; }

  friend bool operator==(const ghosted_array&, const ghosted_array&) = default;

  bool has_same_messages(const ghosted_array& other) const {
    return element_size == other.element_size && faces == other.faces;
  }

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
    for (std::size_t k = 0; k != arrays.size(); ++k) {
      add_sends(static_cast<int>(k), arrays[k]);
      add_ghosts(static_cast<int>(k), arrays[k]);
    }
    sent_bytes = lay_out(outgoing_, &box_move::to, packs, sends);
    received_bytes = lay_out(incoming_, &box_move::from, unpacks, receives);
  }

  std::vector<box_move> packs;  // these also fill the ghosts that need no other rank
  std::vector<box_move> unpacks;
  std::vector<packet> sends, receives;
  index_t sent_bytes = 0, received_bytes = 0;

 private:
  /// Consecutive points along one axis that one rank needs and one owns. Ranks are given by their
  /// positions on that axis, and indices count from each one's first own point.
  struct run {
    index_t receiver, to, length;
    index_t owner, from;
    bool is_ghost;
  };

  /// Consecutive points along one axis that take their values from one run, or from a constant.
  struct image {
    index_t to, length;
    index_t run_number, from, step;  // `from` counts from the start of that run
    bool is_ghost, negates = false;
    int constant_side = -1;
  };

  struct message_moves {
    std::vector<box_move> moves;
    index_t bytes = 0;
  };

  /// One end of a move.
  struct move_end {
    box_move::place place;
    coords<N> strides;  // bytes
  };

  /// The runs of a rank's own points on axis k, and of those of its ghosts that lie beyond no wall.
  std::vector<run> runs_of(unsigned faces, int k, index_t receiver) const {
    const index_t points = partition_.points_along(k, faces);
    const index_t start = partition_.start_of(k, receiver);
    const index_t count = partition_.end_of(k, receiver, faces) - start;
    std::vector<run> runs;
    if (count > 0) runs.push_back({receiver, 0, count, receiver, 0, false});
    for (const index_t to : {-depth_[k], count}) {
      const bool is_beyond = start + to < 0 || start + to >= points;
      if (depth_[k] == 0 || (is_beyond && partition_.periodic[k] == 0)) continue;
      const index_t index = (start + to + points) % points;
      const index_t owner = partition_.owner_of(k, index);
      runs.push_back({receiver, to, depth_[k], owner, index - partition_.start_of(k, owner), true});
    }
    return runs;
  }

  /// The runs of this rank and its neighbours on axis k that this rank owns.
  std::vector<run> runs_from_here(unsigned faces, int k) const {
    const index_t ranks = partition_.grid[k];
    std::vector<run> runs;
    for (index_t i = 0; i != lesser<index_t>(ranks, 3); ++i) {
      for (const run& r : runs_of(faces, k, (position_[k] + ranks - 1 + i) % ranks)) {
        if (r.owner == position_[k]) runs.push_back(r);
      }
    }
    return runs;
  }

  /// This rank's runs as they are, and the ghosts that its walls fill.
  std::vector<image> images_of(const ghosted_array<N>& a, int k,
                               const std::vector<run>& runs) const {
    std::vector<image> images;
    for (index_t i = 0; i != std::ssize(runs); ++i)
      images.push_back({runs[i].to, runs[i].length, i, 0, 1, runs[i].is_ghost});
    for (int side = 0; side != 2 && depth_[k] > 0 && partition_.periodic[k] == 0; ++side) {
      const wall_rule rule = a.walls[k][side];
      if (rule == wall_rule::keep || position_[k] != side * (partition_.grid[k] - 1)) continue;
      const index_t end = side * (runs[0].length - 1);
      image ghosts{side == 0 ? -depth_[k] : end + 1,
                   depth_[k],
                   0,
                   end,
                   0,
                   true,
                   rule == wall_rule::odd,
                   rule == wall_rule::constant ? side : -1};
      if (rule == wall_rule::even || rule == wall_rule::odd) {
        ghosts.from = 2 * end - ghosts.to + ((a.faces >> k & 1U) != 0 ? 0 : 2 * side - 1);
        ghosts.step = -1;
      }
      // On faces, the outermost ghost of a thin subdomain mirrors the next rank's first point.
      if (ghosts.from == runs[0].length) {
        images.push_back({ghosts.to++, 1, std::ssize(runs) - 1, 0, 0, true, ghosts.negates});
        --ghosts.from;
        --ghosts.length;
      }
      if (ghosts.length > 0) images.push_back(ghosts);
    }
    return images;
  }

  /// Calls `visit` for each box that takes one piece of every axis, in C order. So both ends of a
  /// message get its boxes in the same order.
  template <class Piece, class Visit>
  static void for_each_box(const std::vector<Piece> (&pieces)[N], const Visit& visit) {
    index_t count = 1;
    for (const auto& along : pieces) count *= std::ssize(along);
    for (index_t number = 0; number != count; ++number) {
      Piece box[N];
      index_t rest = number;
      for (int k = N - 1; k >= 0; rest /= std::ssize(pieces[k--]))
        box[k] = pieces[k][rest % std::ssize(pieces[k])];
      visit(box);
    }
  }

  int rank_at(const run (&box)[N], index_t run::* position) const {
    index_t rank = 0;
    for (int k = 0; k != N; ++k) rank = rank * partition_.grid[k] + box[k].*position;
    return static_cast<int>(rank);
  }

  template <class Piece>
  static move_end in_array(int number, const ghosted_array<N>& a, const Piece (&box)[N],
                           index_t Piece::* first) {
    move_end e{{a.points_address(number), 0}, {}};
    for (int k = 0; k != N; ++k) {
      e.strides[k] = a.strides[k] * a.element_size;
      e.place.start += box[k].*first * e.strides[k];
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

  template <class Piece>
  static box_move move_between(const move_end& to, const move_end& from, int element_size,
                               const Piece (&box)[N], word_change change = {}) {
    box_move m = box_move::of_element(to.place, from.place, element_size, change);
    for (int k = N - 1; k >= 0; --k)
      m.add_outer_axis(box_move::axis{box[k].length, to.strides[k], from.strides[k]});
    return m;
  }

  void add_sends(int number, const ghosted_array<N>& a) {
    std::vector<run> runs[N];
    for (int k = 0; k != N; ++k) runs[k] = runs_from_here(a.faces, k);
    for_each_box(runs, [&](const run(&box)[N]) {
      const int receiver = rank_at(box, &run::receiver);
      if (receiver == rank_) return;
      message_moves& message = outgoing_[receiver];
      message.moves.push_back(
          move_between(in_message(move_addresses::sent, message, a.element_size, box),
                       in_array(number, a, box, &run::from), a.element_size, box));
    });
  }

  void add_ghosts(int number, const ghosted_array<N>& a) {
    std::vector<run> runs[N];
    std::vector<image> images[N];
    for (int k = 0; k != N; ++k) {
      runs[k] = runs_of(a.faces, k, position_[k]);
      images[k] = images_of(a, k, runs[k]);
    }
    // For each box of runs, its owner and where this rank finds its values.
    std::vector<std::pair<int, move_end>> sources;
    for_each_box(runs, [&](const run(&box)[N]) {
      const int owner = rank_at(box, &run::owner);
      sources.emplace_back(
          owner, owner == rank_
                     ? in_array(number, a, box, &run::from)
                     : in_message(move_addresses::received, incoming_[owner], a.element_size, box));
    });
    for_each_box(images, [&](const image(&box)[N]) {
      if (std::ranges::none_of(box, &image::is_ghost)) return;
      index_t source = 0;
      for (int k = 0; k != N; ++k) source = source * std::ssize(runs[k]) + box[k].run_number;
      int owner = sources[source].first;
      move_end from = sources[source].second;
      bool negates = false;
      // As in numpy.pad, a later axis applies its rule to what the earlier axes have made.
      for (int k = 0; k != N; ++k) {
        from.place.start += box[k].from * from.strides[k];
        from.strides[k] *= box[k].step;
        negates = negates != box[k].negates;
        if (box[k].constant_side < 0) continue;
        from = move_end{
            {a.constants_address(number), (2 * k + box[k].constant_side) * index_t{a.element_size}},
            {}};
        owner = rank_;
        negates = false;
      }
      (owner == rank_ ? packs : incoming_[owner].moves)
          .push_back(move_between(in_array(number, a, box, &image::to), from, a.element_size, box,
                                  negates ? a.negation : word_change{}));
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

// schedule: the chunks that a loop's next stages touch, in the order in which it will.
#pragma once

#include "tiling.hpp"

namespace strata::inline STRATA_ABI::detail {

enum class role_in_tile : unsigned char {
  gather,  // copied into the staging buffer before the tile runs
  in_place,
  scatter  // copied out of it afterwards
};

/// One piece of one operand for one stage.
struct touch {
  bool writes() const { return role != role_in_tile::gather && operand->is_written(); }

  const tiled_operand* operand;
  piece elements;
  index_t chunk;  // -1 for a window's constant
  role_in_tile role;
  bool as_part = false;
  bool is_fresh = false;  // whether the chunk's old elements are unwanted
  bool is_whole = false;  // whether it has all the chunk's elements
  index_t follows = -1;   // the touch that must end before this one is prepared
  index_t next = -1;      // the next touch of the same chunk
};

struct planned_stage : stage {
  std::size_t begin, end;  // its touches, in the order of their roles
};

/// A batch is bounded, so that the plan's memory does not grow with the data.
class schedule {
 public:
  schedule(const tiered_loop& l, const std::vector<tiled_operand>& operands)
      : loop_(l), operands_(operands) {}

  void add(const stage& s);
  bool is_full() const { return touches.size() + stages.size() >= 4096; }

  /// Puts the tiles that are in memory first, and tells the caches when they need which chunks.
  void settle();
  /// Takes that back, and empties the batch.
  void clear();

  std::vector<planned_stage> stages;
  std::vector<touch> touches;

 private:
  void resident_first();
  void find_fresh();
  template <class Visit>
  void for_each_in_memory(const Visit& visit);

  /// A chunk that is discarded whole, in several pieces.
  struct begun_chunk {
    index_t batch, first_touch, elements_left;
  };

  const tiered_loop& loop_;
  const std::vector<tiled_operand>& operands_;
  std::map<std::pair<const tiled_operand*, index_t>, begun_chunk> begun_;
  index_t batch_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail

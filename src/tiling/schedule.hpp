// Lists the accesses to chunks that a loop's next steps will make, in order. The prefetcher fetches
// along this list, and the caches evict by it.
#pragma once

#include "tiling.hpp"

namespace strata::inline STRATA_ABI::detail {

enum class role_in_tile : unsigned char {
  gather,  // copied into the gather buffer before the tile runs
  in_place,
  scatter  // copied out of that buffer afterwards
};

/// One step's use of one piece of one operand.
struct chunk_access {
  bool writes() const { return role != role_in_tile::gather && operand->is_written(); }

  const mapped_operand* operand;
  piece elements;
  index_t chunk;  // -1 for a window's constant
  role_in_tile role;
  bool is_partial = false;    // whether the piece moves without its chunk
  bool discards_old = false;  // whether the chunk gets fresh memory and is not read
  bool is_whole = false;      // whether the piece has all the chunk's elements
  index_t follows = -1;       // the access that must end before this one is prepared
  index_t next = -1;          // the next access to the same chunk
};

struct planned_step : tiling_step {
  std::size_t begin, end;  // its accesses, in the order of their roles
};

/// Holds one batch of steps at a time, so that its memory does not grow with the data.
class schedule {
 public:
  schedule(const tiered_loop& l, const std::vector<mapped_operand>& operands)
      : loop_(l), operands_(operands) {}

  void add(const tiling_step& s);
  bool is_full() const { return accesses.size() + steps.size() >= 4096; }

  /// Moves the tiles whose chunks are in memory to the front, and sets the eviction priorities.
  void finalize();
  /// Resets those priorities, and empties the batch.
  void clear();

  std::vector<planned_step> steps;
  std::vector<chunk_access> accesses;

 private:
  void resident_first();
  void find_overwritten_chunks();
  template <class Visit>
  void for_each_in_memory(const Visit& visit);

  /// A chunk that the loop overwrites completely, but in several pieces.
  struct partly_written {
    index_t batch, first_access, elements_left;
  };

  const tiered_loop& loop_;
  const std::vector<mapped_operand>& operands_;
  std::map<std::pair<const mapped_operand*, index_t>, partly_written> partly_written_;
  index_t batch_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail

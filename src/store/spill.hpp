// The stores of temporary arrays and of blocks.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <strata/support/fork.hpp>

#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A file with no name, which the system removes however the process ends. It is made on first use.
/// The temporaries and blocks of a cache share one, so that any number of them need few
/// descriptors.
class spill_file : public file {
 public:
  explicit spill_file(const std::filesystem::path& directory) : file("spill", directory) {}

  /// The offset of room for that many bytes. They read as zeros if `zeroed` is set.
  index_t take(index_t bytes, bool zeroed);
  /// Frees the room on disk, and lets `take` reuse it for any size.
  void give_back(index_t offset, index_t bytes);

 private:
  void create();
  void add_gap(index_t offset, index_t bytes);
  /// Returns the gap's size.
  index_t remove_gap(index_t offset);

  const process_stamp process_;
  std::mutex lock_;
  index_t end_ = 0;
  // The unused room. No two gaps touch.
  std::map<index_t, index_t> gap_at_;                   // sizes by offset
  std::set<std::pair<index_t, index_t>> gaps_by_size_;  // sizes and offsets
  bool gaps_are_zeros_ = true;  // until the file system fails to punch a hole
};

/// Zeros, until a chunk is written. A large array may get a file of its own beside `to`.
store_ptr spill_store(std::shared_ptr<spill_file> to, dtype type, const grid& like);

}  // namespace strata::inline STRATA_ABI::detail

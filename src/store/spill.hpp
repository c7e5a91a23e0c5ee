// The store of temporary arrays and blocks. Chunks that do not fit in memory go to a *spill file*.
#pragma once

#include <map>
#include <mutex>
#include <set>
#include <strata/support/fork.hpp>

#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A file with no name, which the system removes however the process ends. It is created on first
/// use. A cache's temporaries and blocks share one, so any number of them need few descriptors.
class spill_file : public file {
 public:
  explicit spill_file(const std::filesystem::path& directory) : file("spill", directory) {}

  /// Allocates a range of the file, and returns its offset. With `zeroed`, the range holds zeros.
  index_t take(index_t bytes, bool zeroed);
  /// Frees a range on disk. `take` may then reuse it for ranges of any size.
  void give_back(index_t offset, index_t bytes);

 private:
  void create();
  void add_gap(index_t offset, index_t bytes);
  /// Returns the gap's size.
  index_t remove_gap(index_t offset);

  const process_stamp process_;
  std::mutex lock_;
  index_t end_ = 0;
  // The free ranges before `end_`. No two of these gaps touch.
  std::map<index_t, index_t> gap_at_;                   // sizes by offset
  std::set<std::pair<index_t, index_t>> gaps_by_size_;  // sizes and offsets
  bool gaps_are_zeros_ = true;  // until the file system fails to punch a hole
};

/// A store whose chunks hold zeros until they are written to the file `to`. A large array may get a
/// file of its own in the same directory.
store_ptr spill_store(std::shared_ptr<spill_file> to, dtype type, const chunk_grid& like);

}  // namespace strata::inline STRATA_ABI::detail

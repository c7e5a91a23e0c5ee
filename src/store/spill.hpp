// The stores of temporary arrays and of blocks.
#pragma once

#include <map>
#include <mutex>

#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A file with no name, which the system removes however the process ends. It is made on first use.
class spill_file : public file {
 public:
  explicit spill_file(const std::filesystem::path& directory) : file("spill", directory) {}

  /// The offset of room for that many bytes, which are zeros unless room was given back.
  index_t take(index_t bytes);
  void give_back(index_t offset, index_t bytes);

 private:
  std::mutex lock_;
  index_t end_ = 0;
  std::multimap<index_t, index_t> unused_;  // offsets by size
};

/// Zeros, until a chunk is written.
store_ptr spill_store(std::shared_ptr<spill_file> to, dtype type, const grid& like);

}  // namespace strata::inline STRATA_ABI::detail

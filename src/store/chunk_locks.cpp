// A store wrapper for {.shared = true}. It lets several processes write one array, and throws if
// two of them write the same chunk.
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// A writer locks a chunk when it first writes it, and owns the chunk until it closes the array.
/// Another writer may have changed the chunk and closed the array since this writer read the chunk.
/// To detect that, the store keeps a hash of each chunk that it has read and does not own.
class chunk_locking_store : public store_wrapper {
 public:
  chunk_locking_store(const file_name& name, const std::filesystem::path& locked, store_ptr stored)
      : store_wrapper(std::move(stored)), locks_(name, locked, O_RDWR) {
    allows_partial_chunks = false;
    work_bytes += chunk_bytes();
  }

  index_t read(const chunk_box& box, char* to, char* work) override {
    const index_t moved = wrapped_->read(box, to, work);
    const std::size_t hash = hash_of(box, to);
    const std::scoped_lock hold(lock_);
    if (!owned_.contains(box.chunk)) hashes_[box.chunk] = hash;
    return moved;
  }

  index_t write(const chunk_box& box, char* from, char* work) override {
    take_ownership(box, work);
    return wrapped_->write(box, from, work);
  }

 private:
  std::size_t hash_of(const chunk_box& box, const char* elements) const {
    std::size_t hash = 0;
    for_each_run(rank, box.shape, box.room, box.room, [&](index_t at, index_t, index_t length) {
      hash = 31 * hash +
             std::hash<std::string_view>()({elements + at * size, elements + (at + length) * size});
    });
    return hash;
  }

  void take_ownership(const chunk_box& box, char* work) {
    std::unique_lock hold(lock_);
    if (owned_.contains(box.chunk)) return;
    if (!locks_.try_lock(lock_file::exclusive, lock_byte::first_chunk + box.chunk))
      refuse_chunk(box);
    if (const auto found = hashes_.find(box.chunk); found != hashes_.end()) {
      const std::size_t as_read = found->second;
      hold.unlock();
      wrapped_->read(box, work, work + chunk_bytes());
      if (hash_of(box, work) != as_read) refuse_chunk(box);
      hold.lock();
      hashes_.erase(box.chunk);
    }
    owned_.insert(box.chunk);
  }

  [[noreturn]] void refuse_chunk(const chunk_box& box) const {
    index_list first{}, extents{};
    for (int k = 0; k < rank; ++k) {
      first[k] = box.offset[order[k]];
      extents[k] = chunk[order[k]];
    }
    locks_.refuse(message("another writer has changed the chunk at ",
                          tuple_text{first.data(), rank},
                          "; with {.shared = true}, each writer needs whole chunks of ",
                          tuple_text{extents.data(), rank}, " to itself")
                      .c_str());
  }

  std::mutex lock_;
  lock_file locks_;
  std::unordered_set<index_t> owned_;
  std::unordered_map<index_t, std::size_t> hashes_;  // by chunk number
};

}  // namespace

store_ptr with_chunk_locks(const file_name& name, const std::filesystem::path& locked,
                           store_ptr stored) {
  return std::make_unique<chunk_locking_store>(name, locked, std::move(stored));
}

}  // namespace strata::inline STRATA_ABI::detail

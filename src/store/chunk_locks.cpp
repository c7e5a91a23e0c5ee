// Lets several processes write one array, and refuses a chunk that two of them would write.
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// A writer owns each chunk from its first write of it until it closes the array. An earlier owner
/// may have changed the chunk since this writer read it, which a hash of what was read shows.
class chunk_locking_store : public store_wrapper {
 public:
  chunk_locking_store(const file_name& name, const std::filesystem::path& locked, store_ptr stored)
      : store_wrapper(std::move(stored)), locks_(name, locked, O_RDWR) {
    serves_parts = false;
    work_bytes += chunk_bytes();
  }

  index_t read(const chunk_box& p, char* to, char* work) override {
    const index_t moved = stored_->read(p, to, work);
    const std::size_t hash = hash_of(p, to);
    const std::scoped_lock hold(lock_);
    if (!owned_.contains(p.chunk)) hashes_[p.chunk] = hash;
    return moved;
  }

  index_t write(const chunk_box& p, char* from, char* work) override {
    take_ownership(p, work);
    return stored_->write(p, from, work);
  }

 private:
  std::size_t hash_of(const chunk_box& p, const char* elements) const {
    std::size_t hash = 0;
    for_each_run(rank, p.shape, p.room, p.room, [&](index_t at, index_t, index_t length) {
      hash = 31 * hash +
             std::hash<std::string_view>()({elements + at * size, elements + (at + length) * size});
    });
    return hash;
  }

  void take_ownership(const chunk_box& p, char* work) {
    std::unique_lock hold(lock_);
    if (owned_.contains(p.chunk)) return;
    if (!locks_.try_lock(lock_file::exclusive, lock_byte::first_chunk + p.chunk)) refuse_chunk(p);
    if (const auto found = hashes_.find(p.chunk); found != hashes_.end()) {
      const std::size_t as_read = found->second;
      hold.unlock();
      stored_->read(p, work, work + chunk_bytes());
      if (hash_of(p, work) != as_read) refuse_chunk(p);
      hold.lock();
      hashes_.erase(p.chunk);
    }
    owned_.insert(p.chunk);
  }

  [[noreturn]] void refuse_chunk(const chunk_box& p) const {
    index_list first{}, extents{};
    for (int k = 0; k < rank; ++k) {
      first[k] = p.offset[order[k]];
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
  std::unordered_map<index_t, std::size_t> hashes_;
};

}  // namespace

store_ptr with_chunk_locks(const file_name& name, const std::filesystem::path& locked,
                           store_ptr stored) {
  return std::make_unique<chunk_locking_store>(name, locked, std::move(stored));
}

}  // namespace strata::inline STRATA_ABI::detail

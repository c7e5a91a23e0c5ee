#include "spill.hpp"

#include <unordered_map>

namespace strata::inline STRATA_ABI::detail {

index_t spill_file::take(index_t bytes) {
  const std::scoped_lock hold(lock_);
  if (const auto found = unused_.find(bytes); found != unused_.end())
    return unused_.extract(found).mapped();
  if (descriptor_ < 0) descriptor_ = ::open(path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor_ < 0) {  // network file systems make no files without names
    std::string pattern = path() / ".strata-XXXXXX";
    descriptor_ = ::mkostemp(pattern.data(), O_CLOEXEC);
    check(descriptor_ >= 0);
    ::unlink(pattern.c_str());
  }
  resize(end_ + bytes);
  return std::exchange(end_, end_ + bytes);
}

void spill_file::give_back(index_t offset, index_t bytes) {
  ::fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, bytes);  // if it can
  const std::scoped_lock hold(lock_);
  unused_.emplace(bytes, offset);
}

namespace {

class spilled : public store {
 public:
  explicit spilled(std::shared_ptr<spill_file> to) : file_(std::move(to)) {
    serves_parts = true;
    is_kept = false;
  }

  ~spilled() override {
    if (file_.use_count() == 1) return;
    for (const auto& [number, offset] : offsets_) file_->give_back(offset, chunk_bytes());
  }

  bool is_blank(index_t number) override {
    const std::scoped_lock hold(lock_);
    return !offsets_.contains(number);
  }

  index_t read(const patch& p, char* to, char*) override {
    if (is_blank(p.chunk)) {
      std::fill_n(to, bytes_in(p.room), '\0');
      return 0;
    }
    return for_runs(p, [&](index_t in_memory, index_t in_file, index_t bytes) {
      file_->read(to + in_memory, in_file, bytes);
    });
  }

  index_t write(const patch& p, char* from, char*) override {
    return for_runs(p, [&](index_t in_memory, index_t in_file, index_t bytes) {
      file_->write(from + in_memory, in_file, bytes);
    });
  }

 private:
  index_t offset_of_chunk(index_t number) {
    const std::scoped_lock hold(lock_);
    if (!offsets_.contains(number)) offsets_.emplace(number, file_->take(chunk_bytes()));
    return offsets_[number];
  }

  /// A whole chunk goes as one run, with what overhangs the array.
  template <class Move>
  index_t for_runs(const patch& p, const Move& move) {
    const index_t first = offset_of_chunk(p.chunk) + offset_in_chunk(p.first) * size;
    for_each_run(rank, p.room, p.room, chunk, [&](index_t here, index_t there, index_t length) {
      move(here * size, first + there * size, length * size);
    });
    return bytes_in(p.room);
  }

  std::shared_ptr<spill_file> file_;
  std::mutex lock_;
  std::unordered_map<index_t, index_t> offsets_;
};

store_ptr shaped(store_ptr made, dtype type, const grid& like) {
  static_cast<grid&>(*made) = like;
  made->type = type;
  return made;
}

}  // namespace

store_ptr spill_store(std::shared_ptr<spill_file> to, dtype type, const grid& like) {
  return shaped(std::make_unique<spilled>(std::move(to)), type, like);
}

}  // namespace strata::inline STRATA_ABI::detail

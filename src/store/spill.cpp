#include "spill.hpp"

#include <unordered_map>

#include "draft.hpp"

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

class saved : public store {
 public:
  explicit saved(const file_name& at) : name_(at.call(), resolved(at)) {}

  index_t read(const patch&, char* to, char*) override {
    const input_file in(name_.call(), name_.path());
    const npy_header header = read_npy_header(in);
    if (header.type != type || header.shape != file_shape() || header.swapped ||
        header.fortran_order || inode() != inode_)
      in.refuse("was replaced by another array while a block was kept in it");
    in.read(to, header.data_offset, bytes_in(extent));
    return bytes_in(extent);
  }

  index_t write(const patch&, char* from, char*) override {
    replacement_file out(name_.call(), name_.path());
    const std::string header = format_npy_header(type, file_shape());
    out.append(header.data(), std::ssize(header));
    out.append(from, bytes_in(extent));
    out.commit();
    inode_ = inode();
    sync_directory(name_, name_.path().parent_path());
    return bytes_in(extent);
  }

 private:
  std::vector<index_t> file_shape() const { return {extent.begin(), extent.begin() + rank}; }

  ino_t inode() const {
    struct stat status{};
    name_.check(::stat(name_.path().c_str(), &status) == 0);
    return status.st_ino;
  }

  file_name name_;
  ino_t inode_ = 0;  // of the last write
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

store_ptr saved_store(const file_name& at, dtype type, const grid& like) {
  return shaped(std::make_unique<saved>(at), type, like);
}

}  // namespace strata::inline STRATA_ABI::detail

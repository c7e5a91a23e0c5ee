#include "spill.hpp"

#include <algorithm>
#include <atomic>
#include <unordered_map>

namespace strata::inline STRATA_ABI::detail {

void spill_file::create() {
  descriptor_ = ::open(path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor_ >= 0) return;
  // Network file systems make no files without names.
  std::string pattern = path() / ".strata-XXXXXX";
  descriptor_ = ::mkostemp(pattern.data(), O_CLOEXEC);
  check(descriptor_ >= 0);
  ::unlink(pattern.c_str());
}

void spill_file::add_gap(index_t offset, index_t bytes) {
  if (bytes == 0) return;
  gap_at_.emplace(offset, bytes);
  gaps_by_size_.emplace(bytes, offset);
}

index_t spill_file::remove_gap(index_t offset) {
  const index_t bytes = gap_at_.extract(offset).mapped();
  gaps_by_size_.erase({bytes, offset});
  return bytes;
}

index_t spill_file::take(index_t bytes, bool zeroed) {
  if (process_.is_inherited()) refuse("belongs to the process that this one was forked from");
  const std::scoped_lock hold(lock_);
  const auto best_fit = gaps_by_size_.lower_bound({bytes, 0});
  if (best_fit == gaps_by_size_.end()) {
    if (descriptor_ < 0) create();
    resize(end_ + bytes);
    return std::exchange(end_, end_ + bytes);
  }
  const index_t offset = best_fit->second;
  if (zeroed && !gaps_are_zeros_) {
    const std::vector<char> zeros(lesser<index_t>(bytes, 64 << 10));
    for (index_t done = 0; done < bytes; done += std::ssize(zeros))
      write(zeros.data(), offset + done, lesser(bytes - done, std::ssize(zeros)));
  }
  add_gap(offset + bytes, remove_gap(offset) - bytes);
  return offset;
}

void spill_file::give_back(index_t offset, index_t bytes) {
  if (process_.is_inherited()) return;  // the parent still uses the room
  const std::scoped_lock hold(lock_);
  const index_t given_offset = offset;
  const index_t given_bytes = bytes;
  if (gap_at_.contains(offset + bytes)) bytes += remove_gap(offset + bytes);
  if (auto before = gap_at_.lower_bound(offset); before != gap_at_.begin()) {
    --before;
    if (before->first + before->second == offset) {
      offset = before->first;
      bytes += remove_gap(offset);
    }
  }
  if (offset + bytes == end_ && ::ftruncate(descriptor_, offset) == 0) {
    end_ = offset;
    return;
  }
  constexpr int punch = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
  if (::fallocate(descriptor_, punch, given_offset, given_bytes) != 0) gaps_are_zeros_ = false;
  add_gap(offset, bytes);
}

namespace {

/// The right to a file of one's own, which a few large arrays in a process have at a time. Closing
/// a file drops its pages at once, but ext4 and XFS may write them out before they punch a hole.
class own_file_permit : non_copyable {
 public:
  explicit own_file_permit(bool is_wanted) : is_held_(is_wanted && ++held() <= most) {
    if (is_wanted && !is_held_) --held();
  }
  ~own_file_permit() { held() -= is_held_ ? 1 : 0; }

  explicit operator bool() const { return is_held_; }

 private:
  static constexpr int most = 16;
  static std::atomic<int>& held() {
    static std::atomic<int> count = 0;
    return count;
  }

  bool is_held_;
};

class spilled : public store {
 public:
  spilled(std::shared_ptr<spill_file> to, bool is_large)
      : permit_(is_large),
        file_(permit_ ? std::make_shared<spill_file>(to->path()) : std::move(to)) {
    serves_parts = true;
    is_kept = false;
  }

  ~spilled() override {
    if (file_.use_count() == 1) return;
    // Neighbours go back together, since a hole frees only the disk blocks that it covers whole.
    std::vector<index_t> offsets;
    offsets.reserve(offsets_.size());
    for (const auto& [number, offset] : offsets_) offsets.push_back(offset);
    std::ranges::sort(offsets);
    for (std::size_t first = 0, k = 0; k != offsets.size(); ++k) {
      const index_t end = offsets[k] + chunk_bytes();
      if (k + 1 != offsets.size() && offsets[k + 1] == end) continue;
      file_->give_back(offsets[first], end - offsets[first]);
      first = k + 1;
    }
  }

  bool is_blank(index_t number) override {
    const std::scoped_lock hold(lock_);
    return !offsets_.contains(number);
  }

  index_t read(const chunk_box& p, char* to, char*) override {
    if (is_blank(p.chunk)) {
      std::fill_n(to, bytes_in(p.room), '\0');
      return 0;
    }
    return for_runs(p, [&](index_t in_memory, index_t in_file, index_t bytes) {
      file_->read(to + in_memory, in_file, bytes);
    });
  }

  index_t write(const chunk_box& p, char* from, char*) override {
    return for_runs(p, [&](index_t in_memory, index_t in_file, index_t bytes) {
      file_->write(from + in_memory, in_file, bytes);
    });
  }

 private:
  index_t offset_of_chunk(const chunk_box& p) {
    const std::scoped_lock hold(lock_);
    if (!offsets_.contains(p.chunk))
      offsets_.emplace(p.chunk, file_->take(chunk_bytes(), bytes_in(p.room) < chunk_bytes()));
    return offsets_[p.chunk];
  }

  /// A whole chunk goes as one run, with what overhangs the array.
  template <class Move>
  index_t for_runs(const chunk_box& p, const Move& move) {
    const index_t first = offset_of_chunk(p) + offset_in_chunk(p.offset) * size;
    for_each_run(rank, p.room, p.room, chunk, [&](index_t here, index_t there, index_t length) {
      move(here * size, first + there * size, length * size);
    });
    return bytes_in(p.room);
  }

  own_file_permit permit_;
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
  const index_t bytes = like.bytes_in(like.extent);
  const bool is_large = bytes >= 16 << 20 && bytes > like.chunk_bytes();
  return shaped(std::make_unique<spilled>(std::move(to), is_large), type, like);
}

}  // namespace strata::inline STRATA_ABI::detail

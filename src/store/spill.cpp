// Allocates ranges of bytes in a spill file, and keeps the chunks of a temporary array in them.
#include "spill.hpp"

#include <algorithm>
#include <atomic>
#include <unordered_map>

namespace strata::inline STRATA_ABI::detail {

void spill_file::create() {
  descriptor_ = ::open(path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor_ >= 0) return;
  // Network file systems lack O_TMPFILE, so make a named file and unlink it.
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
  if (process_.is_inherited()) return;  // the parent process still uses the range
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

/// Lets an array have a spill file to itself. At most 16 arrays in a process hold a permit at once.
/// Such an array is cheaper to drop: closing a file discards its cached pages at once, whereas ext4
/// and XFS may write the pages to disk before they punch a hole in a shared file.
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

class spilled_chunks : public store {
 public:
  spilled_chunks(std::shared_ptr<spill_file> to, dtype element_type, const chunk_grid& like)
      : permit_(like.bytes_in(like.extent) > greater(least_for_own_file - 1, like.chunk_bytes())),
        file_(permit_ ? std::make_shared<spill_file>(to->path()) : std::move(to)) {
    describe_like(element_type, like);
    allows_partial_chunks = true;
    is_persistent = false;
  }

  ~spilled_chunks() override {
    if (file_.use_count() == 1) return;
    // Adjacent chunks are freed together, since a hole frees only sectors that it covers whole.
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

  index_t read(const chunk_box& box, char* to, char*) override {
    if (is_blank(box.chunk)) {
      std::fill_n(to, bytes_in(box.room), '\0');
      return 0;
    }
    return for_runs(box, [&](index_t in_memory, index_t in_file, index_t bytes) {
      file_->read(to + in_memory, in_file, bytes);
    });
  }

  index_t write(const chunk_box& box, char* from, char*) override {
    return for_runs(box, [&](index_t in_memory, index_t in_file, index_t bytes) {
      file_->write(from + in_memory, in_file, bytes);
    });
  }

 private:
  static constexpr index_t least_for_own_file = 16 << 20;  // bytes

  /// The offset of the box's chunk in the file. The first use of a chunk allocates its range.
  index_t offset_of_chunk(const chunk_box& box) {
    const std::scoped_lock hold(lock_);
    if (!offsets_.contains(box.chunk))
      offsets_.emplace(box.chunk, file_->take(chunk_bytes(), bytes_in(box.room) < chunk_bytes()));
    return offsets_[box.chunk];
  }

  /// Calls `move(offset in memory, offset in the file, bytes)` for each run of the box. A whole
  /// chunk is one run, which includes the elements beyond the array's edge.
  template <class Move>
  index_t for_runs(const chunk_box& box, const Move& move) {
    const index_t first = offset_of_chunk(box) + offset_in_chunk(box.offset) * size;
    for_each_run(rank, box.room, box.room, chunk, [&](index_t here, index_t there, index_t length) {
      move(here * size, first + there * size, length * size);
    });
    return bytes_in(box.room);
  }

  own_file_permit permit_;
  std::shared_ptr<spill_file> file_;
  std::mutex lock_;
  std::unordered_map<index_t, index_t> offsets_;  // by chunk number
};

}  // namespace

store_ptr spill_store(std::shared_ptr<spill_file> to, dtype type, const chunk_grid& like) {
  return std::make_unique<spilled_chunks>(std::move(to), type, like);
}

}  // namespace strata::inline STRATA_ABI::detail

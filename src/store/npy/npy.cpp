// The store for a .npy file, which it reads and updates in place. From the first write until the
// next commit the header has an update mark (see npy_version), so that no reader accepts a mix of
// old and new values.
#include <atomic>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "../atomic_publish.hpp"
#include "../chunking.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

namespace fs = std::filesystem;

/// Further stores open their file again for each use, to stay far below the usual limit of 1024.
constexpr int most_kept_descriptors = 128;
std::atomic<int> kept_descriptors = 0;

/// Before Linux 6.13, all writes within one tick of the clock give a file the same time. After
/// waiting for the tick to end, any later write changes the time, so that the store can detect it.
void wait_until_older_than_a_tick(const file_version& version) {
  for (int waited = 0; waited < 10; ++waited) {
    timespec now{};
    ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
    if (nanoseconds_in(now) != version.modified) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

class npy_store : public store {
 public:
  npy_store(file_name name, fs::path real, const npy_header& header, file_use use,
            const file_version& version)
      : name_(std::move(name)),
        path_(std::move(real)),
        use_(use),
        swapped_(header.swapped),
        start_(header.data_offset),
        version_(version),
        // A sole writer adopts the mark of an update that was cut off, so its commit clears it.
        is_marked_(header.unfinished_updates > 0 && use == file_use::updating) {
    describe(header.type, header.shape, header.fortran_order);
    allows_partial_chunks = updates_in_place = true;
    if (kept_descriptors >= most_kept_descriptors) return;
    kept_ = descriptor();
    ++kept_descriptors;
  }

  ~npy_store() override {
    if (kept_) --kept_descriptors;
  }

  index_t read(const chunk_box& box, char* to, char*) override {
    const std::shared_lock beside_others(commit_lock_);
    const std::shared_ptr<file> in = descriptor();
    const index_t moved = for_runs(box, [&](index_t in_memory, index_t in_file, index_t bytes) {
      in->read(to + in_memory, in_file, bytes);
      make_native(type, swapped_, to + in_memory, bytes / size);
    });
    const std::scoped_lock hold(version_lock_);
    check_version();
    return moved;
  }

  index_t write(const chunk_box& box, char* from, char* work) override {
    if (swapped_) {
      from = std::copy_backward(from, from + bytes_in(box.room), work + bytes_in(box.room));
      swap_bytes(type, from, product(box.room, rank));
    }
    const std::shared_lock beside_others(commit_lock_);
    const std::shared_ptr<file> out = descriptor();
    const own_write writing(*this, *out);
    mark(*out);
    is_synced_ = false;
    const index_t moved = for_runs(box, [&](index_t in_memory, index_t in_file, index_t bytes) {
      out->write(from + in_memory, in_file, bytes);
    });
    if (!kept_) out->sync();  // a write error could be lost once the descriptor is closed
    return moved;
  }

  void sync() override {
    const std::unique_lock alone(commit_lock_);
    sync_elements();
  }

  void commit() override {
    const std::unique_lock alone(commit_lock_);
    sync_elements();
    if (use_ == file_use::creating) publish_draft();
    if (!is_marked_) return;
    const std::shared_ptr<file> out = descriptor();
    const own_write writing(*this, *out);
    change_mark(*out, -1);
    is_marked_ = false;
    live_update_.reset();
    is_synced_ = false;
    sync_elements();
  }

  void publish() override {
    const std::unique_lock alone(commit_lock_);
    publish_draft();
  }

  void remove_hidden_files() override {
    const std::unique_lock alone(commit_lock_);
    unpublished.reset();
  }

  fs::path draft_path() const override {
    const std::shared_lock beside_others(commit_lock_);
    return unpublished ? path_ : fs::path();
  }

  std::unique_ptr<draft_directory> unpublished;  // null unless the file is still a draft
  writer_lock lock, lock_on_replaced;  // on this file, and on the file that the draft will replace

 private:
  /// Surrounds a write by this store. It checks that nobody else has changed the file, and
  /// afterwards records the new time, so that the write is not taken for another program's.
  class own_write : non_copyable {
   public:
    own_write(npy_store& s, const file& out) : store_(s), out_(out) {
      const std::scoped_lock hold(s.version_lock_);
      s.check_version();
      ++s.writes_under_way_;
    }
    ~own_write() {
      const std::scoped_lock hold(store_.version_lock_);
      try {
        if (--store_.writes_under_way_ == 0) store_.version_.modified = out_.version().modified;
      } catch (const io_error&) {  // NOLINT(bugprone-empty-catch): the next check then fails
      }
    }

   private:
    npy_store& store_;
    const file& out_;
  };

  std::shared_ptr<file> descriptor() const {
    if (kept_) return kept_;
    if (!version_.is_same_file(file_version::at(path_))) version_.check_unchanged(name_, {});
    return std::make_shared<file>(name_, path_, use_ == file_use::reading ? O_RDONLY : O_RDWR);
  }

  /// Throws io_error if the file has changed. The time is ignored while this store or a sharing
  /// writer may be writing. The caller holds `version_lock_`.
  void check_version() const {
    file_version now = file_version::at(path_);
    if (is_shared || writes_under_way_ > 0) now.modified = version_.modified;
    version_.check_unchanged(name_, now);
  }

  /// Makes the update mark durable before any element changes. A draft needs no mark.
  void mark(const file& out) {
    const std::scoped_lock hold(version_lock_);
    if (unpublished) return;
    if (!is_marked_) {
      if (is_shared)
        live_update_.emplace(name_, path_, O_RDONLY).lock(lock_file::shared, lock_byte::unfinished);
      change_mark(out, 1);
      is_marked_ = true;
      is_mark_durable_ = false;
    }
    if (!is_mark_durable_) out.sync();
    is_mark_durable_ = true;
  }

  /// Adds `change`, which is 1 or -1, to the update mark's count of writers.
  void change_mark(const file& out, int change) const {
    std::optional<lock_file> others;
    if (is_shared)
      others.emplace(name_, path_, O_RDWR).lock(lock_file::exclusive, lock_byte::commit);
    char bytes[2];
    out.read(bytes, npy_version::offset, 2);
    npy_version version(bytes);
    const int count = version.unfinished_updates + change;
    if (count < 0) name_.refuse("was changed by another writer while it was open");
    if (count > npy_version::most_updates) name_.refuse("has too many writers at once");
    version.unfinished_updates = is_shared || change > 0 ? count : 0;
    version.write_to(bytes);
    out.write(bytes, npy_version::offset, 2);
  }

  void sync_elements() {
    if (is_synced_) return;
    descriptor()->sync();
    is_synced_ = true;
  }

  void publish_draft() {
    if (unpublished) {
      const fs::path target = unpublished->target();
      check_replaceable_file(name_, target);
      descriptor()->sync();
      lock_on_replaced = {};
      lock_on_replaced = {name_, target, use_};  // it may be another file by now
      unpublished->publish();
      path_ = target;
      lock_on_replaced = {};
      unpublished.reset();
    }
    if (!is_name_durable_) sync_directory(name_, path_.parent_path());
    is_name_durable_ = true;
  }

  /// Calls `move(offset in memory, offset in the file, bytes)` for each run of the box.
  template <class Move>
  index_t for_runs(const chunk_box& box, const Move& move) const {
    const index_t first = offset_of(box.offset, dense_strides(extent, rank));
    for_each_run(rank, box.shape, box.room, extent,
                 [&](index_t here, index_t there, index_t length) {
                   move(here * size, start_ + (first + there) * size, length * size);
                 });
    return bytes_in(box.shape);
  }

  file_name name_;
  fs::path path_;
  file_use use_;
  bool swapped_;
  index_t start_;               // the offset of the first element in the file
  std::shared_ptr<file> kept_;  // null if the file is opened for each use

  mutable std::shared_mutex commit_lock_;  // reads and writes share it; a commit has it alone
  std::atomic<bool> is_synced_ = true;
  bool is_name_durable_ = false;

  std::mutex version_lock_;  // guards what follows
  file_version version_;
  int writes_under_way_ = 0;
  bool is_marked_;
  bool is_mark_durable_ = true;
  std::optional<lock_file> live_update_;  // shows sharing writers that the mark's writer is alive
};

/// Writers that share a file must choose the same chunks, whatever their budgets. Small chunks let
/// them divide the file finely.
index_t shared_chunk_bytes(const chunk_grid& g) {
  const index_t row = g.rank > 1 && g.extent[0] > 0 ? g.bytes_in(g.extent) / g.extent[0] : 0;
  return clamped<index_t>(row, 4096, 1 << 20);
}

}  // namespace

store_ptr open_npy(const open_request& request) {
  const fs::path real = resolved(request);
  // This also refuses what is not a regular file.
  if (is_zip_archive(input_file(request.call(), request.path()))) return open_npz(request);
  const writer_lock lock(request, real, request.use());
  if (request.writes) request.check(::access(real.c_str(), W_OK) == 0);
  lock_file sharers(request, real, O_RDONLY);
  if (request.options.shared) sharers.lock(lock_file::shared, lock_byte::commit);
  const input_file in(request.call(), request.path());
  const npy_header header = read_npy_header(in, in);
  if (!request.options.shared || !sharers.is_locked_by_another(lock_byte::unfinished))
    refuse_interrupted(request, header, request.options);
  refuse_variable(request, request.options);
  request.check_shape(header.type, header.shape);
  wait_until_older_than_a_tick(in.version_at_opening());

  auto result =
      std::make_unique<npy_store>(request, real, header, request.use(), in.version_at_opening());
  result->lock = lock;
  result->is_shared = request.options.shared;
  choose_contiguous_chunks(*result, request.use() == file_use::sharing
                                        ? shared_chunk_bytes(*result)
                                        : request.stored_chunk_bytes(header.type));
  if (header.swapped && request.writes) result->work_bytes = result->chunk_bytes();
  return result;
}

store_ptr create_npy(const file_name& at, dtype type, const chunk_grid& like, bool overwrite,
                     file_use use) {
  if (!overwrite) refuse_existing(at);
  check_replaceable_file(at, at.path());
  const writer_lock replaced(at, at.path(), use);
  npy_header header{type, false, false, {like.extent.begin(), like.extent.begin() + like.rank}};
  const std::string text = format_npy_header(type, header.shape);
  header.data_offset = std::ssize(text);
  auto hidden = std::make_unique<draft_directory>(at, overwrite);
  const file out(at, hidden->path(), O_WRONLY | O_CREAT | O_EXCL);
  out.write(text.data(), 0, header.data_offset);
  out.resize(header.data_offset + like.bytes_in(like.extent));

  auto result = std::make_unique<npy_store>(at, hidden->path(), header, use, out.version());
  result->chunk = like.chunk;
  result->lock = {at, hidden->path(), use};
  result->lock_on_replaced = replaced;
  result->unpublished = std::move(hidden);
  return result;
}

}  // namespace strata::inline STRATA_ABI::detail

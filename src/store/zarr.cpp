// The chunks of a Zarr array. The store's axes are in the order that chunks are stored, so that a
// transpose codec or Fortran order moves no element.
#include <mutex>
#include <set>

#include "draft.hpp"
#include "shard.hpp"
#include "zarr_create.hpp"
#include "zarr_directory.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

namespace fs = std::filesystem;

/// Held open, so that no other directory can take its identity.
class open_directory : public file {
 public:
  open_directory(const file_name& name, const fs::path& real) : file(name.call(), name.path()) {
    descriptor_ = ::open(real.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    check(descriptor_ >= 0 && ::fstat(descriptor_, &own_) == 0);
  }

  /// Chunks of a deleted array would pass for absent ones.
  void check_still_at(const fs::path& real) const {
    struct stat now{};
    if (::stat(real.c_str(), &now) != 0 || now.st_ino != own_.st_ino || now.st_dev != own_.st_dev)
      refuse("was moved, deleted or replaced while it was open");
  }

 private:
  struct stat own_{};
};

class zarr_store : public store {
 public:
  zarr_store(const file_name& name, fs::path root, zarr_metadata metadata, bool writes)
      : directory_(name, root), root_(std::move(root)), m_(std::move(metadata)) {
    describe(m_.type, m_.shape);
    cf = m_.cf;
    for (int k = 0; k < rank; ++k) {
      order[m_.axes[k]] = k;
      extent[k] = m_.shape[m_.axes[k]];
      chunk[k] = m_.chunks[m_.axes[k]];
    }
    if (writes && m_.shard)
      name.refuse("has shards, which are only read; open it with const elements");
    if (writes) name.check(::access(root_.c_str(), W_OK) == 0);
    bound_ = chunk_bytes();
    int stages = writes && m_.swapped ? 1 : 0;
    for (const byte_codec& c : m_.codecs) {
      naming(name, "", [&] { check_available(c, writes); });
      bound_ = encoded_bound(bound_);
      if (c.kind != byte_codec::crc32c || stages == 0) ++stages;
    }
    work_bytes = lesser(stages, 2) * bound_;
  }

  index_t read(const patch& p, char* to, char* work) override {
    directory_.check_still_at(root_);
    const std::string key = key_of(p);
    const index_t moved = naming(directory_, "chunk " + key + ": ", [&]() -> index_t {
      const fs::path path = root_ / key;
      if (::access(path.c_str(), F_OK) != 0 && errno == ENOENT) return -1;
      const input_file in(directory_.call(), path);
      const std::optional<byte_range> range =
          m_.shard ? find_in_shard(in, p) : byte_range{0, in.size()};
      if (!range) return -1;
      read_chunk(in, *range, byte_span(to, chunk_bytes()), work);
      return range->size;
    });
    directory_.check_still_at(root_);  // in case that happened meanwhile
    if (moved < 0) repeat_element(to, m_.fill.data(), size, product(chunk, rank));
    return greater<index_t>(moved, 0);
  }

  index_t write(const patch& p, char* from, char* work) override {
    directory_.check_still_at(root_);
    const std::string key = key_of(p);
    try {
      const byte_span bytes = encoded(p, byte_span(from, chunk_bytes()), work);
      const fs::path path = root_ / key;
      std::error_code problem;
      fs::create_directories(path.parent_path(), problem);
      if (problem) throw io_error(problem.message());
      replacement_file out(directory_.call(), path);
      out.append(bytes.data(), std::ssize(bytes));
      out.commit();
      note_change(key);
      return std::ssize(bytes);
    } catch (const io_error& cause) {
      const std::string text = cause.what();  // which may name the file, even a hidden one
      const std::string own = directory_.call() + (": " + (root_ / key).string()) + ": ";
      directory_.refuse("cannot write chunk " + key + ": " +
                        text.substr(text.starts_with(own) ? own.size() : 0));
    }
  }

  void sync() override {
    const std::scoped_lock hold(lock_);
    sync_changed();
  }

  void publish() override {
    if (may_replace) check_replaceable(directory_);
    unpublished->publish(may_replace);
    root_ = unpublished->target();
    unpublished.reset();
    is_draft = false;
  }

  fs::path location() const override { return root_; }

  std::unique_ptr<draft> unpublished;
  bool may_replace = false;

 private:
  /// Sets of names are emptied at this size, so that they do not grow with the array.
  static constexpr std::size_t most_names = 1024;

  std::string key_of(const patch& p) const {
    std::string key = m_.has_prefix ? "c" : rank == 0 ? "0" : "";
    for (int k = 0; k < rank; ++k) {
      if (!key.empty()) key += m_.separator;
      key += std::to_string(p.first[order[k]] / (m_.shard ? m_.shard->shape[k] : m_.chunks[k]));
    }
    return key;
  }

  std::optional<byte_range> find_in_shard(const input_file& in, const patch& p) {
    const shard_layout& layout = m_.shard.value();  // NOLINT(bugprone-unchecked-optional-access)
    const shard_index index(in, layout);
    std::unique_lock hold(lock_);
    if (!verified_.contains(in.path())) {
      hold.unlock();
      index.verify();
      hold.lock();
      if (verified_.size() == most_names) verified_.clear();
      verified_.insert(in.path());
    }
    hold.unlock();
    index_t number = 0;
    for (const int k : layout.axes) {
      const index_t count = layout.shape[k] / m_.chunks[k];
      number = number * count + p.first[order[k]] / m_.chunks[k] % count;
    }
    return index.find(number);
  }

  /// The half of `work` that does not hold `bytes`.
  byte_span beside(byte_span bytes, char* work) const {
    return {bytes.data() == work ? work + bound_ : work, static_cast<std::size_t>(bound_)};
  }

  void read_chunk(const input_file& in, byte_range range, byte_span to, char* work) const {
    const auto refuse_size = [&](index_t bytes) {
      throw io_error(message(bytes < std::ssize(to) ? "is truncated: it " : "", "holds ", bytes,
                             " bytes, but a chunk has ", std::ssize(to))
                         .c_str());
    };
    if (range.size > bound_) refuse_size(range.size);
    byte_span bytes(m_.codecs.empty() ? to.data() : work, range.size);
    in.read(bytes.data(), range.offset, range.size);
    for (auto c = m_.codecs.rbegin(); c != m_.codecs.rend(); ++c) {
      try {
        bytes = decode(*c, bytes, c + 1 == m_.codecs.rend() ? to : beside(bytes, work));
      } catch (const io_error& cause) {
        throw io_error(std::string("is damaged or truncated: ") + cause.what());
      }
    }
    if (bytes.size() != to.size()) refuse_size(std::ssize(bytes));
    if (bytes.data() != to.data()) std::ranges::copy(bytes, to.begin());
    make_native(type, m_.swapped, to.data(), product(chunk, rank));
  }

  /// What overhangs the array gets the fill value, which a reader that enlarges it expects.
  byte_span encoded(const patch& p, byte_span bytes, char* work) const {
    index_t end = 0;
    const auto fill_to = [&](index_t start, index_t, index_t length) {
      repeat_element(bytes.data() + end * size, m_.fill.data(), size, start - end);
      end = start + length;
    };
    for_each_run(rank, p.count, chunk, chunk, fill_to);
    fill_to(product(chunk, rank), 0, 0);
    char* const own = bytes.data();
    if (m_.swapped) {
      bytes = {work, std::ranges::copy(bytes, work).out};
      swap_bytes(type, work, product(chunk, rank));
    }
    for (const byte_codec& c : m_.codecs) {
      const bool in_place = c.kind == byte_codec::crc32c && bytes.data() != own;
      bytes = encode(c, bytes, in_place ? byte_span(bytes.data(), bound_) : beside(bytes, work));
    }
    return bytes;
  }

  void note_change(fs::path key) {
    const std::scoped_lock hold(lock_);
    while (!key.empty()) changed_.insert(key = key.parent_path());
    if (changed_.size() >= most_names) sync_changed();
  }

  void sync_changed() {
    for (const fs::path& directory : changed_) sync_directory(directory_, root_ / directory);
    changed_.clear();
  }

  open_directory directory_;
  fs::path root_;
  zarr_metadata m_;
  index_t bound_ = 0;  // of a chunk at any stage of its encoding
  std::mutex lock_;
  std::set<fs::path> changed_, verified_;
};

}  // namespace

store_ptr open_zarr(const opening& o) {
  zarr_array found = find_zarr_array(o);
  opening own = o;
  static_cast<file_name&>(own) = found.name;
  own.accept(found.metadata.type, found.metadata.shape);
  return std::make_unique<zarr_store>(own, resolved(own), std::move(found.metadata), o.writes);
}

store_ptr join_zarr(const opening& o, const fs::path& hidden) {
  if (::access(hidden.c_str(), F_OK) != 0) o.refuse("is not on a file system that all ranks share");
  opening there = o;
  static_cast<file_name&>(there) = {o.call(), hidden};
  auto result = std::make_unique<zarr_store>(o, hidden, find_zarr_array(there).metadata, true);
  result->is_draft = true;
  return result;
}

store_ptr create_zarr(const file_name& at, dtype type, const grid& like,
                      const create_options& options) {
  const std::size_t names = options.dimension_names.size();
  if (names != 0 && std::cmp_not_equal(names, like.rank)) {
    fail<shape_error>(at.call(), ": there are ", std::ssize(options.dimension_names),
                      " dimension names for ", like.rank, " axes");
  }
  options.overwrite ? check_replaceable(at) : refuse_existing(at);
  const std::string text = naming(at, "", [&] { return format_zarr3(type, like, options); });
  auto hidden = std::make_unique<draft>(at);
  at.check(::mkdir(hidden->path().c_str(), 0777) == 0);
  try {
    replacement_file out(at.call(), hidden->path() / "zarr.json");
    out.append(text.data(), std::ssize(text));
    out.commit();
  } catch (const io_error& cause) {
    const std::string_view whole = cause.what();
    at.refuse("cannot write zarr.json" + std::string(whole.substr(whole.rfind(": "))));
  }
  sync_directory(at, hidden->path());
  auto result = std::make_unique<zarr_store>(at, hidden->path(), parse_zarr3(text, false), true);
  result->unpublished = std::move(hidden);
  result->is_draft = true;
  result->may_replace = options.overwrite;
  return result;
}

}  // namespace strata::inline STRATA_ABI::detail

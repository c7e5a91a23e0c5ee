// Gives libzip the bytes of an archive, and checks what it finds there.
#include "archive.hpp"

#ifdef STRATA_ZIP
#include <zip.h>
#endif

namespace strata::inline STRATA_ABI::detail {

#ifdef STRATA_ZIP

/// libzip's own source would keep a descriptor, of which a data set of many files has too few. This
/// one opens the file for each read, which also shows whether the file has been replaced.
struct zip_archive::source {
  explicit source(const file_name& given)
      : name(given),
        place(resolved(given)),
        version(input_file(given.call(), given.path()).version_at_opening()) {
    zip_error_init(&error);
  }

  static zip_int64_t serve(void* self, void* data, zip_uint64_t bytes, zip_source_cmd_t command) {
    source& s = *static_cast<source*>(self);
    try {
      return s.serve(data, bytes, command);
    } catch (...) {
      s.failure = std::current_exception();
      zip_error_set(&s.error, ZIP_ER_READ, EIO);
      return -1;
    }
  }

  zip_int64_t serve(void* data, zip_uint64_t bytes, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_OPEN:
        return position = 0;
      case ZIP_SOURCE_READ: {
        const index_t count = lesser(saturated(bytes), version.size - position);
        version.check_unchanged(name, file_version::at(place));
        const file in(name, place, O_RDONLY);
        in.read(static_cast<char*>(data), position, count);
        version.check_unchanged(name, in.version());
        position += count;
        return count;
      }
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t to =
            zip_source_seek_compute_offset(position, version.size, data, bytes, &error);
        position = to < 0 ? position : to;
        return to < 0 ? -1 : 0;
      }
      case ZIP_SOURCE_TELL:
        return position;
      case ZIP_SOURCE_STAT: {
        auto* const status = static_cast<zip_stat_t*>(data);
        zip_stat_init(status);
        status->size = version.size;
        status->valid |= ZIP_STAT_SIZE;
        return sizeof *status;
      }
      case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&error, data, bytes);
      default:
        return 0;
    }
  }

  file_name name;
  std::filesystem::path place;
  file_version version;
  index_t position = 0;
  zip_error_t error;
  std::exception_ptr failure;  // of the last read, which cannot pass through libzip
};

class zip_archive::member_reader : public byte_source, non_copyable {
 public:
  member_reader(std::shared_ptr<zip_archive> archive, std::string name, const entry& found)
      : archive_(std::move(archive)), name_(std::move(name)), entry_(found) {}
  ~member_reader() override {
    const std::scoped_lock hold(archive_->lock_);
    close();
  }

  index_t size() const override { return entry_.size; }
  void check_unchanged() const override {}  // each read does

  void read(char* to, index_t offset, index_t bytes) const override {
    const std::scoped_lock hold(archive_->lock_);
    if (entry_.is_compressed && offset < position_) close();
    if (file_ == nullptr) {
      file_ = zip_fopen_index(archive_->handle_, entry_.index, 0);
      if (file_ == nullptr) archive_->refuse_with(name_ + ": " + zip_strerror(archive_->handle_));
      position_ = 0;
    }
    if (!entry_.is_compressed && offset != position_) {
      if (zip_fseek(file_, offset, SEEK_SET) != 0) refuse();
      position_ = offset;
    }
    std::array<char, 1 << 14> skipped;
    while (position_ < offset)
      read_next(skipped.data(), lesser(offset - position_, std::ssize(skipped)));
    read_next(to, bytes);
    // libzip compares the checksum when a read finds the end.
    if (position_ == entry_.size && zip_fread(file_, skipped.data(), 1) != 0) refuse();
  }

 private:
  void read_next(char* to, index_t bytes) const {
    for (const index_t end = position_ + bytes; position_ < end;) {
      const zip_int64_t count = zip_fread(file_, to, lesser<index_t>(end - position_, 1 << 30));
      if (count <= 0) refuse();
      to += count;
      position_ += count;
    }
  }

  [[noreturn]] void refuse() const {
    const bool has_cause = zip_error_code_zip(zip_file_get_error(file_)) != ZIP_ER_OK;
    const std::string cause =
        has_cause ? zip_file_strerror(file_) : "it has another size than it claims";
    close();
    archive_->refuse_with("its member " + name_ + " is damaged: " + cause);
  }

  void close() const {
    if (file_ != nullptr) zip_fclose(std::exchange(file_, nullptr));
  }

  std::shared_ptr<zip_archive> archive_;
  std::string name_;
  entry entry_;
  mutable zip_file_t* file_ = nullptr;
  mutable index_t position_ = 0;
};

zip_archive::zip_archive(const file_name& name)
    : file_name(name), source_(std::make_unique<source>(name)) {
  zip_error_t problem;
  zip_error_init(&problem);
  zip_source_t* const bytes = zip_source_function_create(source::serve, source_.get(), &problem);
  if (bytes != nullptr) handle_ = zip_open_from_source(bytes, ZIP_RDONLY, &problem);
  const std::string cause = zip_error_strerror(&problem);
  zip_error_fini(&problem);
  if (handle_ == nullptr) {
    zip_source_free(bytes);
    refuse_with("is a truncated or damaged zip archive: " + cause);
  }
  try {
    list_members();
  } catch (...) {
    zip_discard(handle_);
    throw;
  }
}

zip_archive::~zip_archive() { zip_discard(handle_); }

void zip_archive::list_members() {
  constexpr zip_uint64_t most_inflation = 1032;  // the limit of the deflate format
  const auto count = static_cast<zip_uint64_t>(zip_get_num_entries(handle_, 0));
  for (zip_uint64_t index = 0; index < count; ++index) {
    zip_stat_t s;
    if (zip_stat_index(handle_, index, 0, &s) != 0) refuse_with(zip_strerror(handle_));
    const std::string member = s.name;
    if (member.ends_with('/')) continue;
    const bool is_compressed = s.comp_method != ZIP_CM_STORE;
    if (s.encryption_method != ZIP_EM_NONE) refuse("its member " + member + " is encrypted");
    if (is_compressed && s.comp_method != ZIP_CM_DEFLATE)
      refuse("its member " + member + " is compressed by another method than deflate");
    if (std::cmp_greater(s.comp_size, source_->version.size) ||
        s.size > s.comp_size * (is_compressed ? most_inflation : 1)) {
      refuse("its member " + member + " claims " + std::to_string(s.size) +
             " bytes, which is more than the archive can hold");
    }
    members_.insert_or_assign(member, entry{index, static_cast<index_t>(s.size), is_compressed});
  }
}

void zip_archive::refuse_with(const std::string& cause) const {
  if (source_->failure) std::rethrow_exception(std::exchange(source_->failure, nullptr));
  refuse(cause);
}

std::unique_ptr<byte_source> zip_archive::open(const std::string& member) {
  const auto found = members_.find(member);
  if (found == members_.end()) return nullptr;
  return std::make_unique<member_reader>(shared_from_this(), member, found->second);
}

#else

struct zip_archive::source {};

zip_archive::zip_archive(const file_name& name) : file_name(name) {
  refuse(
      "is a .npz or zip archive, and needs libzip, which this build of Strata lacks: -Dzip=enabled "
      "adds it");
}
zip_archive::~zip_archive() = default;
std::unique_ptr<byte_source> zip_archive::open(const std::string&) { return nullptr; }

#endif

}  // namespace strata::inline STRATA_ABI::detail

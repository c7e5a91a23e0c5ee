// The store of a block that has a path: a .npy file, which each write replaces in one step.
#include "../store.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

class block_file : public store {
 public:
  block_file(const file_name& at, dtype element_type, const chunk_grid& like)
      : name_(at.call(), resolved(at)) {
    describe_like(element_type, like);
  }

  index_t read(const chunk_box&, char* to, char*) override {
    const input_file in(name_.call(), name_.path());
    written_.value_or(file_version()).check_unchanged(name_, in.version_at_opening());
    in.read(to, std::ssize(header()), bytes_in(extent));
    in.check_unchanged();
    return bytes_in(extent);
  }

  index_t write(const chunk_box&, char* from, char*) override {
    // A file that was deleted is made again, but one that another program wrote is left alone.
    const file_version present = file_version::at(name_.path());
    if (written_ && present != file_version()) written_->check_unchanged(name_, present);
    replacement_file out(name_.call(), name_.path());
    if (!written_) lock_ = {name_, name_.path(), file_use::saving};
    const std::string text = header();
    out.append(text.data(), std::ssize(text));
    out.append(from, bytes_in(extent));
    const writer_lock next(name_, out.temporary_path(), file_use::updating);
    const auto note_new_file = [&] {
      if (!out.temporary_path().empty()) return;
      written_ = out.version();
      lock_ = next;
    };
    try {
      out.commit();
    } catch (const io_error&) {
      note_new_file();  // the rename may have succeeded, and only the directory's sync failed
      throw;
    }
    note_new_file();
    return bytes_in(extent);
  }

 private:
  std::string header() const {
    return format_npy_header(type, {extent.begin(), extent.begin() + rank});
  }

  file_name name_;
  std::optional<file_version> written_;  // the file as the last write left it
  writer_lock lock_;
};

}  // namespace

store_ptr block_file_store(const file_name& at, dtype type, const chunk_grid& like) {
  check_suffix(at, ".npy");
  return std::make_unique<block_file>(at, type, like);
}

}  // namespace strata::inline STRATA_ABI::detail

// The .npy file of a block.
#include "draft.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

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

}  // namespace

store_ptr saved_store(const file_name& at, dtype type, const grid& like) {
  auto made = std::make_unique<saved>(at);
  static_cast<grid&>(*made) = like;
  made->type = type;
  return made;
}

}  // namespace strata::inline STRATA_ABI::detail

// The store for an array in a .npz archive, which is a zip archive of .npy files. It is only read.
#include "../chunking.hpp"
#include "../spill.hpp"
#include "../zip/archive.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// The name of the member that holds a variable. Throws io_error with the names that there are.
std::string npz_member_for(const zip_archive& archive, const std::string& variable) {
  for (const std::string& name : {variable + ".npy", variable}) {
    if (!variable.empty() && archive.members().contains(name)) return name;
  }
  std::vector<std::string> names;
  for (const auto& [name, entry] : archive.members()) {
    if (name.ends_with(".npy")) names.push_back(name.substr(0, name.size() - 4));
  }
  archive.refuse((variable.empty() ? "is a .npz archive, and needs {.variable = ...}"
                                   : "has no variable \"" + variable + '"') +
                 "; it holds " + listed_names(names));
}

class npz_store : public store {
 public:
  npz_store(const open_request& request, const std::shared_ptr<zip_archive>& archive)
      : inflated_(request.spill_directory) {
    const std::string name = npz_member_for(*archive, request.options.variable);
    member_ = archive->open(name);
    header_ = read_npy_header(request, *member_);
    refuse_interrupted(request, header_, request.options);
    request.check_shape(header_.type, header_.shape);
    describe(header_.type, header_.shape, header_.fortran_order);
    choose_contiguous_chunks(*this, request.stored_chunk_bytes(type));
    allows_partial_chunks = true;
    needs_inflating_ = archive->members().at(name).is_compressed && chunk_count() > 1;
  }

  index_t read(const chunk_box& box, char* to, char*) override {
    if (needs_inflating_) inflate_once();
    const index_t first =
        header_.data_offset + offset_of(box.offset, dense_strides(extent, rank)) * size;
    for_each_run(rank, box.shape, box.room, extent,
                 [&](index_t here, index_t there, index_t length) {
                   char* const run = to + here * size;
                   needs_inflating_ ? inflated_.read(run, first + there * size, length * size)
                                    : member_->read(run, first + there * size, length * size);
                   make_native(type, header_.swapped, run, length);
                 });
    return bytes_in(box.shape);
  }

 private:
  /// A compressed member can only be read from its start, but chunks are wanted in any order.
  void inflate_once() {
    const std::scoped_lock hold(lock_);
    if (is_inflated_) return;
    if (!has_room_) inflated_.take(member_->size(), false);
    has_room_ = true;
    std::vector<char> buffer(64 << 10);
    for (index_t done = 0; done < member_->size(); done += std::ssize(buffer)) {
      const index_t bytes = lesser(std::ssize(buffer), member_->size() - done);
      member_->read(buffer.data(), done, bytes);
      inflated_.write(buffer.data(), done, bytes);
    }
    is_inflated_ = true;
  }

  std::unique_ptr<byte_source> member_;
  npy_header header_;
  bool needs_inflating_ = false;
  std::mutex lock_;
  bool has_room_ = false, is_inflated_ = false;
  spill_file inflated_;
};

}  // namespace

std::unique_ptr<byte_source> open_npz_member(const file_name& archive,
                                             const std::string& variable) {
  const auto opened = std::make_shared<zip_archive>(archive);
  return opened->open(npz_member_for(*opened, variable));
}

store_ptr open_npz(const open_request& request) {
  if (request.writes)
    request.refuse("is a .npz archive, which is only read; open it with const elements");
  return std::make_unique<npz_store>(request, std::make_shared<zip_archive>(request));
}

}  // namespace strata::inline STRATA_ABI::detail

// A .npy file, read and updated in place.
#include <atomic>

#include "chunking.hpp"
#include "draft.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// Made at `real`, and known in messages by another name.
class new_file : public file {
 public:
  new_file(const file_name& name, const std::filesystem::path& real)
      : file(name.call(), name.path()) {
    descriptor_ = ::open(real.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    check(descriptor_ >= 0);
  }
};

void check_replaceable_file(const file_name& at) {
  struct stat old{};
  if (::stat(at.path().c_str(), &old) != 0) return;
  if (!S_ISREG(old.st_mode)) at.refuse("exists, and is not a regular file");
  at.check(::access(at.path().c_str(), W_OK) == 0);
}

class npy_store : public store {
 public:
  npy_store(std::shared_ptr<file> opened, const npy_header& header)
      : file_(std::move(opened)), swapped_(header.swapped), start_(header.data_offset) {
    describe(header.type, header.shape, header.fortran_order);
    serves_parts = true;
  }

  index_t read(const patch& p, char* to, char*) override {
    return for_runs(p, [&](index_t in_memory, index_t in_file, index_t bytes) {
      file_->read(to + in_memory, in_file, bytes);
      make_native(type, swapped_, to + in_memory, bytes / size);
    });
  }

  index_t write(const patch& p, char* from, char* work) override {
    file_->check_linked();
    is_changed_ = true;
    if (swapped_) {
      from = std::copy_backward(from, from + bytes_in(p.room), work + bytes_in(p.room));
      swap_bytes(type, from, product(p.room, rank));
    }
    return for_runs(p, [&](index_t in_memory, index_t in_file, index_t bytes) {
      file_->write(from + in_memory, in_file, bytes);
    });
  }

  void sync() override {
    if (!is_changed_ && !is_draft) return;
    file_->check_linked();
    file_->sync();
  }

  void publish() override {
    check_replaceable_file(*file_);
    unpublished->publish(may_replace);
    unpublished.reset();
    is_draft = false;
  }

  std::unique_ptr<draft> unpublished;
  bool may_replace = false;

 private:
  template <class Move>
  index_t for_runs(const patch& p, const Move& move) const {
    const index_t first = offset_of(p.first, dense_strides(extent, rank));
    for_each_run(rank, p.count, p.room, extent, [&](index_t here, index_t there, index_t length) {
      move(here * size, start_ + (first + there) * size, length * size);
    });
    return bytes_in(p.count);
  }

  std::shared_ptr<file> file_;
  bool swapped_;
  std::atomic<bool> is_changed_ = false;
  index_t start_;
};

}  // namespace

store_ptr open_npy(const opening& o) {
  const auto in = std::make_shared<input_file>(o.call(), o.path(), o.writes);
  const npy_header header = read_npy_header(*in);
  refuse_variable(o, o.options);
  o.accept(header.type, header.shape);
  auto result = std::make_unique<npy_store>(in, header);
  cut_into_slabs(*result, o.chunk_bytes / greater(1, o.elements.size / header.type.size));
  if (header.swapped && o.writes) result->work_bytes = result->chunk_bytes();
  return result;
}

store_ptr create_npy(const file_name& at, dtype type, const grid& like, bool overwrite) {
  if (!overwrite) refuse_existing(at);
  check_replaceable_file(at);
  npy_header header{type, false, false, {like.extent.begin(), like.extent.begin() + like.rank}};
  const std::string text = format_npy_header(type, header.shape);
  header.data_offset = std::ssize(text);
  auto hidden = std::make_unique<draft>(at);
  const auto out = std::make_shared<new_file>(at, hidden->path());
  out->write(text.data(), 0, header.data_offset);
  out->resize(header.data_offset + like.bytes_in(like.extent));
  auto result = std::make_unique<npy_store>(out, header);
  result->chunk = like.chunk;
  result->unpublished = std::move(hidden);
  result->is_draft = true;
  result->may_replace = overwrite;
  return result;
}

}  // namespace strata::inline STRATA_ABI::detail

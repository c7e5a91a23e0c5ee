// store: where an array's chunks are when they are not in memory.
#pragma once

#include <memory>
#include <strata/io/npy.hpp>

#include "cf/attributes.hpp"
#include "chunk_grid.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr index_t largest_chunk = index_t{1} << 31;  // bytes, decoded

/// Gives and takes elements in this machine's byte order. Any threads may use different chunks at
/// once. Members throw io_error.
class store : public grid, public non_copyable {
 public:
  virtual ~store() = default;

  /// These return the bytes moved on disk. `work` has `work_bytes`. Writing may change what lies in
  /// the patch's room but outside the array.
  virtual index_t read(const chunk_box& p, char* to, char* work) = 0;
  virtual index_t write(const chunk_box&, char*, char*) {
    fail<io_error>("flush: the file can only be read");
  }
  /// Makes what was written durable. If it throws, those writes may be lost.
  virtual void sync() {}
  /// Then makes it all part of the array in one step. If it throws, it can be tried again. The
  /// first commit of an array that is being created publishes it.
  virtual void commit() {}
  /// Gives a new file its name.
  virtual void publish() {}
  /// Drops what is not committed, as the destructor does. This is for a program that is exiting.
  virtual void remove_hidden_files() {}
  /// Where a new file is until then, and empty afterwards.
  virtual std::filesystem::path draft_path() const { return {}; }
  /// Whether a chunk is known to be zeros.
  virtual bool is_blank(index_t) { return false; }

  /// Sets the type and shape. A file's axis k is this store's axis `order[k]`.
  void describe(dtype stored_type, const std::vector<index_t>& file_shape, bool reversed = false) {
    type = stored_type;
    size = type.size;
    rank = static_cast<int>(file_shape.size());
    for (int k = 0; k < rank; ++k) {
      order[k] = reversed ? rank - 1 - k : k;
      extent[order[k]] = file_shape[k];
    }
  }

  dtype type;
  index_list order{0, 1, 2, 3, 4, 5, 6, 7};
  index_t work_bytes = 0;
  bool serves_parts = false;   // whether a patch may be less than a chunk
  bool is_kept = true;         // whether it outlasts the array
  bool is_shared = false;      // whether other processes may write it too
  bool rounds_values = false;  // whether what is read back may differ from what was written
  cf_attributes cf;
};

using store_ptr = std::unique_ptr<store>;

/// The base of stores that change how another is read and written, and leave the rest to it.
class store_wrapper : public store {
 public:
  explicit store_wrapper(store_ptr wrapped) : stored_(std::move(wrapped)) {
    static_cast<grid&>(*this) = *stored_;
    type = stored_->type;
    order = stored_->order;
    work_bytes = stored_->work_bytes;
    serves_parts = stored_->serves_parts;
    is_shared = stored_->is_shared;
    rounds_values = stored_->rounds_values;
  }

  void sync() override { stored_->sync(); }
  void commit() override { stored_->commit(); }
  void remove_hidden_files() override { stored_->remove_hidden_files(); }

 protected:
  store_ptr stored_;
};

/// Makes `count` elements as a file has them valid on this machine. Any byte may be a stored bool.
inline void make_native(dtype type, bool swapped, char* data, index_t count) {
  if (swapped) swap_bytes(type, data, count);
  for (index_t i = 0; type.kind == 'b' && i < count; ++i) data[i] = data[i] != 0 ? 1 : 0;
}

/// A file to open, with the checks that every format makes.
struct opening : file_name {
  /// Refuses a file of another rank, or with more bytes than can be counted.
  void accept(dtype held, const std::vector<index_t>& extents) const;

  file_use use() const {
    return !writes ? file_use::reading : options.shared ? file_use::sharing : file_use::updating;
  }

  element_request elements;
  int rank;
  bool writes;
  const load_options& options;
  index_t chunk_bytes;  // for formats that leave the choice
};

store_ptr open_store(const opening& o, file_format format);

store_ptr open_npy(const opening& o);
store_ptr open_zarr(const opening& o);
store_ptr join_zarr(const file_name& at, const std::filesystem::path& hidden);
store_ptr open_netcdf(const opening& o);

/// `stored` as the elements that were asked for.
store_ptr converted(const opening& o, store_ptr stored);

/// `stored` for one of several writers. It refuses to write a chunk that another of them writes,
/// by locks on the file at `locked`.
store_ptr with_chunk_locks(const file_name& name, const std::filesystem::path& locked,
                           store_ptr stored);

/// The path of the array that `o` opens: for a variable of a Zarr group, its own directory.
std::filesystem::path array_path(const opening& o);
/// The file that bears the locks of the array at that path.
std::filesystem::path locked_file_of(const std::filesystem::path& array);

// These take the type and the grid that `like` has. The path is checked now, and changed only by
// `publish`. `use` is `creating` or `saving`.
store_ptr create_npy(const file_name& at, dtype type, const grid& like, bool overwrite,
                     file_use use);
store_ptr create_zarr(const file_name& at, dtype type, const grid& like,
                      const create_options& options, file_use use);

/// One chunk as a .npy file, which each write replaces in one step.
store_ptr saved_store(const file_name& at, dtype type, const grid& like);

}  // namespace strata::inline STRATA_ABI::detail

// The interface between the cache and the file formats. A *store* reads and writes the chunks of
// one array on disk. To add a format, derive from `store`, and call the new class from open.cpp.
#pragma once

#include <memory>
#include <strata/io/npy.hpp>

#include "cf/attributes.hpp"
#include "chunk_grid.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr index_t largest_chunk = index_t{1} << 31;  // bytes, decoded

/// The chunks of one array on disk.
///
/// Before the cache gets a store, the format must call `describe`, set the extents of `chunk`
/// (chunking.hpp can choose them), and set the data members below whose defaults do not suit it.
/// None of these may change afterwards. A format that is only read overrides just `read`.
///
/// A store handles host memory and the file's own element type, in this machine's byte order (see
/// `make_native`). It need not cache, convert types or know about the GPU. Several threads call
/// `read` and `write` at once, also while another thread is in `sync` or `commit`. They use
/// different chunks, unless the store allows partial chunks. Members report failures as io_error,
/// through `file_name::refuse`.
///
/// A flush calls `write` for each changed chunk, then `sync`, then `commit`. A save then calls
/// `publish`. The cache also calls `write` whenever it evicts a changed chunk.
class store : public chunk_grid, public non_copyable {
 public:
  /// Removes an unpublished draft, and any hidden files with changes that were not committed.
  virtual ~store() = default;

  /// Reads a box into `to`, a buffer with the extents `box.room`. The box is a whole chunk unless
  /// `allows_partial_chunks` is set. It gives the values last written, committed or not. `work` has
  /// `work_bytes`, for this call alone. Returns the bytes read from disk, for statistics.
  virtual index_t read(const chunk_box& box, char* to, char* work) = 0;
  /// Writes a box from `from`, and is otherwise like `read`. It must leave the box's elements as
  /// they are, but may overwrite the rest of the buffer, which lies beyond the array's edge.
  virtual index_t write(const chunk_box& /*box*/, char* /*from*/, char* /*work*/) {
    fail<io_error>("flush: the file can only be read");
  }
  /// Makes the writes so far durable. If it throws, the cache assumes that they may be lost.
  virtual void sync() {}
  /// Makes the synced writes part of the array for other readers, durably and in one step. If it
  /// throws, the next flush calls it again. With `file_use::creating`, the first commit also
  /// publishes the draft.
  virtual void commit() {}
  /// With `file_use::saving`, renames the complete draft to the user's path (atomic_publish.hpp).
  virtual void publish() {}
  /// Removes the files that the destructor would. The cache calls it when the program exits with
  /// the array still open.
  virtual void remove_hidden_files() {}
  /// The hidden path of a new array until it is published, and otherwise an empty path.
  virtual std::filesystem::path draft_path() const { return {}; }
  /// Throws if the array may no longer be written. Each loop that writes it calls this first.
  virtual void check_writable(const char* /*call*/) const {}
  /// Whether a chunk is known to hold only zeros, so that the cache need not read it.
  virtual bool is_blank(index_t /*chunk_number*/) { return false; }

  /// Sets the type, rank and extents from the shape that the user sees. For a file in Fortran
  /// order, pass `reversed`.
  void describe(dtype stored_type, const std::vector<index_t>& file_shape, bool reversed = false) {
    type = stored_type;
    size = type.size;
    rank = static_cast<int>(file_shape.size());
    for (int k = 0; k < rank; ++k) {
      order[k] = reversed ? rank - 1 - k : k;
      extent[order[k]] = file_shape[k];
    }
  }

  /// Sets the type, and copies the extents and the chunks from a grid.
  void describe_like(dtype stored_type, const chunk_grid& like) {
    type = stored_type;
    static_cast<chunk_grid&>(*this) = like;
  }

  dtype type;  ///< Of the elements that `read` gives and `write` takes.
  /// The user's axis k is the store's axis `order[k]`. Extents, chunks and boxes all use the
  /// store's axes, along which the data is in C order. So a store never has to transpose.
  index_list order{0, 1, 2, 3, 4, 5, 6, 7};
  index_t work_bytes = 0;  ///< The size of `work`, which the cache counts against its host budget.
  /// Whether `read` and `write` accept any box within a chunk.
  bool allows_partial_chunks = false;
  /// Whether `write` changes the user's file at once, before any commit.
  bool updates_in_place = false;
  bool is_persistent = true;   ///< Whether the data outlasts the array, and so must be flushed.
  bool is_in_dataset = false;  ///< Whether a data set commits it, so that closing it saves nothing.
  bool is_shared = false;      ///< Whether other processes may write the array too.
  bool rounds_values = false;  ///< Whether `read` may give other values than `write` was given.
  attribute_map attributes;    ///< The variable's attributes, in formats that have them.
  cf_attributes cf;  ///< From `read_cf_attributes(attributes, type)`. `open_store` applies them.
};

using store_ptr = std::unique_ptr<store>;

/// The base of stores that change how another store is read and written. It wraps opened arrays
/// only, so it does not forward `publish` and `draft_path`.
class store_wrapper : public store {
 public:
  explicit store_wrapper(store_ptr wrapped) : wrapped_(std::move(wrapped)) {
    describe_like(wrapped_->type, *wrapped_);
    order = wrapped_->order;
    work_bytes = wrapped_->work_bytes;
    allows_partial_chunks = wrapped_->allows_partial_chunks;
    updates_in_place = wrapped_->updates_in_place;
    is_shared = wrapped_->is_shared;
    rounds_values = wrapped_->rounds_values;
    attributes = std::move(wrapped_->attributes);
  }

  void sync() override { wrapped_->sync(); }
  void commit() override { wrapped_->commit(); }
  void remove_hidden_files() override { wrapped_->remove_hidden_files(); }

 protected:
  store_ptr wrapped_;
};

/// Turns `count` elements that were read from a file into valid values on this machine. It reverses
/// their bytes if `swapped` is set, and makes each bool 0 or 1, since a file may hold any byte.
inline void make_native(dtype type, bool swapped, char* data, index_t count) {
  if (swapped) swap_bytes(type, data, count);
  for (index_t i = 0; type.kind == 'b' && i < count; ++i) data[i] = data[i] != 0 ? 1 : 0;
}

/// Whether there is a file or a directory at `path`. If not, errno says why.
inline bool path_exists(const std::filesystem::path& path) {
  return ::access(path.c_str(), F_OK) == 0;
}

/// What `load` or `cache.open` asks of a format: the path, and what the caller expects there.
struct open_request : file_name {
  /// Throws io_error if the file has another rank, or more bytes than 64 bits can count. Every
  /// format must call this before `store::describe`. The element type is checked by `open_store`.
  void check_shape(dtype held, const std::vector<index_t>& extents) const;

  /// The most bytes of `held` elements in a chunk, so that it fits in `chunk_bytes` once converted.
  index_t stored_chunk_bytes(dtype held) const {
    return chunk_bytes / greater(1, elements.size / held.size);
  }

  file_use use() const {
    return !writes ? file_use::reading : options.shared ? file_use::sharing : file_use::updating;
  }

  element_request elements;  ///< The caller's element type, which may differ from the file's.
  int rank;
  bool writes;  ///< Whether the elements are not const. A format that is only read must refuse.
  const load_options& options;  ///< A store must not keep this reference.
  index_t chunk_bytes;          ///< The size that suits the cache, for files without own chunks.
  std::filesystem::path spill_directory{};  ///< For files that have to be unpacked first.
};

/// All element types that files can hold.
inline std::vector<dtype> supported_types() {
  std::vector<dtype> all;
  for (const char kind : std::string_view("biufc")) {
    for (int size = 1; size <= 16; size *= 2) {
      if (dtype{kind, size}.is_supported()) all.push_back({kind, size});
    }
  }
  return all;
}

/// The attributes and variables at the top of a netCDF file or a Zarr group.
struct file_contents {
  attribute_map attributes;
  std::map<std::string, variable_info> variables;
};

[[noreturn]] inline void refuse_without_netcdf(const file_name& name) {
  name.refuse("needs netCDF, which this build of Strata lacks: -Dnetcdf=enabled adds it");
}

file_contents list_netcdf(const file_name& name);
file_contents list_zarr(const file_name& name);
/// Bytes that are equal for two variables of text in root groups only if their values are.
std::string netcdf_text_bytes(const file_name& name, const std::string& variable);
std::string zarr_text_bytes(const file_name& name, const std::string& variable);

/// The format of an existing file, by its first bytes, or else by its suffix.
file_format format_of(const file_name& name);

/// Opens an array as the requested element type. For `file_format::any`, it detects the format.
store_ptr open_store(const open_request& request, file_format format);

// Each format has one of these functions, which opens an array as it is stored.
store_ptr open_npy(const open_request& request);
store_ptr open_npz(const open_request& request);
store_ptr open_zarr(const open_request& request);
store_ptr open_netcdf(const open_request& request);

// Each format that is written has one of these, which starts a draft with the extents and chunks of
// `like`. `use` is `creating` or `saving`. They check that the path `at` may be replaced, but leave
// it alone until the draft is published.
store_ptr create_npy(const file_name& at, dtype type, const chunk_grid& like, bool overwrite,
                     file_use use);
store_ptr create_zarr(const file_name& at, dtype type, const chunk_grid& like,
                      const create_options& options, file_use use);

/// Opens the Zarr draft at `hidden`, which another MPI rank has created and will publish.
store_ptr join_zarr(const file_name& at, const std::filesystem::path& hidden);

/// The store of a block with a path: one chunk as a .npy file, which each write replaces whole.
store_ptr block_file_store(const file_name& at, dtype type, const chunk_grid& like);

/// Wraps `stored` so that it gives the requested type and applies its CF attributes, where that is
/// needed. Throws io_error if the options do not allow the conversion.
store_ptr with_conversion(const open_request& request, store_ptr stored);

/// Wraps `stored` for one of several writers, so that it refuses to write a chunk which another of
/// them has written. The locks are on the file at `locked`.
store_ptr with_chunk_locks(const file_name& name, const std::filesystem::path& locked,
                           store_ptr stored);

/// The resolved path of the requested array: for a variable of a Zarr group, its own directory.
std::filesystem::path array_path(const open_request& request);
/// The file that an array's writers lock: its metadata file for Zarr, and else the array's file.
std::filesystem::path locked_file_of(const std::filesystem::path& array);

}  // namespace strata::inline STRATA_ABI::detail

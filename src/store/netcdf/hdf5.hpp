// Calls HDF5, the library beneath netCDF-4, for what libnetcdf does not offer: silencing HDF5's
// error messages, finding the written extents of a variable, and moving its chunks as they are
// stored.
#pragma once

#include <dlfcn.h>
#include <sys/types.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

/// This is outside Strata's namespaces, so that libstrata's CPU and CUDA halves share its state.
namespace strata_netcdf {

using hdf5_id = std::int64_t;
using hdf5_index = std::array<std::uint64_t, 32>;

/// HDF5's functions, looked up in the copy that libnetcdf loaded, so programs need not link HDF5.
struct hdf5_functions {
  hdf5_functions() {
    // This one came with HDF5 1.10.2, in which identifiers have 64 bits.
    find(chunk_storage_size, "H5Dget_chunk_storage_size");
    find(set_error_printer, "H5Eset_auto2");
    find(clear_errors, "H5Eclear2");
    find(count_objects, "H5Fget_obj_count");
    find(list_objects, "H5Fget_obj_ids");
    find(open_dataset, "H5Dopen2");
    find(close_dataset, "H5Dclose");
    find(open_space, "H5Dget_space");
    find(close_space, "H5Sclose");
    find(space_extents, "H5Sget_simple_extent_dims");
    // HDF5 2 has other names for some of these, and libnetcdf then moves the chunks itself.
    const bool has_basics = are_found;
    find(read_chunk, "H5Dread_chunk");
    find(write_chunk, "H5Dwrite_chunk");
    find(set_extents, "H5Dset_extent");
    find(open_properties, "H5Dget_create_plist");
    find(close_properties, "H5Pclose");
    find(count_filters, "H5Pget_nfilters");
    find(filter_at, "H5Pget_filter2");
    moves_chunks = std::exchange(are_found, has_basics);
  }

  template <class Function>
  void find(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, name));
    are_found = are_found && function != nullptr;
  }

  bool are_found = true;  // false if libnetcdf has no HDF5, or one that is linked statically
  bool moves_chunks = false;
  int (*read_chunk)(hdf5_id, hdf5_id, const std::uint64_t*, std::uint32_t*, void*);
  int (*write_chunk)(hdf5_id, hdf5_id, std::uint32_t, const std::uint64_t*, std::size_t,
                     const void*);
  int (*set_extents)(hdf5_id, const std::uint64_t*);
  hdf5_id (*open_properties)(hdf5_id);
  int (*close_properties)(hdf5_id);
  int (*count_filters)(hdf5_id);
  int (*filter_at)(hdf5_id, unsigned, unsigned*, std::size_t*, unsigned*, std::size_t, char*,
                   unsigned*);
  int (*chunk_storage_size)(hdf5_id, const std::uint64_t*, std::uint64_t*);
  int (*set_error_printer)(hdf5_id, void*, void*);
  int (*clear_errors)(hdf5_id);
  ssize_t (*count_objects)(hdf5_id, unsigned);
  ssize_t (*list_objects)(hdf5_id, unsigned, std::size_t, hdf5_id*);
  hdf5_id (*open_dataset)(hdf5_id, const char*, hdf5_id);
  int (*close_dataset)(hdf5_id);
  hdf5_id (*open_space)(hdf5_id);
  int (*close_space)(hdf5_id);
  int (*space_extents)(hdf5_id, std::uint64_t*, std::uint64_t*);
};

inline const hdf5_functions& hdf5() {
  static const hdf5_functions functions;
  return functions;
}

/// The files that HDF5 has open in this process.
inline std::vector<hdf5_id> hdf5_files() {
  if (!hdf5().are_found) return {};
  constexpr hdf5_id in_all_files = 0x1f;  // H5F_OBJ_ALL
  constexpr unsigned only_files = 1;      // H5F_OBJ_FILE
  std::vector<hdf5_id> ids(std::max<ssize_t>(hdf5().count_objects(in_all_files, only_files), 0));
  if (!ids.empty()) hdf5().list_objects(in_all_files, only_files, ids.size(), ids.data());
  return ids;
}

/// The filters of a variable that is deflated, and perhaps shuffled before that.
struct hdf5_filters {
  bool shuffles;
};

/// The HDF5 dataset that holds a netCDF variable. It converts to false if it could not be opened.
class hdf5_dataset {
 public:
  /// `group` ends with a slash.
  hdf5_dataset(hdf5_id file, const std::string& group, const std::string& variable) {
    // libnetcdf prefixes a variable that is named like a dimension but is not its coordinate.
    for (const char* prefix : {"_nc4_non_coord_", ""}) {
      if (file >= 0 && id_ < 0)
        id_ = hdf5().open_dataset(file, (group + prefix).append(variable).c_str(), 0);
    }
  }
  hdf5_dataset(const hdf5_dataset&) = delete;
  hdf5_dataset& operator=(const hdf5_dataset&) = delete;
  ~hdf5_dataset() {
    if (id_ >= 0) hdf5().close_dataset(id_);
  }

  explicit operator bool() const { return id_ >= 0; }

  /// Sets `extents` to how far the variable was written. Returns its rank, or -1 on failure.
  int get_extents(hdf5_index& extents) const {
    const hdf5_id space = hdf5().open_space(id_);
    const int rank = hdf5().space_extents(space, extents.data(), nullptr);
    hdf5().close_space(space);
    return rank;
  }

  /// The bytes on disk of the chunk that starts at an index; 0 if it was never written.
  std::uint64_t chunk_bytes(const hdf5_index& first) const {
    std::uint64_t bytes = 0;
    return hdf5().chunk_storage_size(id_, first.data(), &bytes) >= 0 ? bytes : 0;
  }

  /// Empty if the variable has other filters, or if chunks cannot be moved as they are stored.
  std::optional<hdf5_filters> deflate_filters() const {
    if (id_ < 0 || !hdf5().moves_chunks) return std::nullopt;
    constexpr int deflate = 1, shuffle = 2;  // H5Z_FILTER_DEFLATE and H5Z_FILTER_SHUFFLE
    const hdf5_id properties = hdf5().open_properties(id_);
    std::vector<int> filters(std::max(hdf5().count_filters(properties), 0));
    for (unsigned k = 0; k < filters.size(); ++k)
      filters[k] = hdf5().filter_at(properties, k, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
    hdf5().close_properties(properties);
    const bool shuffles = filters == std::vector{shuffle, deflate};
    return shuffles || filters == std::vector{deflate} ? std::optional(hdf5_filters{shuffles})
                                                       : std::nullopt;
  }

  /// Reads a chunk as it is stored, and returns its bytes. Returns 0 if it is absent, has more than
  /// `most` bytes, or has skipped a filter.
  std::int64_t read_chunk(const hdf5_index& first, char* to, std::uint64_t most) const {
    const std::uint64_t bytes = id_ >= 0 ? chunk_bytes(first) : 0;
    std::uint32_t skipped = 0;
    const bool is_read =
        bytes > 0 && bytes <= most && hdf5().read_chunk(id_, 0, first.data(), &skipped, to) >= 0;
    return is_read && skipped == 0 ? static_cast<std::int64_t>(bytes) : 0;
  }

  // These two return whether they succeeded.

  bool write_chunk(const hdf5_index& first, const char* from, std::size_t bytes) const {
    return hdf5().write_chunk(id_, 0, 0, first.data(), bytes, from) >= 0;
  }
  bool set_extents(const hdf5_index& extents) const {
    return hdf5().set_extents(id_, extents.data()) >= 0;
  }

 private:
  hdf5_id id_ = -1;
};

}  // namespace strata_netcdf

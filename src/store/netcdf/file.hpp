// netcdf_file opens a file through libnetcdf, wraps the queries about its variables, and turns
// libnetcdf's status codes into io_error.
#pragma once

#include "../store.hpp"
#include "classic.hpp"
#include "library.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A file that libnetcdf has open, or can open again. The session may close the file at any time,
/// so each use starts with `open`. Callers must hold a `strata_netcdf::session`, except for
/// constructors and destructors.
class netcdf_file : public file_name, non_copyable {
 public:
  using file_name::file_name;
  virtual ~netcdf_file() = default;

  /// Opens the file unless it is open. The identifiers are valid until the session ends.
  virtual strata_netcdf::open_file open() const = 0;
  /// Throws io_error if another program has changed the file.
  virtual void check_unchanged() const = 0;

  /// Throws io_error unless a libnetcdf call succeeded.
  void expect(int status) const {
    if (status == NC_NOERR) return;
    check_unchanged();
    if (status == NC_EHDFERR) refuse(hdf5_failure());
    if (status == NC_ENOFILTER)
      refuse("is compressed by a filter, such as zstd, whose plugin is not in HDF5_PLUGIN_PATH");
    refuse(nc_strerror(status));
  }

  /// Calls a libnetcdf function whose last parameter receives the answer, and returns that answer.
  template <class T, class... Before>
  T ask(int (*question)(Before...), auto... arguments) const {
    T answer{};
    expect(question(arguments..., &answer));
    return answer;
  }

  /// As `ask`, for a function whose answer is a name.
  std::string name_from(const auto& question, auto... arguments) const {
    char name[NC_MAX_NAME + 1] = "";
    expect(question(arguments..., name));
    return name;
  }

  /// The identifiers of a variable's dimensions.
  std::vector<int> axes_of(int group, int variable) const {
    std::vector<int> axes(ask<int>(nc_inq_varndims, group, variable));
    expect(nc_inq_vardimid(group, variable, axes.data()));
    return axes;
  }

  std::vector<index_t> shape_of(int group, int variable) const {
    const std::vector<int> axes = axes_of(group, variable);
    std::vector<index_t> extents;
    extents.reserve(axes.size());
    for (const int axis : axes)
      extents.push_back(saturated(ask<std::size_t>(nc_inq_dimlen, group, axis)));
    return extents;
  }

  /// An enumeration gives its integer type. A type that is not numeric gives a dtype of size 0.
  dtype dtype_for(int group, nc_type type) const {
    if (type > NC_MAX_ATOMIC_TYPE) {
      int kind = 0;
      nc_type base = NC_NAT;
      expect(nc_inq_user_type(group, type, nullptr, nullptr, &base, nullptr, &kind));
      type = kind == NC_ENUM ? base : NC_NAT;
    }
    if (type < NC_BYTE || type == NC_CHAR || type > NC_UINT64) return {};
    const std::string_view kinds = " i iiffuuuiu";
    constexpr std::array sizes{0, 1, 0, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    return {kinds[type], sizes[type]};
  }

  /// NumPy's name for a numeric type, and otherwise netCDF's.
  std::string type_name(int group, nc_type type) const {
    const dtype held = dtype_for(group, type);
    return held.size != 0      ? held.name()
           : type == NC_CHAR   ? "char"
           : type == NC_STRING ? "string"
                               : "record";
  }

  /// The last axis of a variable that is unlimited, or -1.
  int last_unlimited_axis(int group, int variable) const {
    const std::vector<int> axes = axes_of(group, variable);
    int last = -1;
    do {
      int count = 0;
      expect(nc_inq_unlimdims(group, &count, nullptr));
      std::vector<int> unlimited(count);
      expect(nc_inq_unlimdims(group, &count, unlimited.data()));
      for (int k = last + 1; k < std::ssize(axes); ++k)
        last = std::ranges::count(unlimited, axes[k]) > 0 ? k : last;
    } while (nc_inq_grp_parent(group, &group) == NC_NOERR);
    return last;
  }

  /// The names of a group's subgroups, each with a trailing slash.
  std::vector<std::string> groups_in(int group) const {
    int count = 0;
    expect(nc_inq_grps(group, &count, nullptr));
    std::vector<int> inner(count);
    expect(nc_inq_grps(group, &count, inner.data()));
    std::vector<std::string> names;
    names.reserve(inner.size());
    for (const int each : inner) names.push_back(name_from(nc_inq_grpname, each) + '/');
    return names;
  }

 private:
  virtual std::string hdf5_failure() const {
    return "is truncated, damaged or locked by a writer (HDF5 failed)";
  }
};

/// A file that is held open while libnetcdf opens it too.
struct netcdf_path : input_file {
  using input_file::input_file;

  /// The path is absolute, since libnetcdf takes some relative paths for URLs. It also turns
  /// backslashes into slashes, so a path with a backslash is replaced by the descriptor's link.
  std::string path_for_library() const {
    if (path().native().find('\\') == std::string::npos) return path();
    std::string link = "/proc/self/fd/" + std::to_string(descriptor_);
    if (!path_exists(link))
      refuse("has a backslash in its path, which libnetcdf cannot open without /proc");
    return link;
  }
};

/// A file as it was when this object was made.
class netcdf_input : public netcdf_file {
 public:
  explicit netcdf_input(const file_name& name)
      : netcdf_file(name.call(), name.path()), place_(resolved(name)) {
    const input_file readable(call(), path());  // throws with the cause if it cannot be read
    version_ = file_version::at(place_);
  }
  ~netcdf_input() override {
    const strata_netcdf::session session;
    strata_netcdf::session::close(version_.device, version_.inode);
  }

  strata_netcdf::open_file open() const override {
    const strata_netcdf::file_key key{version_.device, version_.inode, version_.size,
                                      version_.modified};
    check_unchanged();
    if (const auto* const found = strata_netcdf::session::find(key)) return *found;
    const netcdf_path in(call(), place_);
    classic_header::check(in);
    expect(strata_netcdf::session::open(in.path_for_library().c_str(), key));
    // If another file took the path meanwhile, it must not stay open under this one's key.
    if (file_version::at(place_) != version_) {
      strata_netcdf::session::close(key.device, key.inode);
      refuse("was changed by another writer while it was opened");
    }
    return *strata_netcdf::session::find(key);
  }

  void check_unchanged() const override {
    const file_version now = file_version::at(place_);
    if (now.is_same_file(version_) && now.size < version_.size)
      refuse("was truncated while it was open");
    version_.check_unchanged(*this, now);
  }

 private:
  std::filesystem::path place_;
  file_version version_;
};

}  // namespace strata::inline STRATA_ABI::detail

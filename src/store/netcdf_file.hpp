// An open netCDF file, and the questions that libnetcdf answers about it.
#pragma once

#include <netcdf.h>

#include <mutex>

#include "draft.hpp"

/// libnetcdf is not thread-safe. This is outside Strata's namespaces, so that the builds with and
/// without CUDA share it.
inline std::recursive_mutex strata_netcdf_lock;

namespace strata::inline STRATA_ABI::detail {

/// Of size 0 for what is not a number.
inline dtype dtype_for(nc_type type) {
  const std::array<dtype, 12> by_number{{{},
                                         {'i', 1},
                                         {},
                                         {'i', 2},
                                         {'i', 4},
                                         {'f', 4},
                                         {'f', 8},
                                         {'u', 1},
                                         {'u', 2},
                                         {'u', 4},
                                         {'i', 8},
                                         {'u', 8}}};
  return type >= 0 && type <= NC_UINT64 ? by_number[type] : dtype{};
}

/// An open file. The caller of any member but the destructor holds the library's lock.
class dataset : public file_name, immobile {
 public:
  explicit dataset(const file_name& name) : file_name(name), place_(resolved(name)) {
    const input_file readable(call(), path());  // or else it says why not
    check(::stat(place_.c_str(), &opened_) == 0);
    // An absolute path, since the library takes some others for addresses on the network.
    expect(nc_open(place_.c_str(), NC_NOWRITE, &id));
  }
  ~dataset() {
    const std::scoped_lock hold(strata_netcdf_lock);
    nc_close(id);
  }

  void expect(int status) const {
    if (status == NC_EHDFERR) refuse("is truncated, damaged or locked by a writer (HDF5 failed)");
    if (status == NC_ENOFILTER)
      refuse("is compressed by a filter, such as zstd, whose plugin is not in HDF5_PLUGIN_PATH");
    if (status != NC_NOERR) refuse(nc_strerror(status));
  }

  template <class T, class... Before>
  T ask(int (*question)(Before...), auto... arguments) const {
    T answer{};
    expect(question(arguments..., &answer));
    return answer;
  }

  std::string name_from(const auto& question, auto... arguments) const {
    char name[NC_MAX_NAME + 1] = "";
    expect(question(arguments..., name));
    return name;
  }

  std::vector<index_t> shape_of(int group, int variable) const {
    std::vector<int> axes(ask<int>(nc_inq_varndims, group, variable));
    expect(nc_inq_vardimid(group, variable, axes.data()));
    std::vector<index_t> extents;
    extents.reserve(axes.size());
    for (const int axis : axes)
      extents.push_back(saturated(ask<std::size_t>(nc_inq_dimlen, group, axis)));
    return extents;
  }

  /// The library reads what a classic file lacks as zeros, so its size is checked here.
  void check_complete() const {
    const int format = ask<int>(nc_inq_format, id);
    if (format == NC_FORMAT_NETCDF4 || format == NC_FORMAT_NETCDF4_CLASSIC) return;
    const double count = format == NC_FORMAT_CDF5 ? 8 : 4;  // the bytes of one in the header
    const auto padded = [](double bytes) { return std::ceil(bytes / 4) * 4; };
    const auto name_bytes = [&](const std::string& name) {
      return count + padded(double(name.size()));
    };
    const auto attribute_bytes = [&](int variable) {
      double bytes = 4 + count;
      for (int k = 0; k < ask<int>(nc_inq_varnatts, id, variable); ++k) {
        const std::string name = name_from(nc_inq_attname, id, variable, k);
        const int each =
            greater(dtype_for(ask<nc_type>(nc_inq_atttype, id, variable, name.c_str())).size, 1);
        bytes += name_bytes(name) + 4 + count +
                 padded(each * double(ask<std::size_t>(nc_inq_attlen, id, variable, name.c_str())));
      }
      return bytes;
    };
    double least = 12 + 3 * count + attribute_bytes(NC_GLOBAL);
    for (int k = 0; k < ask<int>(nc_inq_ndims, id); ++k)
      least += name_bytes(name_from(nc_inq_dimname, id, k)) + count;
    double records = 0;
    double last_padding = 0;
    std::vector<double> in_record;
    for (int k = 0; k < ask<int>(nc_inq_nvars, id); ++k) {
      const std::vector<index_t> extents = shape_of(id, k);
      std::vector<int> axes(extents.size());
      expect(nc_inq_vardimid(id, k, axes.data()));
      const bool has_records = !axes.empty() && axes[0] == ask<int>(nc_inq_unlimdim, id);
      double bytes = greater(dtype_for(ask<nc_type>(nc_inq_vartype, id, k)).size, 1);
      for (std::size_t d = has_records ? 1 : 0; d < extents.size(); ++d)
        bytes *= double(extents[d]);
      least += name_bytes(name_from(nc_inq_varname, id, k)) + count * double(2 + axes.size()) +
               attribute_bytes(k) + (format == NC_FORMAT_CLASSIC ? 8 : 12);
      if (has_records) records = double(extents[0]);
      if (has_records || in_record.empty()) last_padding = padded(bytes) - bytes;
      has_records ? in_record.push_back(bytes) : void(least += padded(bytes));
    }
    for (const double bytes : in_record)
      least += records * (in_record.size() > 1 ? padded(bytes) : bytes);
    if (in_record.size() != 1) least -= last_padding;
    if (double(opened_.st_size) >= least) return;
    refuse(message("is truncated: it has ", index_t{opened_.st_size},
                   " bytes, but its header needs ", static_cast<index_t>(lesser(least, 9e18)))
               .c_str());
  }

  void check_not_shortened() const {
    struct stat now{};
    if (::stat(place_.c_str(), &now) == 0 && now.st_ino == opened_.st_ino &&
        now.st_size < opened_.st_size)
      refuse("was truncated while it was open");
  }

  /// The last axis of a variable that is unlimited, or -1.
  int last_unlimited_axis(int group, int variable) const {
    std::vector<int> axes(ask<int>(nc_inq_varndims, group, variable));
    expect(nc_inq_vardimid(group, variable, axes.data()));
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

  /// The names of the groups in one, each with a slash.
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

  int id = -1;

 private:
  std::filesystem::path place_;
  struct stat opened_{};
};

}  // namespace strata::inline STRATA_ABI::detail

// Finds a variable in a netCDF file by its path. The caller must hold a `strata_netcdf::session`.
#pragma once

#include "file.hpp"

namespace strata::inline STRATA_ABI::detail {

/// It stays valid when the file is closed and opened again.
struct netcdf_variable {
  /// Finds the variable at `path`, such as "group/tas". An empty path stands for the only variable
  /// that is not a dimension's coordinates. Throws io_error with a list of the variables.
  netcdf_variable(const netcdf_file& file, const std::string& path) {
    const std::size_t slash = path.rfind('/');
    if (slash != std::string::npos) group_path = path.substr(0, slash);
    const int group = group_in(file);
    if (nc_inq_varid(group, path.substr(slash + 1).c_str(), &id) != NC_NOERR)
      find_only_variable(file, group, path);
    name = file.name_from(nc_inq_varname, group, id);
  }

  /// Opens the file unless it is open.
  int group_in(const netcdf_file& file) const {
    const int root = file.open().id;
    int group = root;
    if (!group_path.empty() && nc_inq_grp_full_ncid(root, group_path.c_str(), &group) != NC_NOERR)
      file.refuse("has no group \"" + group_path + '"');
    return group;
  }

  strata_netcdf::hdf5_dataset dataset_in(const netcdf_file& file) const {
    return {file.open().hdf5, group_path + '/', name};
  }

  std::string group_path, name;
  int id = -1;

 private:
  void find_only_variable(const netcdf_file& file, int group, const std::string& path) {
    std::vector<std::string> names;
    int candidates = 0;
    for (int k = 0; k < file.ask<int>(nc_inq_nvars, group); ++k) {
      names.push_back(file.name_from(nc_inq_varname, group, k));
      if (nc_inq_dimid(group, names.back().c_str(), nullptr) == NC_NOERR) continue;
      id = k;
      ++candidates;
    }
    if (path.empty() && candidates == 1) return;
    for (const std::string& inner : file.groups_in(group)) names.push_back(inner);
    file.refuse((path.empty() ? "needs {.variable = ...}" : "has no variable \"" + path + '"') +
                "; it holds " + listed_names(names));
  }
};

}  // namespace strata::inline STRATA_ABI::detail

// Opens a file of any format: detects the format, and calls the function that opens that format.
#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// Decides by the first bytes of the file, or else by its suffix.
file_format format_of(const file_name& name) {
  std::error_code unknown;
  if (std::filesystem::is_directory(name.path(), unknown)) return file_format::zarr;
  const input_file in(name.call(), name.path());
  std::string start(lesser<index_t>(in.size(), 8), '\0');
  in.read(start.data(), 0, std::ssize(start));
  if (start.starts_with(npy_signature)) return file_format::npy;
  if (start.starts_with("CDF") || start.starts_with("\x89HDF")) return file_format::netcdf;
  const std::filesystem::path suffix = name.path().extension();
  if (suffix == ".npy" || suffix == ".npz") return file_format::npy;
  if (suffix == ".nc" || suffix == ".nc4") return file_format::netcdf;
  name.refuse(start.starts_with("PK") ? "is a zip archive; unzip it first"
                                      : "is not a Zarr directory, a .npy file or a netCDF file");
}

}  // namespace

void open_request::check_shape(dtype held, const std::vector<index_t>& extents) const {
  check_rank(*this, extents, rank);
  with_path_in_errors(*this, "",
                      [&] { checked_bytes(extents, greater(held.size, elements.size)); });
}

store_ptr open_store(const open_request& request, file_format format) {
  if (format == file_format::any) format = format_of(request);
  return with_conversion(request, format == file_format::npy    ? open_npy(request)
                                  : format == file_format::zarr ? open_zarr(request)
                                                                : open_netcdf(request));
}

}  // namespace strata::inline STRATA_ABI::detail

// Opens a file of any format: detects the format, and calls the function that opens that format.
#include "zip/archive.hpp"

namespace strata::inline STRATA_ABI::detail {

file_format format_of(const file_name& name) {
  std::error_code unknown;
  if (std::filesystem::is_directory(name.path(), unknown)) return file_format::zarr;
  const input_file in(name.call(), name.path());
  std::string start(lesser<index_t>(in.size(), 8), '\0');
  in.read(start.data(), 0, std::ssize(start));
  if (start.starts_with(npy_signature)) return file_format::npy;
  if (start.starts_with("CDF") || start.starts_with("\x89HDF")) return file_format::netcdf;
  const std::string suffix = suffix_of(name.path());
  if (suffix == ".npy" || suffix == ".npz") return file_format::npy;
  if (suffix == ".nc" || suffix == ".nc4") return file_format::netcdf;
  if (!is_zip_archive(in)) name.refuse("is not a Zarr directory, a .npy file or a netCDF file");
  const zip_archive archive(name);
  const auto is_npy = [](const auto& member) { return member.first.ends_with(".npy"); };
  return std::ranges::any_of(archive.members(), is_npy) ? file_format::npy : file_format::zarr;
}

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

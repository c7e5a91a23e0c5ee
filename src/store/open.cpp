// Tells the formats apart, and checks what any of them holds.
#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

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

void opening::accept(dtype held, const std::vector<index_t>& extents) const {
  // The type is checked by `converted`, which knows the CF attributes.
  check_rank(*this, extents, rank);
  index_t bytes = greater(held.size, elements.size);
  for (const index_t extent : extents) {
    if (extent != 0 && __builtin_mul_overflow(bytes, extent, &bytes))
      refuse("has shape " + shape_text(extents) + ", more bytes than 64 bits can count");
  }
}

store_ptr open_store(const opening& o, file_format format) {
  if (format == file_format::any) format = format_of(o);
  return converted(o, format == file_format::npy    ? open_npy(o)
                      : format == file_format::zarr ? open_zarr(o)
                                                    : open_netcdf(o));
}

}  // namespace strata::inline STRATA_ABI::detail

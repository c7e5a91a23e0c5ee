// What the tests of file formats share.
#pragma once

#include "tiered.hpp"

/// Whether libstrata was built without netCDF.
inline bool lacks_netcdf() {
  static const bool lacks = has(message_of<st::io_error>([] {
                                  cache_of(1_MiB).open<const float, 1>("tests/data/reported/cf.nc");
                                }),
                                "-Dnetcdf=enabled");
  return lacks;
}

/// Writes a Zarr 2 array of one chunk. The other arguments are JSON, the attributes without braces.
template <class T>
void put_zarr2(const fs::path& path, const std::vector<T>& values, const std::string& fill,
               const std::string& attributes, const std::string& compressor = "null") {
  std::ostringstream array;
  array << R"({"zarr_format": 2, "order": "C", "filters": null, "shape": [)" << values.size()
        << R"(], "chunks": [)" << values.size() << R"(], "dtype": ")" << st::detail::native_order
        << st::detail::dtype_of<T>().kind << sizeof(T) << R"(", "fill_value": )" << fill
        << R"(, "compressor": )" << compressor << '}';
  put(path / ".zarray", array.str());
  put(path / ".zattrs", '{' + attributes + '}');
  put(path / "0", {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
}

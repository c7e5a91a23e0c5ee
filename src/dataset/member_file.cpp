// Lists and reads one file of a data set, through the store of its format.
#include "member_file.hpp"

#include "../store/atomic_publish.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// Calls `visit(position in C order, value)` for each element of a store of Ts.
template <class T, class Visit>
void for_each_element(store& stored, const Visit& visit) {
  index_list extents{};
  for (int k = 0; k < stored.rank; ++k) extents[k] = stored.extent[stored.order[k]];
  const index_list in_c_order = dense_strides(extents, stored.rank);
  index_list strides{};
  for (int k = 0; k < stored.rank; ++k) strides[stored.order[k]] = in_c_order[k];

  std::vector<T> values(product(stored.chunk, stored.rank));
  std::vector<char> work(stored.work_bytes);
  for (index_t number = 0; number < stored.chunk_count(); ++number) {
    const chunk_box box = stored.whole(number);
    stored.read(box, reinterpret_cast<char*>(values.data()), work.data());
    const index_t first = offset_of(box.offset, strides);
    const index_list in_buffer = dense_strides(box.room, stored.rank);
    for (index_list at{};;) {
      visit(first + offset_of(at, strides), values[offset_of(at, in_buffer)]);
      int k = stored.rank - 1;
      while (k >= 0 && ++at[k] == box.shape[k]) at[k--] = 0;
      if (k < 0) break;
    }
  }
}

/// Throws io_error for a variable with too many axes, or with more than 2^`power` values.
int checked_rank(const file_name& variable, const variable_info& info, int power) {
  const auto rank = static_cast<int>(info.shape.size());
  if (rank > max_rank) variable.refuse("has more than 8 axes");
  if (checked_count(variable.call(), tuple_text{info.shape.data(), rank}) > index_t{1} << power)
    variable.refuse("has more than 2^" + std::to_string(power) +
                    " values, which is the limit for joining files and for dates");
  return rank;
}

std::uint64_t scrambled(std::uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31;
}

template <class... Types>
element_request request_among(dtype type) {
  element_request found{type, type.size, tier::host, nullptr};
  ((found = dtype_of<Types>() == type ? request_to_read<Types, host>() : found), ...);
  return found;
}

}  // namespace

member_file::member_file(const char* call, const std::filesystem::path& given) {
  const file_name name(call, given);
  undo_interrupted_swap(name, resolved(name));
  format_ = format_of(name);
  if (format_ == file_format::npy)
    name.refuse("holds NumPy's arrays, but a data set is a netCDF file or a Zarr group");
  path_ = std::filesystem::absolute(given);
  version_ = version_now();
}

file_version member_file::version_now() const {
  if (!std::filesystem::is_directory(path_)) return file_version::at(path_);
  return file_version::at(path_ / (path_exists(path_ / "zarr.json") ? "zarr.json" : ".zgroup"));
}

file_contents member_file::list(const char* call) const {
  version_.check_unchanged({call, path_}, version_now());
  return format_ == file_format::zarr ? list_zarr({call, path_}) : list_netcdf({call, path_});
}

store_ptr member_file::open(const char* call, const std::string& variable,
                            const element_request& elements, int rank,
                            std::optional<bool> decode_cf, index_t chunk_bytes) const {
  const load_options options{.variable = variable, .convert = true, .decode_cf = decode_cf};
  const open_request request{{call, path_}, elements, rank, false, options, chunk_bytes};
  store_ptr opened = open_store(request, format_);
  version_.check_unchanged(request, version_now());
  return opened;
}

void member_file::for_each_value(const char* call, const std::string& variable,
                                 const variable_info& info,
                                 const std::function<void(index_t, exact_number)>& visit) const {
  const int rank = checked_rank({call, path_ / variable}, info, 28);
  const auto read_as = [&]<class T>(T) {
    for_each_element<T>(*open(call, variable, request_to_read<T, host>(), rank,
                              std::is_integral_v<T> ? std::optional(true) : std::nullopt),
                        visit);
  };
  // A double could not count nanoseconds.
  const bool is_packed =
      info.attributes.contains("scale_factor") || info.attributes.contains("add_offset");
  dtype_named(info.dtype).is_integer() && dtype_named(info.dtype).size == 8 && !is_packed
      ? read_as(index_t{})
      : read_as(double{});
}

bool member_file::has_default_fill(const char* call, const std::string& variable,
                                   const variable_info& info) const {
  if (format_ != file_format::netcdf || info.attributes.contains("_FillValue") ||
      info.attributes.contains("missing_value"))
    return false;
  bool is_found = false;
  for_each_element<double>(
      *open(call, variable, request_to_read<double, host>(), static_cast<int>(info.shape.size())),
      [&](index_t, double value) { is_found = is_found || std::isnan(value); });
  return is_found;
}

std::uint64_t member_file::fingerprint_of(const char* call, const std::string& variable,
                                          const variable_info& info) const {
  if (dtype_named(info.dtype).size == 0)
    return std::hash<std::string>()((format_ == file_format::zarr
                                         ? zarr_text_bytes
                                         : netcdf_text_bytes)({call, path_}, variable));
  const int rank = checked_rank({call, path_ / variable}, info, 34);
  std::uint64_t sum = 0;
  const auto add = [&](index_t at, double value) {
    const double plain = std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value + 0.0;
    sum += scrambled(scrambled(at + 1) ^ std::bit_cast<std::uint64_t>(plain));
  };
  for_each_element<complex<double>>(
      *open(call, variable, request_to_read<complex<double>, host>(), rank),
      [&](index_t at, complex<double> value) {
        add(2 * at, value.real());
        add(2 * at + 1, value.imag());
      });
  return sum;
}

calendar member_file::calendar_of(const char* call, const file_contents& contents,
                                  const std::string& variable) const {
  return with_path_in_errors({call, path_}, '"' + variable + "\" ", [&] {
    return calendar_named(inherited_attribute(contents, variable, "calendar"));
  });
}

std::vector<index_t> member_file::instants_of(const char* call, const file_contents& contents,
                                              const std::string& variable) const {
  const auto found = contents.variables.find(variable);
  if (found == contents.variables.end())
    file_name(call, path_).refuse("no longer has the variable \"" + variable + '"');
  return with_path_in_errors({call, path_}, '"' + variable + "\" ", [&] {
    const time_units units(inherited_attribute(contents, variable, "units"),
                           calendar_of(call, contents, variable));
    std::vector<index_t> instants;
    // The vector grows as values arrive, so a file that only claims many takes no memory.
    for_each_value(call, variable, found->second, [&](index_t at, exact_number value) {
      const index_t instant = units.instant_of(value);
      if (at >= std::ssize(instants)) instants.resize(at + 1);
      instants[at] = instant;
    });
    return instants;
  });
}

std::string inherited_attribute(const file_contents& contents, const std::string& variable,
                                const char* name) {
  std::string inherited;
  for (const auto& [other, info] : contents.variables) {
    if (other == variable && info.attributes.contains(name))
      return text_attribute(info.attributes, name);
    if (bounds_name(info.attributes) == variable) inherited = text_attribute(info.attributes, name);
  }
  return inherited;
}

dtype dtype_named(const std::string& name) {
  const std::vector<dtype> all = supported_types();
  const auto found = std::ranges::find(all, name, &dtype::name);
  return found != all.end() ? *found : dtype{};
}

element_request request_to_read(dtype type) {
  return request_among<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                       std::uint16_t, std::uint32_t, std::uint64_t, float, double, complex<float>,
                       complex<double>>(type);
}

}  // namespace strata::inline STRATA_ABI::detail

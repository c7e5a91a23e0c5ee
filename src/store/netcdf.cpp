// A variable of a netCDF file, read through libnetcdf.
#include "chunking.hpp"
#include "draft.hpp"

#ifdef STRATA_NETCDF
#include "netcdf_file.hpp"
#endif

namespace strata::inline STRATA_ABI::detail {

#ifdef STRATA_NETCDF
namespace {

class netcdf_store : public store {
 public:
  explicit netcdf_store(const opening& o) : file_(o) {
    file_.check_complete();
    find(o.options.variable);
    const auto stored_type = file_.ask<nc_type>(nc_inq_vartype, group_, variable_);
    if (dtype_for(stored_type).size == 0)
      o.refuse("holds text or records in that variable, not numbers");
    const std::vector<index_t> extents = file_.shape_of(group_, variable_);
    o.accept(dtype_for(stored_type), extents);
    describe(dtype_for(stored_type), extents);
    choose_chunks(o.chunk_bytes / greater(1, o.elements.size / size));
    if (o.options.decode_cf == true) read_cf();
    unlimited_axis_ = file_.last_unlimited_axis(group_, variable_);
    if (unlimited_axis_ > 0) read_fill();
  }

  index_t read(const patch& p, char* to, char*) override {
    // The elements arrive dense, at the end of the room, and then move forward to their rows.
    char* const dense = to + bytes_in(p.room) - bytes_in(p.count);
    {
      const std::scoped_lock hold(strata_netcdf_lock);
      read_rows(p, 0, dense);
      // Where a variable ends before an unlimited axis does, the library puts all the missing
      // elements last, which is right only along the first axis.
      const bool may_be_short =
          !knows_fill_ || std::memcmp(to + bytes_in(p.room) - size, fill_, size) == 0;
      if (unlimited_axis_ > 0 && may_be_short) read_rows(p, unlimited_axis_, dense);
      file_.check_not_shortened();
    }
    for_each_run(rank, p.count, p.room, p.count, [&](index_t here, index_t there, index_t length) {
      std::memmove(to + here * size, dense + there * size, length * size);
    });
    return bytes_in(p.count);
  }

 private:
  /// One call for each index of the first `outer` axes.
  void read_rows(const patch& p, int outer, char* to) const {
    std::array<std::size_t, max_rank> first{};
    std::array<std::size_t, max_rank> count{};
    std::ranges::copy(p.first, first.begin());
    std::ranges::copy(p.count, count.begin());
    std::fill_n(count.begin(), outer, 1);
    const index_t rows = product(p.count, outer);
    for (index_t row = 0; row < rows; ++row) {
      for (index_t k = outer - 1, rest = row; k >= 0; rest /= p.count[k--])
        first[k] = p.first[k] + rest % p.count[k];
      file_.expect(nc_get_vara(group_, variable_, first.data(), count.data(),
                               to + row * (bytes_in(p.count) / rows)));
    }
  }

  /// With no name, the only variable that is not an axis's coordinates.
  void find(const std::string& path) {
    group_ = file_.id;
    const std::size_t slash = path.rfind('/');
    const std::string name = path.substr(slash + 1);
    if (slash != std::string::npos && slash > 0 &&
        nc_inq_grp_full_ncid(file_.id, path.substr(0, slash).c_str(), &group_) != NC_NOERR)
      file_.refuse("has no group \"" + path.substr(0, slash) + '"');
    if (nc_inq_varid(group_, name.c_str(), &variable_) == NC_NOERR) return;
    std::string names;
    int candidates = 0;
    for (int k = 0; k < file_.ask<int>(nc_inq_nvars, group_); ++k) {
      const std::string other = file_.name_from(nc_inq_varname, group_, k);
      names += (k == 0 ? "" : ", ") + other;
      if (nc_inq_dimid(group_, other.c_str(), nullptr) == NC_NOERR) continue;
      variable_ = k;
      ++candidates;
    }
    if (path.empty() && candidates == 1) return;
    for (const std::string& inner : file_.groups_in(group_))
      names += (names.empty() ? "" : ", ") + inner;
    file_.refuse((path.empty() ? "needs {.variable = ...}" : "has no variable \"" + path + '"') +
                 "; it holds " + (names.empty() ? "nothing" : names.substr(0, 400)));
  }

  /// Whole chunks of the file, and several together where those are small.
  void choose_chunks(index_t most) {
    int storage = NC_CONTIGUOUS;
    std::array<std::size_t, max_rank> own{};
    file_.expect(nc_inq_var_chunking(group_, variable_, &storage, own.data()));
    serves_parts = storage != NC_CHUNKED;
    if (serves_parts) return cut_into_slabs(*this, most);
    double bytes = size;
    grid in_chunks = *this;
    for (int k = 0; k < rank; ++k) {
      bytes *= double(own[k]);
      in_chunks.extent[k] = pieces_of(extent[k], greater<index_t>(saturated(own[k]), 1));
    }
    if (bytes < 1 || bytes > largest_chunk)
      file_.refuse("has chunks beyond the limit of 2 GiB each");
    in_chunks.size = 1;
    constexpr index_t most_together = 256;  // HDF5 takes 10 KB for each chunk of a read
    cut_evenly(
        in_chunks,
        lesser(lesser<index_t>(most, 256 << 10) / static_cast<index_t>(bytes), most_together),
        max_index);
    for (int k = 0; k < rank; ++k)
      chunk[k] = lesser(in_chunks.chunk[k] * saturated(own[k]), greater<index_t>(extent[k], 1));
    // HDF5 decodes in a buffer of its own, for which this keeps room; it need cache nothing.
    work_bytes = static_cast<index_t>(bytes);
    file_.expect(nc_set_var_chunk_cache(group_, variable_, 1, 1, 1));
  }

  /// The library gives no fill value for a variable in no-fill mode.
  void read_fill() {
    int no_fill = 0;
    file_.expect(nc_inq_var_fill(group_, variable_, &no_fill, fill_));
    knows_fill_ = no_fill == 0;
  }

  /// NC_NAT if there is no such attribute.
  nc_type type_of(const char* attribute) const {
    nc_type found = NC_NAT;
    return nc_inq_atttype(group_, variable_, attribute, &found) == NC_NOERR ? found : NC_NAT;
  }

  std::vector<double> numbers(const char* attribute) const {
    if (type_of(attribute) == NC_NAT) return {};
    if (dtype_for(type_of(attribute)).size == 0)
      file_.refuse(std::string("has a ") + attribute + " that is not a number");
    std::vector<double> values(file_.ask<std::size_t>(nc_inq_attlen, group_, variable_, attribute));
    file_.expect(nc_get_att_double(group_, variable_, attribute, values.data()));
    return values;
  }

  std::string text(const char* attribute) const {
    if (type_of(attribute) != NC_CHAR && type_of(attribute) != NC_STRING) return "";
    std::string value(file_.ask<std::size_t>(nc_inq_attlen, group_, variable_, attribute), '\0');
    if (type_of(attribute) == NC_CHAR) {
      file_.expect(nc_get_att_text(group_, variable_, attribute, value.data()));
    } else if (char* one = nullptr; value.size() == 1) {
      file_.expect(nc_get_att_string(group_, variable_, attribute, &one));
      value = one != nullptr ? one : "";
      nc_free_string(1, &one);
    }
    return value.substr(0, value.find('\0'));
  }

  void read_cf() {
    for (const auto& [key, to] :
         {std::pair{"scale_factor", &cf.scale}, {"add_offset", &cf.offset}}) {
      const std::vector<double> found = numbers(key);
      if (found.size() > 1) file_.refuse(std::string("has several values for ") + key);
      if (!found.empty()) *to = found[0];
    }
    cf.in_float =
        type_of("scale_factor") == NC_FLOAT &&
        (!cf.offset || (type_of("add_offset") == NC_FLOAT && (type.kind == 'f' || size != 4)));
    for (const char* key : {"_FillValue", "missing_value"})
      std::ranges::copy(numbers(key), std::back_inserter(cf.missing));
    const std::string sign = text("_Unsigned");
    if (sign == "true" || sign == "false") cf.is_unsigned = sign == "true";
  }

  dataset file_;
  int group_ = -1, variable_ = -1;
  int unlimited_axis_ = -1;
  bool knows_fill_ = false;
  alignas(8) char fill_[8] = {};
};

}  // namespace
#endif

store_ptr open_netcdf(const opening& o) {
  if (o.writes) o.refuse("is a netCDF file, which is only read; open it with const elements");
#ifdef STRATA_NETCDF
  const std::scoped_lock hold(strata_netcdf_lock);
  return std::make_unique<netcdf_store>(o);
#else
  o.refuse("needs netCDF, which this build of Strata lacks: -Dnetcdf=enabled adds it");
#endif
}

}  // namespace strata::inline STRATA_ABI::detail

// The store for a variable of a netCDF file. It reads through libnetcdf, and never writes.
#include "../chunking.hpp"
#include "../store.hpp"

#ifdef STRATA_NETCDF
#include "../cf/coder.hpp"
#include "attributes.hpp"
#endif

namespace strata::inline STRATA_ABI::detail {

#ifdef STRATA_NETCDF
namespace {

class netcdf_store : public store {
 public:
  explicit netcdf_store(const open_request& request) : file_(request) {
    const strata_netcdf::session session;
    const strata_netcdf::open_file opened = file_.open();
    const int group = find(opened.id, request.options.variable);
    const auto stored = file_.ask<nc_type>(nc_inq_vartype, group, variable_);
    const dtype held = file_.dtype_for(group, stored);
    if (held.size == 0) request.refuse("holds text or records in that variable, not numbers");
    const std::vector<index_t> extents = file_.shape_of(group, variable_);
    request.check_shape(held, extents);
    describe(held, extents);
    choose_chunks(group, request.stored_chunk_bytes(held));
    attributes = read_netcdf_attributes(file_, group, variable_);
    if (request.options.decode_cf != false) read_cf(stored > NC_MAX_ATOMIC_TYPE);
    const auto fills = numbers_in(attributes, "_FillValue");
    const std::optional<exact_number> fill = fills.empty() ? std::nullopt : fills[0];
    fill_ = element_for(fill.value_or(netcdf_default_fill(type)), type).value_or(element_bytes{});
    find_written_extents(opened, group);
    file_.check_unchanged();
  }

  index_t read(const chunk_box& box, char* to, char*) override {
    chunk_box written = box;
    for (int k = 0; k < rank; ++k)
      written.shape[k] = clamped<index_t>(written_[k] - box.offset[k], 0, box.shape[k]);
    // libnetcdf packs the elements densely. They are read into the end of the buffer, and each row
    // then moves forward to its place. Elements beyond the written extents get the fill value.
    char* const dense = to + bytes_in(box.room) - bytes_in(written.shape);
    if (may_skip_elements_) repeat_element(dense, fill_.data(), size, product(written.shape, rank));
    const index_t moved = read_dense(written, dense);
    index_t end = 0;
    const auto fill_to = [&](index_t next) {
      if (written.shape != box.shape)
        repeat_element(to + end * size, fill_.data(), size, next - end);
    };
    const auto move_run = [&](index_t here, index_t there, index_t length) {
      fill_to(here);
      std::memmove(to + here * size, dense + there * size, length * size);
      end = here + length;
    };
    if (bytes_in(written.shape) > 0)
      for_each_run(rank, written.shape, box.room, written.shape, move_run);
    fill_to(product(box.room, rank));
    return moved;
  }

 private:
  void read_cf(bool is_enumeration) {
    cf = with_path_in_errors(file_, "", [&] { return read_cf_attributes(attributes, type); });
    // netCDF's conventions count every value of a byte as data. Under _Unsigned, and in an
    // enumeration, the default fill is an ordinary value too.
    const bool changes_sign = type.is_integer() && cf.is_unsigned == (type.kind == 'i');
    if (!attributes.contains("_FillValue") && size > 1 && !is_enumeration && !changes_sign)
      cf.default_fill = netcdf_default_fill(type);
  }

  /// Reads a box without gaps between its rows. Returns the bytes that it takes on disk.
  index_t read_dense(const chunk_box& box, char* to) const {
    const strata_netcdf::session session;
    const strata_netcdf::open_file opened = file_.open();
    if (bytes_in(box.shape) == 0) return 0;
    const int group = group_in(opened.id);
    std::array<std::size_t, max_rank> first{};
    std::array<std::size_t, max_rank> count{};
    std::ranges::copy(box.offset, first.begin());
    std::ranges::copy(box.shape, count.begin());
    std::fill_n(count.begin(), stepped_axes_, 1);
    const index_t rows = product(box.shape, stepped_axes_);
    for (index_t row = 0; row < rows; ++row) {
      for (index_t k = stepped_axes_ - 1, rest = row; k >= 0; rest /= box.shape[k--])
        first[k] = box.offset[k] + rest % box.shape[k];
      file_.expect(nc_get_vara(group, variable_, first.data(), count.data(),
                               to + row * (bytes_in(box.shape) / rows)));
    }
    file_.check_unchanged();
    return allows_partial_chunks ? bytes_in(box.shape) : bytes_of_chunks(opened, box);
  }

  /// The bytes on disk, after any compression, of the file's own chunks in a box.
  index_t bytes_of_chunks(const strata_netcdf::open_file& opened, const chunk_box& box) const {
    const strata_netcdf::hdf5_dataset dataset(opened.hdf5, group_path_ + '/', name_);
    if (!dataset) return bytes_in(box.shape);
    const chunk_grid inner{rank, size, box.shape, file_chunk_};
    index_t bytes = 0;
    for (index_t number = 0; number < inner.chunk_count(); ++number) {
      const chunk_box one = inner.whole(number);
      strata_netcdf::hdf5_index first{};
      for (int k = 0; k < rank; ++k) first[k] = box.offset[k] + one.offset[k];
      bytes += saturated(dataset.chunk_bytes(first));
    }
    return bytes;
  }

  /// A netCDF-4 variable may end before its unlimited axes do. If a read goes beyond that end,
  /// libnetcdf fills in the rest, but puts it in the right places only along the outermost axis
  /// that is read. So reads stay within the written extents. If HDF5 cannot give those, each call
  /// reads a single index of the axes before the last unlimited one.
  void find_written_extents(const strata_netcdf::open_file& opened, int group) {
    written_ = extent;
    const strata_netcdf::hdf5_dataset dataset(opened.hdf5, group_path_ + '/', name_);
    if (strata_netcdf::hdf5_index extents{}; dataset && dataset.get_extents(extents) == rank) {
      for (int k = 0; k < rank; ++k) written_[k] = saturated(extents[k]);
    } else {
      stepped_axes_ = greater(file_.last_unlimited_axis(group, variable_), 0);
    }
    int no_fill = 0;
    file_.expect(nc_inq_var_fill(group, variable_, &no_fill, nullptr));
    may_skip_elements_ = no_fill != 0 || stepped_axes_ > 0;
  }

  int group_in(int root) const {
    int group = root;
    if (!group_path_.empty() && nc_inq_grp_full_ncid(root, group_path_.c_str(), &group) != NC_NOERR)
      file_.refuse("has no group \"" + group_path_ + '"');
    return group;
  }

  /// Finds the variable at `path`, such as "group/tas", and returns its group.
  int find(int root, const std::string& path) {
    const std::size_t slash = path.rfind('/');
    if (slash != std::string::npos) group_path_ = path.substr(0, slash);
    const int group = group_in(root);
    if (nc_inq_varid(group, path.substr(slash + 1).c_str(), &variable_) != NC_NOERR)
      find_only_variable(group, path);
    name_ = file_.name_from(nc_inq_varname, group, variable_);
    return group;
  }

  /// With an empty `path`, picks the only variable that is not a dimension's coordinates.
  /// Otherwise, or if there is not exactly one, throws io_error with a list of the variables.
  void find_only_variable(int group, const std::string& path) {
    std::string names;
    int candidates = 0;
    for (int k = 0; k < file_.ask<int>(nc_inq_nvars, group); ++k) {
      const std::string other = file_.name_from(nc_inq_varname, group, k);
      names += (k == 0 ? "" : ", ") + other;
      if (nc_inq_dimid(group, other.c_str(), nullptr) == NC_NOERR) continue;
      variable_ = k;
      ++candidates;
    }
    if (path.empty() && candidates == 1) return;
    for (const std::string& inner : file_.groups_in(group))
      names += (names.empty() ? "" : ", ") + inner;
    file_.refuse((path.empty() ? "needs {.variable = ...}" : "has no variable \"" + path + '"') +
                 "; it holds " + (names.empty() ? "nothing" : names.substr(0, 400)));
  }

  /// A chunk of the store is one of the file's own chunks, or several if those are small. A
  /// variable without chunks gets contiguous ones of at most `most` bytes.
  void choose_chunks(int group, index_t most) {
    int storage = NC_CONTIGUOUS;
    std::array<std::size_t, max_rank> own{};
    file_.expect(nc_inq_var_chunking(group, variable_, &storage, own.data()));
    allows_partial_chunks = storage != NC_CHUNKED;
    if (allows_partial_chunks) return choose_contiguous_chunks(*this, most);
    double bytes = size;
    chunk_grid in_chunks = *this;
    for (int k = 0; k < rank; ++k) {
      bytes *= double(own[k]);
      file_chunk_[k] = greater<index_t>(saturated(own[k]), 1);
      in_chunks.extent[k] = pieces_of(extent[k], file_chunk_[k]);
    }
    if (bytes < 1 || bytes > largest_chunk)
      file_.refuse("has chunks beyond the limit of 2 GiB each");
    in_chunks.size = 1;
    constexpr index_t most_together = 256;  // HDF5 takes 10 KB for each chunk of a read
    choose_balanced_chunks(
        in_chunks,
        lesser(lesser<index_t>(most, 256 << 10) / static_cast<index_t>(bytes), most_together),
        max_index);
    for (int k = 0; k < rank; ++k)
      chunk[k] = lesser(in_chunks.chunk[k] * file_chunk_[k], greater<index_t>(extent[k], 1));
    // HDF5 decodes in a buffer of its own. Asking for `work` makes the budget count that buffer.
    work_bytes = static_cast<index_t>(bytes);
  }

  netcdf_file file_;
  std::string group_path_, name_;
  int variable_ = -1;
  index_list file_chunk_{};
  index_list written_{};            // the extents beyond which there is only the fill value
  int stepped_axes_ = 0;            // the leading axes along which one call reads one index
  bool may_skip_elements_ = false;  // whether the library may leave unwritten elements unset
  element_bytes fill_{};            // the value of unwritten elements
};

}  // namespace
#endif

store_ptr open_netcdf(const open_request& request) {
  if (request.writes)
    request.refuse("is a netCDF file, which is only read; open it with const elements");
#ifdef STRATA_NETCDF
  return std::make_unique<netcdf_store>(request);
#else
  request.refuse("needs netCDF, which this build of Strata lacks: -Dnetcdf=enabled adds it");
#endif
}

}  // namespace strata::inline STRATA_ABI::detail

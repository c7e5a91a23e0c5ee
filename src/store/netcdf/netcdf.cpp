// The store for a variable of a netCDF file, which never writes, and the descriptions of variables.
#include <strata/tiered/formats.hpp>

#include "../chunking.hpp"
#include "../store.hpp"

#ifdef STRATA_NETCDF
#include "attributes.hpp"
#include "deflated_chunks.hpp"
#include "variable.hpp"
#endif

namespace strata::inline STRATA_ABI::detail {

#ifdef STRATA_NETCDF
namespace {

class netcdf_store : public store {
 public:
  explicit netcdf_store(const open_request& request)
      : file_(request), variable_(find(file_, request.options.variable)) {
    const strata_netcdf::session session;
    const int group = variable_.group_in(file_);
    const auto stored = file_.ask<nc_type>(nc_inq_vartype, group, variable_.id);
    const dtype held = file_.dtype_for(group, stored);
    if (held.size == 0)
      request.refuse("holds text or records in \"" +
                     file_.name_from(nc_inq_varname, group, variable_.id) + "\", not numbers");
    const std::vector<index_t> extents = file_.shape_of(group, variable_.id);
    request.check_shape(held, extents);
    describe(held, extents);
    choose_chunks(group, request.stored_chunk_bytes(held));
    attributes = read_netcdf_attributes(file_, group, variable_.id);
    if (request.options.decode_cf != false) read_cf(stored > NC_MAX_ATOMIC_TYPE);
    const auto fills = numbers_in(attributes, "_FillValue");
    const std::optional<exact_number> fill = fills.empty() ? std::nullopt : fills[0];
    fill_ = element_for(fill.value_or(netcdf_default_fill(type)), type).value_or(element_bytes{});
    find_written_extents(group);
    plan_inflating(group);
    file_.check_unchanged();
  }

  index_t read(const chunk_box& box, char* to, char* work) override {
    chunk_box written = box;
    for (int k = 0; k < rank; ++k)
      written.shape[k] = clamped<index_t>(written_[k] - box.offset[k], 0, box.shape[k]);
    if (deflated_ && written.shape == box.shape) {
      if (const index_t moved = read_deflated(*deflated_, box, to, work); moved > 0) return moved;
    }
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
  static netcdf_variable find(const netcdf_file& file, const std::string& path) {
    const strata_netcdf::session session;
    return {file, path};
  }

  /// Tiny chunks are left to libnetcdf, which reads many of them in one call.
  void plan_inflating(int group) {
    constexpr index_t least_bytes = 2048;
    const auto filters = allows_partial_chunks || bytes_in(file_chunk_) < least_bytes
                             ? std::nullopt
                             : variable_.dataset_in(file_).deflate_filters();
    if (!filters) return;
    deflated_ = {*filters, size, bytes_in(file_chunk_)};
    const int byte_order = file_.ask<int>(nc_inq_var_endian, group, variable_.id);
    is_swapped_ = byte_order == (native_order == '<' ? NC_ENDIAN_BIG : NC_ENDIAN_LITTLE);
    if (chunk != file_chunk_) work_bytes = 2 * bytes_in(file_chunk_);
  }

  /// Returns the bytes on disk, or 0 if libnetcdf must read the box: where a chunk is absent or
  /// damaged, or has grown in its compression.
  index_t read_deflated(const deflated_chunks& deflated, const chunk_box& box, char* to,
                        char* work) const {
    const chunk_grid inner{rank, size, box.shape, file_chunk_};
    char* const decoded = chunk == file_chunk_ ? to : work + deflated.bytes;
    index_t moved = 0;
    for (index_t number = 0; number < inner.chunk_count(); ++number) {
      const chunk_box one = inner.whole(number);
      index_list first = box.offset;
      for (int k = 0; k < rank; ++k) first[k] += one.offset[k];
      const index_t stored = [&] {
        const strata_netcdf::session session;
        const index_t bytes =
            variable_.dataset_in(file_).read_chunk(as_index(first), decoded, deflated.bytes);
        file_.check_unchanged();
        return bytes;
      }();
      if (stored == 0 || !deflated.decode(byte_span(decoded, stored), work, decoded)) return 0;
      make_native(type, is_swapped_, decoded, product(file_chunk_, rank));
      if (decoded != to)
        copy_box(rank, size, one.shape, to + offset_in_chunk(one.offset) * size, chunk, decoded,
                 file_chunk_);
      moved += stored;
    }
    return moved;
  }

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
    const int group = variable_.group_in(file_);
    if (bytes_in(box.shape) == 0) return 0;
    auto first = as_sizes(box.offset);
    auto count = as_sizes(box.shape);
    std::fill_n(count.begin(), stepped_axes_, 1);
    const index_t rows = product(box.shape, stepped_axes_);
    for (index_t row = 0; row < rows; ++row) {
      for (index_t k = stepped_axes_ - 1, rest = row; k >= 0; rest /= box.shape[k--])
        first[k] = box.offset[k] + rest % box.shape[k];
      file_.expect(nc_get_vara(group, variable_.id, first.data(), count.data(),
                               to + row * (bytes_in(box.shape) / rows)));
    }
    file_.check_unchanged();
    return allows_partial_chunks ? bytes_in(box.shape) : bytes_of_chunks(box);
  }

  /// The bytes on disk, after any compression, of the file's own chunks in a box.
  index_t bytes_of_chunks(const chunk_box& box) const {
    const strata_netcdf::hdf5_dataset dataset = variable_.dataset_in(file_);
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
  void find_written_extents(int group) {
    written_ = extent;
    const strata_netcdf::hdf5_dataset dataset = variable_.dataset_in(file_);
    if (strata_netcdf::hdf5_index extents{}; dataset && dataset.get_extents(extents) == rank) {
      for (int k = 0; k < rank; ++k) written_[k] = saturated(extents[k]);
    } else {
      stepped_axes_ = greater(file_.last_unlimited_axis(group, variable_.id), 0);
    }
    int no_fill = 0;
    file_.expect(nc_inq_var_fill(group, variable_.id, &no_fill, nullptr));
    may_skip_elements_ = no_fill != 0 || stepped_axes_ > 0;
  }

  /// A chunk of the store is one of the file's own chunks, or several if those are small. A
  /// variable without chunks gets contiguous ones of at most `most` bytes.
  void choose_chunks(int group, index_t most) {
    int storage = NC_CONTIGUOUS;
    std::array<std::size_t, max_rank> own{};
    file_.expect(nc_inq_var_chunking(group, variable_.id, &storage, own.data()));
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

  netcdf_input file_;
  netcdf_variable variable_;
  std::optional<deflated_chunks> deflated_;  // set if this store inflates the chunks itself
  bool is_swapped_ = false;
  index_list file_chunk_{};
  index_list written_{};            // the extents beyond which there is only the fill value
  int stepped_axes_ = 0;            // the leading axes along which one call reads one index
  bool may_skip_elements_ = false;  // whether the library may leave unwritten elements unset
  element_bytes fill_{};            // the value of unwritten elements
};

variable_info describe_in(const netcdf_file& file, int group, int variable) {
  variable_info info{file.shape_of(group, variable),
                     file.type_name(group, file.ask<nc_type>(nc_inq_vartype, group, variable)),
                     {},
                     {},
                     read_netcdf_attributes(file, group, variable)};
  for (const int axis : file.axes_of(group, variable))
    info.dimensions.push_back(file.name_from(nc_inq_dimname, group, axis));
  int storage = NC_CONTIGUOUS;
  std::vector<std::size_t> chunks(info.shape.size());
  file.expect(nc_inq_var_chunking(group, variable, &storage, chunks.data()));
  if (storage == NC_CHUNKED) info.chunks.assign(chunks.begin(), chunks.end());
  note_stored_type(info);
  return info;
}

}  // namespace

store_ptr open_netcdf(const open_request& request) {
  if (request.writes)
    request.refuse("is a netCDF file, which is only read; open it with const elements");
  return std::make_unique<netcdf_store>(request);
}

variable_info describe_netcdf(const file_name& name, const std::string& variable) {
  const netcdf_input file(name);
  const strata_netcdf::session session;
  const netcdf_variable found(file, variable);
  return describe_in(file, found.group_in(file), found.id);
}

file_contents list_netcdf(const file_name& name) {
  const netcdf_input file(name);
  const strata_netcdf::session session;
  const int root = file.open().id;
  file_contents contents{read_netcdf_attributes(file, root, NC_GLOBAL), {}};
  for (int k = 0; k < file.ask<int>(nc_inq_nvars, root); ++k)
    contents.variables[file.name_from(nc_inq_varname, root, k)] = describe_in(file, root, k);
  file.check_unchanged();
  return contents;
}

std::string netcdf_text_bytes(const file_name& name, const std::string& variable) {
  const netcdf_input file(name);
  const strata_netcdf::session session;
  const int root = file.open().id;
  const int id = file.ask<int>(nc_inq_varid, root, variable.c_str());
  const auto stored = file.ask<nc_type>(nc_inq_vartype, root, id);
  const std::vector<index_t> shape = file.shape_of(root, id);
  const index_t count =
      checked_count(name.call(), tuple_text{shape.data(), static_cast<int>(shape.size())});
  if ((stored != NC_CHAR && stored != NC_STRING) || count > index_t{1} << 24)
    name.refuse("the coordinate \"" + variable +
                "\" holds records, or more than 2^24 texts or letters, so it cannot be compared");
  std::string all;
  if (stored == NC_STRING) {
    std::vector<char*> texts(count);
    file.expect(nc_get_var_string(root, id, texts.data()));
    const std::unique_ptr<char*, std::function<void(char**)>> release(
        texts.data(), [&](char** first) { nc_free_string(count, first); });
    for (const char* text : texts) (all += text != nullptr ? text : "") += '\0';
    return all;
  }
  std::string letters(count, '\0');
  file.expect(nc_get_var_text(root, id, letters.data()));
  // Each text is padded to the length of the last axis.
  const index_t length = shape.empty() ? 1 : shape.back();
  for (index_t at = 0; at < count; at += length)
    all.append(&letters[at], strnlen(&letters[at], length)) += '\0';
  return all;
}

#else

store_ptr open_netcdf(const open_request& request) { refuse_without_netcdf(request); }
variable_info describe_netcdf(const file_name& name, const std::string&) {
  refuse_without_netcdf(name);
}
file_contents list_netcdf(const file_name& name) { refuse_without_netcdf(name); }
std::string netcdf_text_bytes(const file_name& name, const std::string&) {
  refuse_without_netcdf(name);
}

#endif

}  // namespace strata::inline STRATA_ABI::detail

// The draft of a netCDF-4 file. It is written through libnetcdf under a hidden name, and renamed at
// its one commit.
#include <sys/resource.h>

#include "../store/atomic_publish.hpp"
#include "../store/chunk_set.hpp"
#include "draft.hpp"

#ifdef STRATA_NETCDF
#include "../store/netcdf/attributes.hpp"
#include "../store/netcdf/deflated_chunks.hpp"
#endif

namespace strata::inline STRATA_ABI::detail {

#ifdef STRATA_NETCDF
namespace {

/// A new file. The session may close it like any other, and it is then opened for writing again.
class netcdf_output : public netcdf_file {
 public:
  netcdf_output(const file_name& name, std::filesystem::path place)
      : netcdf_file(name.call(), name.path()), place_(std::move(place)) {
    const file_version made = file(name, place_, O_WRONLY | O_CREAT | O_EXCL).version();
    key_ = {made.device, made.inode, -1, -1};
    const strata_netcdf::session session;
    expect(strata_netcdf::session::open(netcdf_path(call(), place_).path_for_library().c_str(),
                                        key_, &close_status_, true));
  }
  ~netcdf_output() override {
    const strata_netcdf::session session;
    strata_netcdf::session::close(key_.device, key_.inode);
  }

  strata_netcdf::open_file open() const override {
    if (const auto* const found = strata_netcdf::session::find(key_)) return *found;
    expect(close_status_);
    expect(strata_netcdf::session::open(netcdf_path(call(), place_).path_for_library().c_str(),
                                        key_, &close_status_));
    return *strata_netcdf::session::find(key_);
  }
  void check_unchanged() const override {}

  /// Throws io_error if anything could not be written.
  void close() const {
    strata_netcdf::session::close(key_.device, key_.inode);
    expect(close_status_);
  }

  /// HDF5 cannot recover from a write that fails, and may crash when it next closes the file. So
  /// the room for `bytes` more, and for HDF5's own records, is reserved first.
  void reserve(index_t bytes) const {
    constexpr index_t for_records = 256 << 10;
    const reserving_file out(*this, place_);
    out.reserve(bytes + for_records + reserved_for_metadata);
  }
  /// Returns the room that was reserved and is not used.
  void trim() const {
    const file out(*this, place_, O_WRONLY);
    out.resize(out.version().size);
    out.sync();
  }

  /// Attributes and the indices of chunks wait in HDF5's memory until the file is closed.
  index_t reserved_for_metadata = 0;

 private:
  struct reserving_file : file {
    reserving_file(const file_name& name, const std::filesystem::path& place)
        : file(name, place, O_WRONLY) {}

    void reserve(index_t bytes) const {
      const index_t end = version().size;
      rlimit most{};
      if (::getrlimit(RLIMIT_FSIZE, &most) == 0 && std::cmp_greater(end + bytes, most.rlim_cur))
        refuse(std::generic_category().message(EFBIG));
      check(::fallocate(descriptor_, FALLOC_FL_KEEP_SIZE, end, bytes) == 0 || errno == EOPNOTSUPP ||
            errno == ENOSYS || errno == EINTR);
    }
  };

  std::string hdf5_failure() const override { return "HDF5 could not write it"; }

  std::filesystem::path place_;
  strata_netcdf::file_key key_;
  mutable int close_status_ = NC_NOERR;
};

class netcdf_draft : public dataset_draft {
 public:
  netcdf_draft(const file_name& target, const dataset_writer_options& options)
      : dataset_draft(target) {
    if (options.append)
      refuse(
          "is a netCDF file, which cannot be appended to in one step; use a path that ends in "
          ".zarr");
    options.overwrite ? check_replaceable_file(*this, resolved(*this)) : refuse_existing(*this);
    entry_ = open_path(*this, file_use::creating);
    hidden_ = std::make_unique<draft_directory>(*this, options.overwrite);
    output_ = std::make_unique<netcdf_output>(*this, hidden_->path());
  }

  void check_supported(const char* call, const variable_spec& spec, index_t length) const override {
    const file_name name(call, path());
    if (netcdf_type_for(spec.type) == NC_NAT)
      name.refuse("netCDF cannot hold the " + spec.type.name() + " of \"" + spec.name + '"');
    if (!spec.shards.empty())
      name.refuse("netCDF has no shards, which \"" + spec.name + "\" asks for");
    const auto found = spec.grows ? dimensions_.find(spec.dimensions[0]) : dimensions_.end();
    if (found == dimensions_.end() || found->second.length == 0 || length <= found->second.length)
      return;
    name.refuse("the dimension \"" + found->first + "\" has the fixed length " +
                std::to_string(found->second.length) + ", so \"" + spec.name +
                "\" cannot grow beyond that; append before you add other variables with it");
  }

  void check_name(const char* call, const std::string& name) const override {
    const auto first = static_cast<unsigned char>(name[0]);
    if ((first < 0x80 && std::isalnum(first) == 0 && first != '_') || name.ends_with(' ') ||
        name.find('/') != std::string::npos)
      file_name(call, path()).refuse("netCDF does not allow the name \"" + name + '"');
  }

  void check_attribute_name(const char* call, const std::string& name) const override {
    check_name(call, name);
  }

  void set_attribute(const std::string& name, const attribute& value) override {
    const strata_netcdf::session session;
    const int id = output_->open().id;
    put_attribute(id, NC_GLOBAL, name, value);
  }

  store_ptr define(std::shared_ptr<const variable_spec> spec) override {
    const strata_netcdf::session session;
    const strata_netcdf::open_file opened = output_->open();
    reserve_metadata(4096 * (1 + spec->grid.rank));
    std::vector<int> axes;
    std::vector<std::size_t> chunks;
    for (int k = 0; k < spec->grid.rank; ++k) {
      const dimension& along = dimension_for(opened.id, spec->dimensions[k],
                                             spec->grows && k == 0 ? 0 : spec->grid.extent[k]);
      axes.push_back(along.id);
      chunks.push_back(along.length == 0 ? spec->grid.chunk[k]
                                         : lesser(spec->grid.chunk[k], along.length));
    }
    const int id = output_->ask<int>(nc_def_var, opened.id, spec->name.c_str(),
                                     netcdf_type_for(spec->type), spec->grid.rank, axes.data());
    if (!axes.empty()) {
      output_->expect(nc_def_var_chunking(opened.id, id, NC_CHUNKED, chunks.data()));
      if (spec->compression != codec::raw)
        output_->expect(nc_def_var_deflate(opened.id, id, 1, 1, 1));
      output_->expect(nc_set_var_chunk_cache(opened.id, id, 1, 1, 1));
    }
    const bool has_fill = spec->type.kind == 'f' || spec->attributes.contains("_FillValue");
    if (has_fill) output_->expect(nc_def_var_fill(opened.id, id, NC_FILL, spec->fill.data()));
    for (const auto& [name, value] : spec->attributes) {
      if (name != "_FillValue") put_attribute(opened.id, id, name, value);
    }
    if (spec->type.kind == 'b')
      put_attribute(opened.id, id, "dtype", "bool");  // as xarray marks it
    output_->expect(nc_enddef(opened.id));

    auto made =
        std::make_unique<variable_store>(std::static_pointer_cast<netcdf_draft>(shared_from_this()),
                                         std::move(spec), id, chunks, opened);
    if (!has_fill) without_fill_.push_back(made.get());
    return made;
  }

  store_ptr reopen(const char* call, const std::shared_ptr<variable_spec>& spec) override {
    file_name(call, path())
        .refuse("\"" + spec->name + "\" was written whole, so it cannot grow in a netCDF file");
  }

  bool commit() override {
    for (variable_store* const each : without_fill_) each->write_missing_chunks();
    {
      const strata_netcdf::session session;
      output_->reserve(0);
      output_->close();
    }
    output_->trim();
    if (hidden_->may_replace()) check_replaceable_file(*this, hidden_->target());
    hidden_->publish();
    auto published = std::make_unique<netcdf_input>(file_name(call(), hidden_->target()));
    sync_directory(*this, hidden_->target().parent_path());
    hidden_.reset();
    const strata_netcdf::session session;
    published_ = std::move(published);
    return false;
  }

  void release() override { entry_ = {}; }

  void remove_hidden_files() override { hidden_.reset(); }

 private:
  struct dimension {
    int id;
    index_t length;  // 0 if it is unlimited
  };

  class variable_store : public store {
   public:
    variable_store(std::shared_ptr<netcdf_draft> draft, std::shared_ptr<const variable_spec> spec,
                   int id, const std::vector<std::size_t>& chunks,
                   const strata_netcdf::open_file& opened)
        : draft_(std::move(draft)), spec_(std::move(spec)), id_(id) {
      describe_like(spec_->type, spec_->grid);
      std::ranges::copy(chunks, chunk.begin());
      is_in_dataset = true;
      const auto filters = dataset_in(opened).deflate_filters();
      if (filters) deflated_ = {*filters, size, chunk_bytes()};
      work_bytes = deflated_ ? deflated_->stored_bound() + chunk_bytes() : 2 * chunk_bytes();
    }

    void check_writable(const char* call) const override { draft_->check_writable(call); }
    void remove_hidden_files() override { draft_->remove_hidden_files(); }

    index_t read(const chunk_box& whole_box, char* to, char* work) override {
      std::optional<strata_netcdf::session> session(std::in_place);
      const chunk_box box = written_part(whole_box);
      if (!written_.contains(box.chunk)) {
        session.reset();
        repeat_element(to, spec_->fill.data(), size, product(chunk, rank));
        return 0;
      }
      const netcdf_file& in = draft_->file_to_read();
      const strata_netcdf::open_file opened = in.open();
      if (!deflated_) {
        // A variable that grows has more entries by now than the file has.
        chunk_box stored = box;
        if (spec_->grows) stored.shape[0] = lesser(box.shape[0], stored_length_ - box.offset[0]);
        in.expect(nc_get_vara(opened.id, id_, as_sizes(stored.offset).data(),
                              as_sizes(stored.shape).data(), work));
        copy_box(rank, size, stored.shape, to, chunk, work, stored.shape);
        fill_around(*this, stored, to, spec_->fill.data());
        return bytes_in(stored.shape);
      }
      char* const stored = work + chunk_bytes();
      const index_t bytes =
          dataset_in(opened).read_chunk(as_index(box.offset), stored, deflated_->stored_bound());
      session.reset();
      if (bytes == 0 || !deflated_->decode(byte_span(stored, bytes), work, to))
        draft_->refuse("a chunk of \"" + spec_->name + "\" cannot be read back");
      return bytes;
    }

    index_t write(const chunk_box& whole_box, char* from, char* work) override {
      const chunk_box box = written_part(whole_box);
      byte_span bytes(work, bytes_in(box.shape));
      if (deflated_) {
        fill_around(*this, box, from, spec_->fill.data());
        bytes = deflated_->encode(from, work, work + chunk_bytes());
      } else {
        copy_box(rank, size, box.shape, work, box.shape, from, chunk);
      }
      const strata_netcdf::session session;
      if (draft_->published_) draft_->check_writable("flush");
      const netcdf_output& out = *draft_->output_;
      const strata_netcdf::open_file opened = out.open();
      draft_->reserve_metadata(written_.contains(box.chunk) ? 0 : 128,
                               greater(std::ssize(bytes), deflated_ ? 0 : chunk_bytes()));
      if (deflated_) {
        const strata_netcdf::hdf5_dataset dataset = dataset_in(opened);
        out.expect(extend(dataset) &&
                           dataset.write_chunk(as_index(box.offset), bytes.data(), bytes.size())
                       ? NC_NOERR
                       : NC_EHDFERR);
      } else {
        out.expect(nc_put_vara(opened.id, id_, as_sizes(box.offset).data(),
                               as_sizes(box.shape).data(), work));
      }
      written_.insert(box.chunk);
      stored_length_ = greater(stored_length_, end_on(box, 0));
      return std::ssize(bytes);
    }

    /// netCDF's own fill value for integers is not zero.
    void write_missing_chunks() {
      std::vector<char> zeros;
      for (index_t number = 0; !spec_->grows && number < chunk_count(); ++number) {
        if (was_written(number)) continue;
        zeros.resize(chunk_bytes() + work_bytes);
        write(whole(number), zeros.data(), zeros.data() + chunk_bytes());
      }
    }

   private:
    bool was_written(index_t number) const {
      const strata_netcdf::session session;
      return written_.contains(number);
    }

    strata_netcdf::hdf5_dataset dataset_in(const strata_netcdf::open_file& opened) const {
      return {opened.hdf5, "/", spec_->name};
    }

    chunk_box written_part(chunk_box box) const {
      if (spec_->grows)
        box.shape[0] = clamped<index_t>(spec_->length - box.offset[0], 0, box.shape[0]);
      return box;
    }

    /// Lengthens the unlimited axes to the variable's shape. Returns whether that succeeded.
    bool extend(const strata_netcdf::hdf5_dataset& dataset) const {
      strata_netcdf::hdf5_index extents{};
      if (dataset.get_extents(extents) != rank) return false;
      const strata_netcdf::hdf5_index before = extents;
      const std::vector<index_t> shape = spec_->shape();
      for (int k = 0; k < rank; ++k) extents[k] = greater<std::uint64_t>(extents[k], shape[k]);
      return extents == before || dataset.set_extents(extents);
    }

    std::shared_ptr<netcdf_draft> draft_;
    std::shared_ptr<const variable_spec> spec_;
    int id_;
    std::optional<deflated_chunks> deflated_;
    // The session guards these two.
    chunk_set written_;
    index_t stored_length_ = 0;
  };

  const netcdf_file& file_to_read() const {
    return published_ ? static_cast<const netcdf_file&>(*published_) : *output_;
  }

  void reserve_metadata(index_t metadata, index_t data = 0) {
    output_->reserve(metadata + data);
    output_->reserved_for_metadata += metadata;
  }

  const dimension& dimension_for(int file, const std::string& name, index_t length) {
    if (!dimensions_.contains(name))
      dimensions_[name] = {
          output_->ask<int>(nc_def_dim, file, name.c_str(), static_cast<std::size_t>(length)),
          length};
    return dimensions_[name];
  }

  void put_attribute(int file, int variable, const std::string& name, const attribute& value) {
    index_t bytes = 512;
    for (const attribute_value& one : internals::of(value).values) {
      const auto* const text = std::get_if<std::string>(&one);
      bytes += 32 + (text != nullptr ? std::ssize(*text) : 0);
    }
    reserve_metadata(2 * bytes);
    write_netcdf_attribute(*output_, file, variable, name, value);
  }

  open_path entry_;
  std::unique_ptr<draft_directory> hidden_;
  std::unique_ptr<netcdf_output> output_;
  std::unique_ptr<netcdf_input> published_;  // the session guards it
  std::map<std::string, dimension> dimensions_;
  // The writer keeps these alive until it has committed.
  std::vector<variable_store*> without_fill_;
};

}  // namespace
#endif

std::shared_ptr<dataset_draft> start_netcdf_draft(
    const file_name& target, [[maybe_unused]] const dataset_writer_options& options) {
#ifdef STRATA_NETCDF
  return std::make_shared<netcdf_draft>(target, options);
#else
  refuse_without_netcdf(target);
#endif
}

}  // namespace strata::inline STRATA_ABI::detail

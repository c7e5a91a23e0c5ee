// The state behind st::dataset: it describes, opens and dates the variables of a series.
#include "reader.hpp"

#include <numeric>

#include "../cache/open_create.hpp"
#include "../store/chunking.hpp"
#include "joined_store.hpp"
#include "series.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// Times that were counted in several ways, in one.
struct unified_times {
  std::string units;
  std::vector<index_t> values;
};

class times_store : public store {
 public:
  times_store(std::vector<index_t> values, const std::vector<index_t>& shape,
              index_t most_chunk_bytes)
      : values_(std::move(values)) {
    describe(dtype_of<index_t>(), shape);
    choose_contiguous_chunks(*this, most_chunk_bytes);
  }

  index_t read(const chunk_box& box, char* to, char*) override {
    const index_t* const first =
        values_.data() + offset_of(box.offset, dense_strides(extent, rank));
    copy_box(rank, size, box.shape, to, box.room, reinterpret_cast<const char*>(first), extent);
    return 0;
  }

 private:
  std::vector<index_t> values_;
};

/// Keeps the files of a data set from being replaced by this process while one of its arrays is
/// open.
class store_in_use : public store_wrapper {
 public:
  store_in_use(store_ptr wrapped, std::shared_ptr<const std::vector<open_path>> paths)
      : store_wrapper(std::move(wrapped)), paths_(std::move(paths)) {}

  index_t read(const chunk_box& box, char* to, char* work) override {
    return wrapped_->read(box, to, work);
  }

 private:
  std::shared_ptr<const std::vector<open_path>> paths_;
};

class dataset_state : public process_bound {
 public:
  dataset_state(handle cache, const std::vector<std::filesystem::path>& paths,
                const dataset_options& options)
      : series("dataset", paths, options.along), cache_(std::move(cache)) {}

  /// Throws io_error with the names that there are.
  const series_variable& find(const char* call, const std::string& name) const {
    const auto found = series.variables.find(name);
    if (found == series.variables.end())
      first_file(call).refuse("has no variable \"" + name + "\"; it holds " +
                              listed_names(names()));
    if (!found->second.problem.empty()) throw io_error(call + (": " + found->second.problem));
    return found->second;
  }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    all.reserve(series.variables.size());
    for (const auto& entry : series.variables) all.push_back(entry.first);
    return all;
  }

  variable_info describe(const char* call, const std::string& name) {
    const series_variable& variable = find(call, name);
    variable_info info = variable.info;
    if (const unified_times* const times = unified(call, name)) {
      drop_storage_attributes(info.attributes);
      for (const char* key : {"actual_range", "valid_range", "valid_min", "valid_max"})
        info.attributes.erase(key);
      if (info.attributes.contains("units")) info.attributes["units"] = times->units;
      info.dtype = "int64";
    } else if (!variable.is_stored_alike) {
      drop_storage_attributes(info.attributes);
      info.dtype = decoded_type(variable).name();
    }
    return info;
  }

  static dtype decoded_type(const series_variable& variable) {
    const bool is_complex = dtype_named(variable.info.dtype).kind == 'c';
    return {is_complex ? 'c' : 'f', (is_complex ? 8 : 4) * (variable.needs_doubles ? 2 : 1)};
  }

  selection open(const char* call, bool uses_cache, const std::string& name,
                 const element_request& elements, int rank, std::optional<bool> decode_cf) {
    refuse_if_restricted(call, "open a file");
    const series_variable& variable = find(call, name);
    const handle cache = uses_cache ? cache_ : handle();
    const load_options options{.variable = name, .convert = true, .decode_cf = decode_cf};
    const open_request request = request_to_open(
        cache, {call, series.files[0].path(), file_format::any, elements}, rank, false, options);
    check_rank({call, request.path() / name}, variable.info.shape, rank);
    if (const unified_times* const times = unified(call, name)) {
      const index_t bytes = request.stored_chunk_bytes(dtype_of<index_t>());
      return array_over(cache,
                        with_conversion(request, std::make_unique<times_store>(
                                                     times->values, variable.info.shape, bytes)));
    }

    if (!variable.is_packed_alike && variable.axis >= 0 &&
        !decode_cf.value_or(!elements.type.is_integer() && elements.type.kind != 'b'))
      first_file(call).refuse("the files pack \"" + name +
                              "\" or mark its missing values in different ways, so only its "
                              "decoded values can be read: ask for a real type");
    if (variable.axis < 0) compare_values(call, name);
    auto paths = std::make_shared<std::vector<open_path>>();
    std::vector<store_ptr> parts;
    for (std::size_t k = 0; k < (variable.axis < 0 ? 1 : series.files.size()); ++k) {
      const member_file& file = series.files[k];
      if (uses_cache) paths->emplace_back(file_name(call, file.path()), file_use::reading);
      store& part = *parts.emplace_back(
          file.open(call, name, elements, rank, decode_cf, request.chunk_bytes));
      part.attributes.clear();
      for (int axis = 0; axis < rank; ++axis) {
        const index_t expected = axis == variable.axis ? series.starts[k + 1] - series.starts[k]
                                                       : variable.info.shape[axis];
        if (part.extent[part.order[axis]] != expected)
          file_name(call, file.path())
              .refuse("\"" + name + "\" has changed its shape since the data set was opened");
      }
    }
    store_ptr whole = parts.size() == 1
                          ? std::move(parts[0])
                          : joined_store(std::move(parts), variable.axis, request.chunk_bytes,
                                         state_of(cache_).directory);
    return array_over(cache, std::make_unique<store_in_use>(std::move(whole), std::move(paths)));
  }

  std::vector<date> dates(const std::string& name) {
    const char* const call = "dataset.dates";
    const std::vector<index_t> all = instants(call, name);
    const calendar counted_in = series.files[0].calendar_of(call, series.files[0].list(call), name);
    std::vector<date> found;
    found.reserve(all.size());
    for (const index_t instant : all) found.push_back(date_at(instant, counted_in));
    return found;
  }

  const file_series series;

 private:
  file_name first_file(const char* call) const { return {call, series.files[0].path()}; }

  /// A variable that lacks the joined dimension must be the same in all files.
  void compare_values(const char* call, const std::string& name) {
    const variable_info& info = series.variables.at(name).info;
    const std::scoped_lock hold(lock_);
    if (series.variables.at(name).is_compared || compared_.contains(name)) return;
    const std::uint64_t first = series.files[0].fingerprint_of(call, name, info);
    for (const member_file& file : series.files) {
      if (&file == series.files.data() || file.fingerprint_of(call, name, info) == first) continue;
      file_name(call, file.path())
          .refuse(does_not_join(
              series.files[0].path(),
              '"' + name + "\" has other values, and lacks the dimension \"" + series.along + '"'));
    }
    compared_.insert(name);
  }

  std::vector<index_t> instants(const char* call, const std::string& name) {
    const series_variable& variable = find(call, name);
    if (variable.axis > 0)
      first_file(call).refuse("the dates of \"" + name +
                              "\" can only be joined along its first dimension");
    if (variable.axis < 0) compare_values(call, name);
    std::vector<index_t> all;
    for (std::size_t k = 0; k < (variable.axis < 0 ? 1 : series.files.size()); ++k) {
      const std::vector<index_t> own =
          series.files[k].instants_of(call, series.files[k].list(call), name);
      all.insert(all.end(), own.begin(), own.end());
    }
    if (std::ssize(all) != std::accumulate(variable.info.shape.begin(), variable.info.shape.end(),
                                           index_t{1}, std::multiplies()))
      first_file(call).refuse("\"" + name +
                              "\" has changed its shape since the data set was opened");
    return all;
  }

  /// Null unless the files count a variable's times in different ways. A coordinate and its bounds
  /// get the same units.
  const unified_times* unified(const char* call, const std::string& name) {
    std::vector<std::string> together{name};
    for (const auto& [other, variable] : series.variables) {
      const std::string bounds = bounds_name(variable.info.attributes);
      const bool has_bounds = series.variables.contains(bounds) &&
                              series.variables.at(bounds).problem.empty() &&
                              variable.problem.empty();
      if (has_bounds && (other == name || bounds == name)) together = {other, bounds};
    }
    if (std::ranges::all_of(together, [&](const std::string& one) {
          return series.variables.at(one).has_one_unit;
        }))
      return nullptr;

    const std::scoped_lock hold(lock_);
    if (unified_.contains(name)) return &unified_[name];
    std::vector<std::vector<index_t>> own;
    std::vector<index_t> all;
    for (const std::string& one : together) {
      own.push_back(instants(call, one));
      all.insert(all.end(), own.back().begin(), own.back().end());
    }
    const file_contents first = series.files[0].list(call);
    const time_units units = time_units(inherited_attribute(first, together[0], "units"),
                                        series.files[0].calendar_of(call, first, together[0]))
                                 .fitted_to(all);
    for (std::size_t k = 0; k != together.size(); ++k) {
      for (index_t& instant : own[k]) instant = units.value_of(instant);
      unified_.try_emplace(together[k], unified_times{units.text(), std::move(own[k])});
    }
    return &unified_[name];
  }

  handle cache_;
  std::recursive_mutex lock_;  // guards what follows
  std::map<std::string, unified_times> unified_;
  std::set<std::string> compared_;
};

dataset_state& dataset_of(const handle& dataset) {
  if (!dataset) fail<error>("dataset: it was moved from");
  auto& state = static_cast<dataset_state&>(*dataset);
  state.refuse_if_inherited("dataset");
  return state;
}

}  // namespace

handle open_dataset(const handle& cache, const std::vector<std::filesystem::path>& paths,
                    const dataset_options& options) {
  refuse_if_restricted("dataset", "open a file");
  state_of(cache);
  return handle(new dataset_state(cache, paths, options));
}

std::vector<std::string> variables_in(const handle& dataset) { return dataset_of(dataset).names(); }
attribute_map attributes_of(const handle& dataset) { return dataset_of(dataset).series.attributes; }

variable_info describe_variable(const handle& dataset, const std::string& name) {
  return dataset_of(dataset).describe("dataset.info", name);
}

std::vector<date> dates_in(const handle& dataset, const std::string& name) {
  return dataset_of(dataset).dates(name);
}

selection open_variable(const char* call, const handle& dataset, bool uses_cache,
                        const std::string& name, const element_request& elements, int rank,
                        const load_options& options) {
  return dataset_of(dataset).open(call, uses_cache, name, elements, rank, options.decode_cf);
}

variable_copy open_to_copy(const char* call, const handle& dataset, const std::string& name) {
  dataset_state& state = dataset_of(dataset);
  variable_info info = state.describe(call, name);
  const file_name at(call, state.series.files[0].path() / name);
  dtype type = dtype_named(info.dtype);
  if (type.size == 0) at.refuse("holds " + info.dtype + ", not numbers");
  if (std::ssize(info.shape) > max_rank) at.refuse("has more than 8 axes");
  if (info.dimensions.size() != info.shape.size()) at.refuse("has no dimension names");
  const bool keeps_bits = type.is_integer() || type.kind == 'b';
  // Only netCDF knows its default fill, so a copy that has some must name it.
  const auto has_default_fill = [&](const member_file& file) {
    return file.has_default_fill(call, name, info);
  };
  if (type.is_integer() && state.find(call, name).has_one_unit &&
      std::ranges::any_of(state.series.files, has_default_fill))
    info.attributes["_FillValue"] = netcdf_default_fill(type);
  const auto bounds = state.series.variables.find(bounds_name(info.attributes));
  if (bounds != state.series.variables.end() && !bounds->second.problem.empty()) {
    for (const char* key : {"bounds", "climatology"}) info.attributes.erase(key);
  }
  if (!keeps_bits) type = dataset_state::decoded_type(state.find(call, name));
  selection values =
      state.open(call, true, name, request_to_read(type), static_cast<int>(info.shape.size()),
                 keeps_bits ? std::optional(false) : std::nullopt);
  return {std::move(info), type, std::move(values)};
}

}  // namespace strata::inline STRATA_ABI::detail

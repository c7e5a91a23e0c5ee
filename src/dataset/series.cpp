// Compares each file of a data set with the first, and sorts the files by their coordinate.
#include "series.hpp"

#include <set>
#include <sstream>

namespace strata::inline STRATA_ABI::detail {
namespace {

namespace fs = std::filesystem;

bool is_dimension_coordinate(const std::string& name, const variable_info& info) {
  return info.dimensions == std::vector{name};
}

/// The variables that are named after their dimension, or that others name as coordinates or
/// bounds.
std::set<std::string> coordinates_in(const file_contents& contents) {
  std::set<std::string> names;
  for (const auto& [name, info] : contents.variables) {
    // Text in a classic netCDF file has one more dimension, for its letters.
    if (!info.dimensions.empty() && info.dimensions[0] == name) names.insert(name);
    std::istringstream listed(text_attribute(info.attributes, "coordinates") + ' ' +
                              bounds_name(info.attributes));
    for (std::string other; listed >> other;) names.insert(other);
  }
  return names;
}

std::string time_dimension_of(const file_name& name, const file_contents& contents) {
  std::vector<std::string> found;
  for (const auto& [variable, info] : contents.variables) {
    if (is_dimension_coordinate(variable, info) &&
        (variable == "time" || are_time_units(text_attribute(info.attributes, "units"))))
      found.push_back(variable);
  }
  if (std::ranges::count(found, "time") > 0) return "time";
  if (found.size() == 1) return found[0];
  if (contents.variables.contains("time") && contents.variables.at("time").shape.empty())
    name.refuse("has \"time\" as a scalar, but files can only be joined along a dimension");
  name.refuse((found.empty() ? "has no time coordinate"
                             : "has the time coordinates " + listed_names(found)) +
              "; {.along = ...} names the dimension to join the files along");
}

bool is_same_packing(const variable_info& a, const variable_info& b) {
  return std::ranges::all_of(storage_attributes, [&](const char* key) {
    if (!a.attributes.contains(key) || !b.attributes.contains(key))
      return a.attributes.contains(key) == b.attributes.contains(key);
    const auto is_nan = [&](const variable_info& info) {
      return info.attributes.at(key) != info.attributes.at(key);
    };
    return a.attributes.at(key) == b.attributes.at(key) || (is_nan(a) && is_nan(b));
  });
}

/// Whether xarray decodes a variable to doubles, or a float could not hold its values.
bool needs_doubles(const variable_info& info) {
  const dtype stored = dtype_named(info.dtype);
  const auto is_wide = [&](const char* key) {
    return info.attributes.contains(key) && internals::of(info.attributes.at(key)).type.size != 4;
  };
  return stored.size > (stored.kind == 'f'   ? 4
                        : stored.kind == 'c' ? 8
                                             : 2) ||
         is_wide("scale_factor") || is_wide("add_offset");
}

/// What a file's coordinate says about its place in the series.
struct file_range {
  std::size_t file;
  index_t length;
  exact_number low = 0, high = 0;
  bool descends = false;
};

/// Takes the files one at a time, so that the metadata of only two are in memory.
class series_scanner {
 public:
  series_scanner(const char* call, file_series& series) : call_(call), series_(series) {}

  void add(const member_file& file, const file_contents& contents) {
    if (ranges_.empty()) {
      first_ = contents;
      coordinates_ = coordinates_in(contents);
      if (series_.along.empty()) series_.along = time_dimension_of({call_, file.path()}, contents);
    }
    // A file stays open for as long as one of its stores does.
    const store_ptr keeps_open = open_coordinate(file, contents);
    for (auto& [name, variable] : series_.variables) {
      if (!contents.variables.contains(name))
        note_absence(name, variable, file.path(), sources_[name]);
    }
    for (const auto& [name, info] : contents.variables) add_variable(file, contents, name, info);
    ranges_.push_back(range_of(file, contents));
  }

  /// Sorts the files, and sets their starts.
  void finish() {
    const bool descends = std::ranges::any_of(ranges_, &file_range::descends);
    std::ranges::sort(ranges_, {}, [&](const file_range& r) {
      return std::tuple(r.length == 0, descends ? -r.high : r.low, r.file);
    });
    std::vector<member_file> sorted;
    for (const file_range& range : ranges_) {
      if (!sorted.empty() && range.length > 0) check_order(*(&range - 1), range, descends);
      sorted.push_back(series_.files[range.file]);
      series_.starts.push_back(series_.starts.back() + range.length);
    }
    series_.files = std::move(sorted);
  }

 private:
  [[noreturn]] void refuse(const fs::path& path, const fs::path& other,
                           const std::string& difference) const {
    file_name(call_, path).refuse(does_not_join(other, difference));
  }

  store_ptr open_coordinate(const member_file& file, const file_contents& contents) const {
    const auto found = contents.variables.find(series_.along);
    if (found == contents.variables.end() ||
        !is_dimension_coordinate(series_.along, found->second)) {
      const std::string cause =
          "has no coordinate \"" + series_.along + "\" to put the files in order";
      if (!ranges_.empty()) refuse(file.path(), series_.files[0].path(), "it " + cause);
      file_name(call_, file.path()).refuse(cause);
    }
    return file.open(call_, series_.along, request_to_read<double, host>(), 1);
  }

  void note_absence(const std::string& name, series_variable& variable, const fs::path& path,
                    const fs::path& other) const {
    const std::string difference = "it lacks the variable \"" + name + '"';
    if (is_dimension_coordinate(name, variable.info)) refuse(path, other, difference);
    if (variable.problem.empty())
      variable.problem = path.string() + ": " + does_not_join(other, difference);
  }

  void add_variable(const member_file& file, const file_contents& contents, const std::string& name,
                    const variable_info& info) {
    const auto [entry, is_new] = series_.variables.try_emplace(name, series_variable{info});
    series_variable& variable = entry->second;
    variable.needs_doubles = variable.needs_doubles || needs_doubles(info);
    if (is_new) {
      sources_[name] = file.path();
      const auto axis = std::ranges::find(info.dimensions, series_.along);
      if (axis != info.dimensions.end())
        variable.axis = static_cast<int>(axis - info.dimensions.begin());
      if (!ranges_.empty()) note_absence(name, variable, series_.files[0].path(), file.path());
    }
    const bool is_numeric = dtype_named(info.dtype).size != 0;
    if (!variable.problem.empty()) return;
    if (!is_new && is_numeric) compare_metadata(file, contents, name, variable);
    if (variable.axis >= 0 || !coordinates_.contains(name)) return;
    const std::uint64_t fingerprint = file.fingerprint_of(call_, name, info);
    if (fingerprints_.try_emplace(name, fingerprint).first->second != fingerprint) {
      refuse(file.path(), sources_[name],
             "the coordinate \"" + name + "\" has other values" +
                 (is_numeric ? "" : ", or is text that is stored in another way"));
    }
    variable.is_compared = true;
  }

  void compare_metadata(const member_file& file, const file_contents& contents,
                        const std::string& name, series_variable& variable) const {
    const variable_info& own = contents.variables.at(name);
    const auto refuse_if = [&](bool differs, const char* what, const std::string& here,
                               const std::string& there) {
      if (differs)
        refuse(file.path(), series_.files[0].path(),
               '"' + name + "\" has " + what + ' ' + here + ", not " + there);
    };
    const std::vector<std::string>& dimensions = variable.info.dimensions;
    refuse_if(own.dimensions != dimensions, "the dimensions", listed_names(own.dimensions),
              listed_names(dimensions));
    std::vector<index_t> shape = variable.info.shape;
    if (variable.axis >= 0) shape[variable.axis] = contents.variables.at(series_.along).shape[0];
    refuse_if(own.shape != shape, "shape", shape_text(own.shape), shape_text(shape));

    const std::string units = inherited_attribute(contents, name, "units");
    const std::string first_units = inherited_attribute(first_, name, "units");
    if (are_time_units(units) && are_time_units(first_units)) {
      const auto shown = [&](const file_contents& of) {
        const std::string given = inherited_attribute(of, name, "calendar");
        return given.empty() ? "standard" : given;
      };
      refuse_if(file.calendar_of(call_, contents, name) !=
                    series_.files[0].calendar_of(call_, first_, name),
                "the calendar", shown(contents), shown(first_));
    }
    const bool converts =
        variable.axis == 0 && are_time_units(units) && are_time_units(first_units);
    refuse_if(units != first_units && !converts, "the units", '"' + units + '"',
              '"' + first_units + '"');
    variable.has_one_unit = variable.has_one_unit && units == first_units;
    variable.is_packed_alike = variable.is_packed_alike && is_same_packing(own, variable.info);
    variable.is_stored_alike =
        variable.is_stored_alike && variable.is_packed_alike && own.dtype == variable.info.dtype;
  }

  file_range range_of(const member_file& file, const file_contents& contents) const {
    const variable_info& coordinate = contents.variables.at(series_.along);
    file_range range{ranges_.size(), coordinate.shape[0], HUGE_VALL, -HUGE_VALL};
    exact_number first = 0;
    exact_number last = 0;
    const auto add = [&](index_t at, exact_number value) {
      if (std::isnan(value))
        file_name(call_, file.path())
            .refuse("the coordinate \"" + series_.along + "\" has a missing value");
      range.low = lesser(range.low, value);
      range.high = greater(range.high, value);
      if (at == 0) first = value;
      if (at == range.length - 1) last = value;
    };
    if (are_time_units(text_attribute(coordinate.attributes, "units"))) {
      const std::vector<index_t> instants = file.instants_of(call_, contents, series_.along);
      for (index_t at = 0; at != std::ssize(instants); ++at) add(at, instants[at]);
    } else {
      file.for_each_value(call_, series_.along, coordinate, add);
    }
    range.descends = first > last;
    return range;
  }

  void check_order(const file_range& before, const file_range& after, bool descends) const {
    const fs::path& path = series_.files[after.file].path();
    const fs::path& other = series_.files[before.file].path();
    if (before.low <= after.high && after.low <= before.high)
      refuse(path, other, "they overlap in \"" + series_.along + '"');
    const auto runs_backwards = [&](const file_range& r) {
      return r.low != r.high && r.descends != descends;
    };
    if (runs_backwards(before) || runs_backwards(after))
      refuse(path, other, "\"" + series_.along + "\" rises in some files and falls in others");
  }

  const char* call_;
  file_series& series_;
  file_contents first_;
  std::set<std::string> coordinates_;
  std::map<std::string, fs::path> sources_;  // the first file that has each variable
  std::map<std::string, std::uint64_t> fingerprints_;
  std::vector<file_range> ranges_;
};

}  // namespace

file_series::file_series(const char* call, const std::vector<fs::path>& paths,
                         std::string along_given)
    : starts{0}, along(std::move(along_given)) {
  if (paths.empty()) fail<io_error>(call, ": the list of files is empty");
  for (const fs::path& path : paths) files.emplace_back(call, path);
  if (files.size() > 1) {
    series_scanner scanner(call, *this);
    for (const member_file& file : files) scanner.add(file, file.list(call));
    scanner.finish();
  }

  file_contents first = files[0].list(call);
  attributes = std::move(first.attributes);
  bool has_along = along.empty();
  for (auto& [name, info] : first.variables) {
    has_along = has_along || std::ranges::count(info.dimensions, along) > 0;
    series_variable& variable = variables[name];
    variable.needs_doubles = variable.needs_doubles || needs_doubles(info);
    variable.is_compared = variable.is_compared || files.size() == 1;
    variable.info = std::move(info);
    if (variable.axis >= 0 && variable.axis < std::ssize(variable.info.shape))
      variable.info.shape[variable.axis] = starts.back();
  }
  if (!has_along) file_name(call, files[0].path()).refuse("has no dimension \"" + along + '"');
  if (files.size() == 1) along.clear();
}

void drop_storage_attributes(attribute_map& attributes) {
  if (attributes.contains("scale_factor") || attributes.contains("add_offset")) {
    for (const char* key : {"valid_range", "valid_min", "valid_max"}) attributes.erase(key);
  }
  for (const char* key : storage_attributes) attributes.erase(key);
}

std::string does_not_join(const fs::path& other, const std::string& difference) {
  return "does not join " + other.string() + ": " + difference;
}

}  // namespace strata::inline STRATA_ABI::detail

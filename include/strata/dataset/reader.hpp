// st::dataset: the variables of a netCDF file or a Zarr group, or of several joined into one.
#pragma once

#include "../tiered/cache.hpp"
#include "../tiered/files.hpp"
#include "backend_api.hpp"

namespace strata::inline STRATA_ABI {

/// Its members throw io_error with the file and the cause, and any threads may call them at once.
/// Copies are the same data set. Arrays that it has opened may outlive it.
class dataset {
 public:
  dataset(const cache& budgets, const std::filesystem::path& path,
          const dataset_options& options = {})
      : dataset(budgets, std::vector{path}, options) {}

  /// Joins files along one dimension, in the order of its coordinate. This reads each file's
  /// metadata and coordinates, and no other values.
  dataset(const cache& budgets, const std::vector<std::filesystem::path>& paths,
          const dataset_options& options = {})
      : own_(detail::open_dataset(detail::internals::of(budgets), paths, options)) {}
  dataset(const cache& budgets, const std::vector<std::string>& paths,
          const dataset_options& options = {})
      : dataset(budgets, std::vector<std::filesystem::path>(paths.begin(), paths.end()), options) {}
  dataset(const cache& budgets, std::initializer_list<std::filesystem::path> paths,
          const dataset_options& options = {})
      : dataset(budgets, std::vector(paths), options) {}

  /// The names of all variables, coordinates too, in alphabetical order.
  std::vector<std::string> variables() const { return detail::variables_in(own_); }
  /// Those of the data set as a whole. Of several files, the first in order gives them.
  attribute_map attributes() const { return detail::attributes_of(own_); }
  variable_info info(const std::string& name) const {
    return detail::describe_variable(own_, name);
  }

  /// A variable as a tiered array of the cache. Its values are converted to T, and a real T gets
  /// them decoded by the CF attributes. Of the options, only `decode_cf` counts.
  template <class T, int N, class Space = host>
  tiered_array<const T, N, Space> open(const std::string& name,
                                       const load_options& options = {}) const {
    return {detail::unchecked{},
            detail::open_variable("dataset.open", own_, true, name,
                                  detail::request_to_read<std::remove_const_t<T>, Space>(), N,
                                  options)};
  }

  /// The same values as an array in memory.
  template <class T, int N, class Space = host, class = detail::this_build>
  array<T, N, Space> load(const detail::executor auto& on, const std::string& name,
                          const load_options& options = {}) const {
    const char* const call = "dataset.load";
    return detail::load_opened<T, N, Space>(call, on, [&] {
      return detail::open_variable(call, own_, false, name, detail::request_to_read<T, host>(), N,
                                   options);
    });
  }
  template <class T, int N, class Space = host, class = detail::this_build>
  array<T, N, Space> load(const std::string& name, const load_options& options = {}) const {
    return load<T, N, Space>(detail::default_executor<Space>{}, name, options);
  }

  /// The values of a variable whose units are like "days since 1850-01-01", in C order. The bounds
  /// of a time axis take the units and the calendar of that axis.
  std::vector<date> dates(const std::string& name) const { return detail::dates_in(own_, name); }

 private:
  friend struct detail::internals;

  detail::handle own_;
};

}  // namespace strata::inline STRATA_ABI

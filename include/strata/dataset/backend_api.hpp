// The options of data sets, and the functions that libstrata provides for them. They take element
// types as run-time values.
#pragma once

#include "../io/attributes.hpp"
#include "../tiered/backend_api.hpp"
#include "date.hpp"

namespace strata::inline STRATA_ABI {

struct dataset_options {
  /// The dimension along which several files are joined. By default it is their time dimension.
  std::string along{};
};

struct dataset_writer_options {
  bool overwrite = false;  ///< Replace a data set that exists.
  bool append = false;     ///< Add to a Zarr data set that exists, or start one if there is none.
};

/// How a new variable is described and stored.
struct variable_options {
  attribute_map attributes{};
  detail::extent_list chunks{};  ///< By default, each chunk is contiguous in the variable.
  /// `codec::raw` turns compression off. Otherwise Zarr gets zstd, and netCDF gets deflate.
  codec compression = codec::zstd;
  detail::extent_list shards{};  ///< For Zarr, the extents that one file holds.
};

namespace detail {

// Reading.

handle open_dataset(const handle& cache, const std::vector<std::filesystem::path>& paths,
                    const dataset_options& options);
std::vector<std::string> variables_in(const handle& dataset);
attribute_map attributes_of(const handle& dataset);
variable_info describe_variable(const handle& dataset, const std::string& name);
std::vector<date> dates_in(const handle& dataset, const std::string& name);
/// Without `uses_cache`, the array gets a cache of its own, sized for a single pass.
selection open_variable(const char* call, const handle& dataset, bool uses_cache,
                        const std::string& name, const element_request& elements, int rank,
                        const load_options& options);

// Writing.

struct variable_request {
  const char* call;
  const std::string& name;
  const std::vector<std::string>& dimensions;
  element_request elements;
  tuple_text extents;  // for an append, those of one entry
  const variable_options& options;
};

/// Sets all elements of an array. If it throws, the data set can no longer be committed.
using variable_filler = std::function<void(const selection&)>;

/// `call` names the caller in messages.
handle start_dataset(const char* call, const handle& cache, const std::filesystem::path& path,
                     const dataset_writer_options& options);
void set_dataset_attribute(const handle& writer, const std::string& name, const attribute& value);
void copy_variable(const handle& writer, const handle& dataset, const std::string& name);
selection create_variable(const handle& writer, const variable_request& wanted);
void add_variable(const handle& writer, const variable_request& wanted,
                  const variable_filler& fill);
void append_to_variable(const handle& writer, const variable_request& wanted,
                        const variable_filler& fill);
void commit_dataset(const handle& writer);

}  // namespace detail
}  // namespace strata::inline STRATA_ABI

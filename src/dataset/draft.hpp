// The interface between a data set's writer and the formats. A *draft* holds all that has been
// written since the last commit, where no reader sees it.
#pragma once

#include <atomic>
#include <strata/dataset/backend_api.hpp>

#include "../store/cf/coder.hpp"
#include "../store/store.hpp"

namespace strata::inline STRATA_ABI::detail {

/// One variable of a draft. The writer has checked all of it.
struct variable_spec : non_copyable {
  /// The variable's shape as it is now.
  std::vector<index_t> shape() const {
    std::vector<index_t> extents(grid.extent.begin(), grid.extent.begin() + grid.rank);
    if (grows) extents[0] = length;
    return extents;
  }

  std::string name;
  std::vector<std::string> dimensions;
  dtype type;
  /// If the variable grows, its first extent here is the most that it could ever have.
  chunk_grid grid;
  bool grows = false;
  std::atomic<index_t> length = 0;  // the entries so far, if it grows
  attribute_map attributes;
  element_bytes fill{};  // the value of unwritten elements
  codec compression = codec::zstd;
  std::vector<index_t> shards;
};

/// A variable that a reopened data set already has.
struct existing_variable {
  std::string name;
  variable_info info;
};

/// The writer calls the members one at a time, but the stores work on other threads meanwhile.
/// Members throw io_error. The stores keep the draft alive.
class dataset_draft : public file_name,
                      public std::enable_shared_from_this<dataset_draft>,
                      non_copyable {
 public:
  explicit dataset_draft(const file_name& target) : file_name(target) {}
  virtual ~dataset_draft() = default;

  /// Throws if the format cannot hold such a variable, or let it grow to `length`.
  virtual void check_supported(const char* /*call*/, const variable_spec& /*spec*/,
                               index_t /*length*/) const {}
  /// Throws for a name of a variable or a dimension that the format does not allow.
  virtual void check_name(const char* call, const std::string& name) const = 0;
  virtual void check_attribute_name(const char* /*call*/, const std::string& /*name*/) const {}

  virtual void set_attribute(const std::string& name, const attribute& value) = 0;
  virtual store_ptr define(std::shared_ptr<const variable_spec> spec) = 0;

  virtual std::vector<existing_variable> existing() const { return {}; }
  /// A store that lets a variable grow which was written whole, or which the data set had before.
  /// `spec` has only the name, the type, the length and the new extents.
  virtual store_ptr reopen(const char* call, const std::shared_ptr<variable_spec>& spec) = 0;

  /// All arrays have been flushed. Returns whether the draft can be committed again.
  virtual bool commit() = 0;
  /// Gives up the locks, so that another writer can start.
  virtual void release() = 0;
  /// Removes the hidden files, when the program exits with the draft still open.
  virtual void remove_hidden_files() = 0;

  /// Makes loops refuse to write the draft's arrays from now on. The cause is a literal.
  void seal(const char* cause) { sealed_ = cause; }
  void check_writable(const char* call) const {
    if (const char* const cause = sealed_) file_name(call, path()).refuse(cause);
  }

 private:
  std::atomic<const char*> sealed_ = nullptr;
};

std::shared_ptr<dataset_draft> start_zarr_draft(const file_name& target,
                                                const dataset_writer_options& options);
std::shared_ptr<dataset_draft> start_netcdf_draft(const file_name& target,
                                                  const dataset_writer_options& options);

}  // namespace strata::inline STRATA_ABI::detail

// Keeps the consolidated metadata of Zarr groups true while an array in them is replaced.
//
// A group may hold a copy of the metadata of all its members, which xarray reads in place of their
// own. The copy and the array cannot change in one step. So the copy is taken away first, and put
// back with the new array's entry afterwards. After a kill in between, readers find no copy and
// read each member's own metadata.
#pragma once

#include "../store.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Whether a group above `array` is consolidated, and all its arrays name their dimensions.
bool is_in_xarray_group(const file_name& name, const std::filesystem::path& array);

/// The scope of putting the array at `replacement` in the place `target`. Other such scopes in the
/// same groups wait for it.
class consolidated_groups : non_copyable {
 public:
  /// Takes the copies away. Throws io_error, and then has changed nothing.
  consolidated_groups(const file_name& name, const std::filesystem::path& target,
                      const std::filesystem::path& replacement);
  /// Puts the old copies back, unless the array was replaced.
  ~consolidated_groups();

  void note_replacement() { is_replaced_ = true; }
  /// Puts the new copies in place.
  void finish();

 private:
  class group;

  consolidated_groups();  // so that the destructor runs if the other one throws

  std::vector<std::unique_ptr<group>> groups_;
  bool is_replaced_ = false;
};

}  // namespace strata::inline STRATA_ABI::detail

// Keeps the consolidated metadata of Zarr groups correct while an array in them is replaced.
//
// A group may hold a copy of the metadata of all its members, which xarray reads in place of their
// own. The copy and the array cannot change in one step. So the copy is taken away first, and put
// back with the new array's entry afterwards. After a kill in between, readers find no copy and
// read each member's own metadata.
#pragma once

#include "../store.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Whether a group above `array` is consolidated, and all its arrays name their dimensions, as
/// xarray requires.
bool is_in_xarray_group(const file_name& name, const std::filesystem::path& array);

/// Make one of these before moving the array at `replacement` to `target`, and call `finish`
/// afterwards. It locks all groups above `target`, so other saves into them wait.
class consolidated_groups : non_copyable {
 public:
  /// Removes the groups' copies of the metadata. Throws io_error, and then has changed nothing.
  consolidated_groups(const file_name& name, const std::filesystem::path& target,
                      const std::filesystem::path& replacement);
  /// Puts the old copies back, unless the array was replaced.
  ~consolidated_groups();

  /// Call this as soon as the array has moved, so that the old copies are never put back.
  void note_replacement() { is_replaced_ = true; }
  /// Puts the new copies in place.
  void finish();

 private:
  class group;

  consolidated_groups();  // delegating to this makes the destructor run if the constructor throws

  std::vector<std::unique_ptr<group>> groups_;
  bool is_replaced_ = false;
};

}  // namespace strata::inline STRATA_ABI::detail

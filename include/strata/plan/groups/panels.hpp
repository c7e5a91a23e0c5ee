// Sorts the positions of each panel by group, for a reduction by groups on the CPU. See loop.hpp
// and tasks.hpp for the terms. The vectorised loop can then add all rows of a group at once,
// several at a time, however far apart they are.
#pragma once

#include <vector>

#include "loop.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The members that a group has in one panel.
struct panel_group {
  int group_row;     // the group's row of accumulators
  int first, count;  // in the list of members
};

struct sorted_panels {
  std::vector<int> members;         // each counts from its panel's first position
  std::vector<panel_group> groups;  // for each panel, in the order in which they first appear
  std::vector<int> panel_starts;    // in `groups`, with one more for the end
};

/// Cuts each row of positions into panels of `in_panel`, and sorts those. `group_rows` is the
/// number of groups that are not empty.
STRATA_PLAIN sorted_panels sort_panels(const label_rows& rows, const std::vector<int>& row_of,
                                       index_t group_rows, index_t in_panel) {
  sorted_panels sorted{{}, {}, {0}};
  std::vector<int> entry_of(group_rows, -1);  // a group's latest place in `sorted.groups`
  for (index_t row = 0; row < rows.count; ++row) {
    for (index_t start = 0; start < rows.length; start += in_panel) {
      const int* const labels = rows.start_of(row) + start * rows.step;
      const auto count = static_cast<int>(lesser(in_panel, rows.length - start));
      const int first_entry = sorted.panel_starts.back();
      for (int k = 0; k < count; ++k) {
        if (labels[k * rows.step] < 0) continue;
        const int group_row = row_of[labels[k * rows.step]];
        if (entry_of[group_row] < first_entry) {
          entry_of[group_row] = static_cast<int>(sorted.groups.size());
          sorted.groups.push_back({group_row, 0, 0});
        }
        ++sorted.groups[entry_of[group_row]].count;
      }
      sorted.panel_starts.push_back(static_cast<int>(sorted.groups.size()));

      auto end = static_cast<int>(sorted.members.size());
      for (int entry = first_entry; entry < sorted.panel_starts.back(); ++entry) {
        sorted.groups[entry].first = end;
        end += std::exchange(sorted.groups[entry].count, 0);
      }
      sorted.members.resize(end);
      for (int k = 0; k < count; ++k) {
        if (labels[k * rows.step] < 0) continue;
        panel_group& group = sorted.groups[entry_of[row_of[labels[k * rows.step]]]];
        sorted.members[group.first + group.count++] = k;
      }
    }
  }
  return sorted;
}

}  // namespace strata::inline STRATA_ABI::detail

// rank_group: the state that Strata shares among all arrays and calls on one of the user's
// communicators.
#pragma once

// MPI's own C++ bindings would need a library of their own.
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX 1
#endif
#include <mpi.h>

#include <memory>
#include <string>
#include <vector>

#include "../runtime/device/cuda_status.hpp"

// This is outside STRATA_ABI, so that files with and without CUDA share one group. With two groups,
// ranks that made different calls could each wait on another communicator.
namespace strata_detail {

inline void check_mpi(const char* call, int status) {
  if (status == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  MPI_Error_string(status, text, &length);
  throw strata::error(std::string(call) + ": " + text);
}

inline bool mpi_is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

/// The shape of an array, and the ranks along each of its axes.
struct grid_in_use {
  std::vector<long> extents, grid;
};

/// MPI keeps a reference to the group as an attribute of the user's communicator, and of each
/// array's Cartesian communicator.
class rank_group : public std::enable_shared_from_this<rank_group> {
 public:
  /// Collective.
  rank_group(const char* call, MPI_Comm users) { check_mpi(call, MPI_Comm_dup(users, &comm)); }
  rank_group(const rank_group&) = delete;
  rank_group& operator=(const rank_group&) = delete;
  ~rank_group() {
    if (mpi_is_running()) MPI_Comm_free(&comm);
  }

  /// The group of a communicator, or null if it has none yet.
  static rank_group* find(const char* call, MPI_Comm in) {
    void* group = nullptr;
    int found = 0;
    check_mpi(call, MPI_Comm_get_attr(in, key(), static_cast<void*>(&group), &found));
    return found != 0 ? static_cast<reference*>(group)->get() : nullptr;
  }

  /// Makes a communicator hold a reference to this group until the communicator is freed.
  void attach_to(const char* call, MPI_Comm owner) {
    auto held = std::make_unique<reference>(shared_from_this());
    check_mpi(call, MPI_Comm_set_attr(owner, key(), held.get()));
    [[maybe_unused]] const reference* const owned_by_mpi = held.release();
  }

  MPI_Comm comm = MPI_COMM_NULL;  // a duplicate of the user's, on which ranks compare their calls
  long arrays_made = 0, grids_made = 0;
  std::vector<std::weak_ptr<const grid_in_use>> grids;  // of those arrays, oldest first

 private:
  using reference = std::shared_ptr<rank_group>;

  static int key() {
    static const int made = [] {
      const auto detach = [](MPI_Comm, int, void* group, void*) {
        delete static_cast<reference*>(group);
        return MPI_SUCCESS;
      };
      int own = MPI_KEYVAL_INVALID;
      check_mpi("mpi", MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, detach, &own, nullptr));
      return own;
    }();
    return made;
  }
};

}  // namespace strata_detail

namespace strata::inline STRATA_ABI::detail {

using strata_detail::check_mpi;
using strata_detail::grid_in_use;
using strata_detail::mpi_is_running;
using strata_detail::rank_group;

}  // namespace strata::inline STRATA_ABI::detail

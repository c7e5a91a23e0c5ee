// mpi::grid: a grid that is divided among the ranks of a communicator.
#pragma once

#include "../grid/grid.hpp"
#include "collective.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

template <int N>
struct mpi_grid_state : grid_state<N> {
  using grid_state<N>::grid_state;
  ~mpi_grid_state() override {
    if (comm != MPI_COMM_NULL && !stamp.is_inherited() && mpi_is_running()) MPI_Comm_free(&comm);
  }

  bool uses_mpi() const override { return true; }
  std::unique_ptr<const collective> begin(const char* call) const override {
    return std::make_unique<const mpi_collective>(call, comm);
  }

  MPI_Comm comm = MPI_COMM_NULL;  // a duplicate of the user's
  process_stamp stamp;
};

}  // namespace detail

namespace mpi {

/// A grid of which each rank owns one subdomain. Collective. Throws shape_error on all ranks if
/// they disagree, or if a subdomain would be thinner than the ghosts.
template <int N>
strata::grid<N> grid(MPI_Comm comm, const shape<N>& cells, const grid_options& given = {}) {
  const detail::mpi_collective all("mpi::grid", comm);
  all.expect_same_call("");
  all.expect_same<shape_error>(
      detail::message("shape ", cells, " with .ghosts ", given.ghosts.text(), ", .periodic ",
                      given.periodic.text(), " and .ranks ", given.ranks.text())
          .c_str());
  const auto state = std::make_shared<detail::mpi_grid_state<N>>(
      detail::divide_grid(all.call, cells, given, all.size), all.rank);
  all.check(MPI_Comm_dup(comm, &state->comm));
  all.group().attach_to(all.call, state->comm);
  state->number = ++all.group().grids_made;
  return {detail::unchecked{}, state};
}

}  // namespace mpi
}  // namespace strata::inline STRATA_ABI

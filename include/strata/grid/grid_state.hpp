// What a grid, its regions and its fields share: how the cells are divided among the ranks, and the
// plans of the exchanges that have been made so far.
#pragma once

#include <atomic>
#include <mutex>

#include "../ranks/exchange.hpp"

namespace strata::inline STRATA_ABI {

struct grid_options {
  detail::extent_list
      ghosts{};  ///< The layers of ghost cells: one number for all axes, or one for each.
  detail::extent_list periodic{};  ///< Likewise.
  detail::extent_list ranks{};     ///< The ranks along each axis; Strata chooses where it is 0.
};

namespace detail {

/// Throws shape_error for bad options, and unless every rank gets cells enough.
template <int N>
decomposition<N> divide_grid(const char* call, const shape<N>& cells, const grid_options& given,
                             int ranks) {
  const decomposition<N> partition(call, cells,
                                   {given.ghosts, given.periodic, given.ranks, true, ".ghosts",
                                    ".ranks", "the layer of ghosts ", "the arrangement "},
                                   ranks);
  for (int k = 0; k != N; ++k) {
    if (cells[k] < partition.grid[k])
      fail<shape_error>(call, ": shape ", cells, " on the arrangement ", partition.grid,
                        " leaves a rank with no cells");
  }
  return partition;
}

/// This class serves one process, and mpi/grid.hpp derives one for several.
template <int N>
class grid_state : non_copyable {
 public:
  grid_state(const decomposition<N>& divided, int own_rank)
      : partition(divided), rank(own_rank), position(partition.grid_position(rank)) {}
  virtual ~grid_state() = default;

  virtual bool uses_mpi() const { return false; }
  /// Starts a call of all ranks, without communicating yet.
  virtual std::unique_ptr<const collective> begin(const char* call) const {
    return std::make_unique<const collective>(call);
  }

  /// Starts a call of all ranks, and throws error on them all unless all make it on this grid.
  std::unique_ptr<const collective> begin_checked(const char* call,
                                                  const std::string& subject) const {
    auto all = begin(call);
    if (uses_mpi()) all->expect_same_call(subject + " on grid number " + std::to_string(number));
    return all;
  }

  /// An exchange for such arrays that is not pending. All ranks need a new kind of message at
  /// the same time, so that is when they compare `describe()`, and share any error.
  template <class Describe>
  ghost_exchange& exchange_for(const char* call, const shape<N>& depth,
                               const std::vector<ghosted_array<N>>& arrays, bool is_for_gpu,
                               const Describe& describe) {
    const std::scoped_lock hold(lock_);
    bool is_known = false;
    for (const known_exchange& known : exchanges_) {
      if (known.depth != depth || known.is_for_gpu != is_for_gpu) continue;
      if (known.arrays == arrays && !known.exchange->is_pending()) return *known.exchange;
      is_known = is_known ||
                 std::ranges::equal(known.arrays, arrays, &ghosted_array<N>::has_same_messages);
    }
    const auto all = is_known ? begin(call) : begin_checked(call, describe());
    std::unique_ptr<ghost_exchange> made;
    const auto make = [&] {
      made = std::make_unique<ghost_exchange>(*all, ghost_plan<N>(partition, rank, depth, arrays),
                                              is_for_gpu);
    };
    is_known ? make() : all->all_or_none(make);
    exchanges_.push_back({depth, arrays, is_for_gpu, std::move(made)});
    return *exchanges_.back().exchange;
  }

  const decomposition<N> partition;  // its halo is the ghosts
  const int rank;
  const coords<N> position;
  index_t number = 0;  // among the grids of its rank_group
  std::atomic<index_t> fields_made = 0;

 private:
  struct known_exchange {
    shape<N> depth;
    std::vector<ghosted_array<N>> arrays;
    bool is_for_gpu;
    std::unique_ptr<ghost_exchange> exchange;
  };

  std::mutex lock_;
  std::vector<known_exchange> exchanges_;
};

}  // namespace detail
}  // namespace strata::inline STRATA_ABI

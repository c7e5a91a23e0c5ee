// The state of a rank's subdomain, and the two halves of a halo exchange: packing and sending, then
// waiting and unpacking.
#pragma once

#include <functional>
#include <memory>

#include "../reduce/named.hpp"
#include "halo.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

struct exchange_starter;

/// All that a rank holds of an mpi::array. A pending exchange shares it, so that the array may be
/// moved or destroyed meanwhile.
template <class T, int N, class Space>
struct subdomain_state : non_copyable {
  static constexpr bool is_for_gpu = default_executor<Space>::on_gpu;

  subdomain_state(const decomposition<N>& whole, int rank)
      : partition(whole),
        bounds(partition.subdomain_of(rank)),
        cells(with_halo(bounds.shape)),
        plan(partition, rank, cells.strides(), sizeof(T), is_for_gpu && gpu_in_use()),
        grid(new grid_in_use{{partition.extents.begin(), partition.extents.end()},
                             {partition.grid.begin(), partition.grid.end()}}) {}
  ~subdomain_state() {
    if (comm != MPI_COMM_NULL && !stamp.is_inherited() && mpi_is_running()) MPI_Comm_free(&comm);
  }

  shape<N> with_halo(shape<N> extents) const {
    for (int k = 0; k != N; ++k) extents[k] += 2 * partition.halo[k];
    return extents;
  }

  /// Waits for the messages of an exchange, if any are under way, and fills the halo.
  void complete_exchange() {
    if (!unpack) return;
    const collective all("mpi::array::exchange", comm);
    const auto last_step = std::exchange(unpack, nullptr);
    plan.await(all);
    last_step(all.call, *this);
  }

  const decomposition<N> partition;
  const index_box<N> bounds;
  array<T, N, Space> cells;
  halo_plan<N> plan;
  MPI_Comm comm = MPI_COMM_NULL;
  const std::shared_ptr<const grid_in_use> grid;
  index_t number = 0;  // among the arrays of its rank_group, from 1
  process_stamp stamp;
  bool is_exchanging = false;  // until `wait`
  /// Set while messages are under way.
  std::function<void(const char* call, subdomain_state&)> unpack;
};

inline namespace STRATA_BUILD {

/// Packs the subdomain's edges, or unpacks its halo, after the executor's earlier work. It waits if
/// MPI or the host needs the result. An exception from a host callback is left for a later wait, so
/// that it cannot abort an exchange on one rank alone.
template <class Executor, class T, int N, class Space>
void move_halo(const char* call, const Executor& on, subdomain_state<T, N, Space>& state,
               bool packs) {
  using B = bits_t<T>;
  B* const cells = reinterpret_cast<B*>(state.cells.data());
  halo_plan<N>& plan = state.plan;
  const auto move_on = [&](const auto& where) {
    if (!packs)
      return run_moves(where, plan.unpacks, cells, reinterpret_cast<B*>(plan.received.packed));
    run_moves(where, plan.packs, reinterpret_cast<B*>(plan.sent.packed), cells);
    run_moves(where, plan.wraps, cells, cells);
  };
  if constexpr (!Executor::on_gpu) {
    if (!subdomain_state<T, N, Space>::is_for_gpu || !gpu_in_use())
      return move_on(in_any_order(on));
  }
  gpu_executor stream;
  if constexpr (Executor::on_gpu) stream = on;
#ifdef STRATA_CUDA
  if constexpr (subdomain_state<T, N, Space>::is_for_gpu) {
    if (gpu_in_use()) {
      const call_scope scope(call, stream);
      if (!packs) plan.received.upload(call);
      move_on(stream);
      if (packs) plan.sent.download(call);
      if (plan.packs.size() == 0) return;
      if (packs || !std::is_same_v<Space, device>) return wait_until_idle(call, state_of(stream));
      return plan.received.note_readers(call, state_of(stream));
    }
  }
#endif
  wait_until_idle(call, state_of(stream));
  move_on(cpu);
}

}  // namespace STRATA_BUILD
}  // namespace detail

namespace mpi {

/// An exchange that is under way. Destroying it waits; an error is then printed, and makes the
/// program's exit status 1.
class pending_exchange {
 public:
  pending_exchange(pending_exchange&& other) noexcept { advance_.swap(other.advance_); }
  pending_exchange& operator=(pending_exchange other) noexcept {
    advance_.swap(other.advance_);
    return *this;
  }
  ~pending_exchange() {
    try {
      wait();
    } catch (const std::exception& e) {
      std::fprintf(stderr, "strata: an exchange that nobody waited for failed: %s\n", e.what());
      detail::fail_at_exit();
    }
  }

  /// Whether all messages have arrived, so that `wait` would not wait for any. Calling this also
  /// lets MPI make progress.
  bool ready() const { return !advance_ || advance_(false); }

  /// Fills the halo. Further calls do nothing.
  void wait() {
    if (advance_) advance_(true);
    advance_ = nullptr;
  }

 private:
  friend struct detail::exchange_starter;
  explicit pending_exchange(std::function<bool(bool waits)> advance)
      : advance_(std::move(advance)) {}

  // With true, it completes the exchange. With false, it only tests whether the messages are there.
  std::function<bool(bool)> advance_;
};

}  // namespace mpi

namespace detail {

/// Runs the first half of an exchange. It is a struct so that `pending_exchange` can be its friend.
struct exchange_starter {
  template <class Executor, class T, int N, class Space, class = this_build>
  static mpi::pending_exchange start(const Executor& on,
                                     const std::shared_ptr<subdomain_state<T, N, Space>>& state) {
    const collective all("mpi::array::exchange", state->comm);
    if (state->is_exchanging) fail<error>(all.call, ": the last exchange has not been waited for");
    if constexpr (check_spaces<Executor, Space>()) move_halo(all.call, on, *state, true);
    state->plan.post(all);
    state->is_exchanging = true;
    ref_ptr<stream_state> stream;
    if constexpr (Executor::on_gpu) stream = ref_ptr<stream_state>(state_of(on));
    state->unpack = [stream, where = plain_executor<Executor>(on)](
                        const char* call, subdomain_state<T, N, Space>& owner) {
      if (!stream || !stream->is_closed) return move_halo(call, where, owner, false);
      // The st::stream is gone, so use `gpu`. A CUDA stream that it wrapped may be gone too, or
      // may live on without waiting for `gpu`. So the halo must be ready before this returns.
      move_halo(call, plain_executor<Executor>(), owner, false);
      wait_until_idle(call, nullptr);
    };
    return mpi::pending_exchange([state, is_done = false](bool waits) mutable {
      if (is_done || state->stamp.is_inherited()) return true;
      if (!waits)
        return !state->unpack || state->plan.has_arrived({"mpi::array::exchange", state->comm});
      const collective again("mpi::array::exchange", state->comm);  // throws if it must not wait
      is_done = true;
      state->is_exchanging = false;
      state->complete_exchange();
      return true;
    });
  }
};

}  // namespace detail
}  // namespace strata::inline STRATA_ABI

// A rank's block, and the two halves of an exchange of its halo.
#pragma once

#include <functional>
#include <memory>

#include "../reduce/named.hpp"
#include "halo.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

struct exchanges;

/// An exchange shares it, so that its array may be moved or dropped meanwhile.
template <class T, int N, class Space>
struct rank_block : non_copyable {
  static constexpr bool is_for_gpu = default_executor<Space>::on_gpu;

  rank_block(const decomposition<N>& whole, int rank)
      : cuts(whole),
        own(cuts.block_of(rank)),
        cells(with_halo(own.shape)),
        plan(cuts, rank, cells.strides(), sizeof(T), is_for_gpu && gpu_in_use()),
        grid(new grid_in_use{{cuts.extents.begin(), cuts.extents.end()},
                             {cuts.grid.begin(), cuts.grid.end()}}) {}
  ~rank_block() {
    if (comm != MPI_COMM_NULL && !stamp.is_inherited() && mpi_is_running()) MPI_Comm_free(&comm);
  }

  shape<N> with_halo(shape<N> extents) const {
    for (int k = 0; k != N; ++k) extents[k] += 2 * cuts.halo[k];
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

  const decomposition<N> cuts;
  const mpi::part<N> own;
  array<T, N, Space> cells;
  halo_plan<N> plan;
  MPI_Comm comm = MPI_COMM_NULL;
  const std::shared_ptr<const grid_in_use> grid;
  index_t number = 0;  // among the arrays of its rank_group, from 1
  process_stamp stamp;
  bool is_exchanging = false;                                 // until `wait`
  std::function<void(const char* call, rank_block&)> unpack;  // set while messages are under way
};

inline namespace STRATA_BUILD {

/// Packs the block's edges or unpacks its halo, after the executor's earlier work, and waits if MPI
/// or the host needs the result. What a host callback threw is left for a later wait, so that it
/// cannot end an exchange on one rank.
template <class Executor, class T, int N, class Space>
void move_halo(const char* call, const Executor& on, rank_block<T, N, Space>& b, bool packs) {
  using B = bits_t<T>;
  B* const cells = reinterpret_cast<B*>(b.cells.data());
  const auto move_on = [&](const auto& side) {
    if (!packs)
      return make_moves(side, b.plan.unpacks, cells, reinterpret_cast<B*>(b.plan.received.packed));
    make_moves(side, b.plan.packs, reinterpret_cast<B*>(b.plan.sent.packed), cells);
    make_moves(side, b.plan.wraps, cells, cells);
  };
  if constexpr (!Executor::on_gpu) {
    if (!rank_block<T, N, Space>::is_for_gpu || !gpu_in_use()) return move_on(in_any_order(on));
  }
  gpu_executor queue;
  if constexpr (Executor::on_gpu) queue = on;
#ifdef STRATA_CUDA
  if constexpr (rank_block<T, N, Space>::is_for_gpu) {
    if (gpu_in_use()) {
      const call_scope scope(call, queue);
      if (!packs) b.plan.received.upload(call);
      move_on(queue);
      if (packs) b.plan.sent.download(call);
      if (b.plan.packs.size() == 0) return;
      if (packs || !std::is_same_v<Space, device>) return drain(call, state_of(queue));
      return b.plan.received.note_readers(call, state_of(queue));
    }
  }
#endif
  drain(call, state_of(queue));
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

  /// Whether `wait` would find all messages there. It lets MPI make progress.
  bool ready() const { return !advance_ || advance_(false); }

  /// Fills the halo. Further calls do nothing.
  void wait() {
    if (advance_) advance_(true);
    advance_ = nullptr;
  }

 private:
  friend struct detail::exchanges;
  explicit pending_exchange(std::function<bool(bool waits)> advance)
      : advance_(std::move(advance)) {}

  std::function<bool(bool)> advance_;
};

}  // namespace mpi

namespace detail {

struct exchanges {
  template <class Executor, class T, int N, class Space, class = this_build>
  static mpi::pending_exchange start(const Executor& on,
                                     const std::shared_ptr<rank_block<T, N, Space>>& b) {
    const collective all("mpi::array::exchange", b->comm);
    if (b->is_exchanging) fail<error>(all.call, ": the last exchange has not been waited for");
    if constexpr (check_spaces<Executor, Space>()) move_halo(all.call, on, *b, true);
    b->plan.post(all);
    b->is_exchanging = true;
    ref_ptr<stream_state> stream;
    if constexpr (Executor::on_gpu) stream = ref_ptr<stream_state>(state_of(on));
    b->unpack = [stream, side = plain_executor<Executor>(on)](const char* call,
                                                              rank_block<T, N, Space>& block) {
      if (!stream || !stream->is_closed) return move_halo(call, side, block, false);
      // A CUDA stream that was wrapped may be gone too. Or it may live on without following `gpu`,
      // so the halo must be ready before this returns.
      move_halo(call, plain_executor<Executor>(), block, false);
      drain(call, nullptr);
    };
    return mpi::pending_exchange([b, is_over = false](bool waits) mutable {
      if (is_over || b->stamp.is_inherited()) return true;
      if (!waits) return !b->unpack || b->plan.has_arrived({"mpi::array::exchange", b->comm});
      const collective again("mpi::array::exchange", b->comm);  // may refuse to wait here
      is_over = true;
      b->is_exchanging = false;
      b->complete_exchange();
      return true;
    });
  }
};

}  // namespace detail
}  // namespace strata::inline STRATA_ABI

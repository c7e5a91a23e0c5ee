// The two halves of an exchange of ghost cells: packing and sending, then waiting and unpacking.
// Fields and mpi::array both use it.
#pragma once

#include "../runtime/stream/sync.hpp"
#include "face_buffer.hpp"
#include "ghost_plan.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {
class ghost_exchange;
}

/// An exchange that is under way. Destroying it waits; an error is then printed, and makes the
/// program's exit status 1.
class pending_exchange {
 public:
  pending_exchange() = default;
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

  /// Fills the ghost cells. Further calls do nothing.
  void wait() {
    if (advance_) advance_(true);
    advance_ = nullptr;
  }

 private:
  friend class detail::ghost_exchange;
  explicit pending_exchange(std::function<bool(bool waits)> advance)
      : advance_(std::move(advance)) {}

  // With true, it completes the exchange. With false, it only tests whether the messages are there.
  std::function<bool(bool)> advance_;
};

namespace detail {

/// A plan with its buffers. It runs one exchange at a time, of any arrays that suit the plan.
class ghost_exchange : non_copyable {
 public:
  /// With `is_for_gpu`, a GPU packs and unpacks, if there is one. This does not communicate.
  template <int N>
  ghost_exchange(const collective& all, ghost_plan<N> plan, bool is_for_gpu)
      : by_kernel_(is_for_gpu && gpu_in_use()),
        packs_(new move_list(all.call, std::move(plan.packs), by_kernel_)),
        unpacks_(new move_list(all.call, std::move(plan.unpacks), by_kernel_)),
        sends_(std::move(plan.sends)),
        receives_(std::move(plan.receives)) {
    sent_.allocate(all, plan.sent_bytes, by_kernel_);
    received_.allocate(all, plan.received_bytes, by_kernel_);
  }

  /// Whether an exchange has been started, and not yet waited for.
  bool is_pending() const { return is_pending_; }

  /// The whole of an exchange that has no messages. Any threads may call this at once.
  template <class... Spaces, class Executor, class = this_build>
  void fill_locally(const char* call, const Executor& on, const move_addresses& arrays) {
    move<Spaces...>(call, on, arrays, true);
  }

  /// An exchange that has nothing left to do but to call `when_done` at its wait.
  static pending_exchange finished(std::function<void()> when_done) {
    return pending_exchange([when_done = std::move(when_done)](bool waits) {
      if (waits) when_done();
      return true;
    });
  }

  /// Sends the arrays' edges as they are after the executor's earlier work. The result keeps
  /// `when_done` until the wait and calls it then, so that can own the arrays and this object.
  template <class... Spaces, class Executor, class = this_build>
  pending_exchange start(const collective& all, const Executor& on, const move_addresses& arrays,
                         std::function<void()> when_done,
                         std::optional<std::size_t> signature = {}) {
    call_ = all.call;
    arrays_ = arrays;
    arrays_.of[move_addresses::sent] = sent_.packed;
    arrays_.of[move_addresses::received] = received_.packed;
    move<Spaces...>(call_, on, arrays_, true);
    received_.await_readers(call_);
    messages_ = all.post(received_.for_mpi, receives_, sent_.for_mpi, sends_, signature);
    is_pending_ = true;
    ref_ptr<stream_state> stream;
    if constexpr (Executor::on_gpu) stream = ref_ptr<stream_state>(state_of(on));
    unpack_ = [this, stream, where = plain_executor<Executor>(on)](bool waits) {
      if (!stream || !stream->is_closed) {
        move<Spaces...>(call_, where, arrays_, false);
        if (waits && Executor::on_gpu) wait_until_idle(call_, stream.get());
        return;
      }
      // The st::stream is gone, so use `gpu`. A CUDA stream that it wrapped may be gone too, or
      // may live on without waiting for `gpu`. So the ghosts must be ready before this returns.
      move<Spaces...>(call_, plain_executor<Executor>(), arrays_, false);
      wait_until_idle(call_, nullptr);
    };
    return pending_exchange(
        [this, when_done = std::move(when_done), is_done = false](bool waits) mutable {
          if (is_done || stamp_.is_inherited()) return true;
          if (!waits) return !messages_ || messages_->have_arrived();
          if (messages_) messages_->check_may_wait();
          is_done = true;
          is_pending_ = false;
          when_done();
          complete();
          return true;
        });
  }

  /// Waits for the messages, if any are under way, and fills the ghosts that they bring. With
  /// `for_any_stream`, that is done on return, and not only queued.
  void complete(bool for_any_stream = false) {
    if (messages_) messages_->check_may_wait();
    const auto unpack = std::exchange(unpack_, nullptr);
    if (const auto messages = std::exchange(messages_, nullptr)) messages->wait();
    if (unpack && !receives_.empty()) unpack(for_any_stream);
  }

 private:
  /// Packs or unpacks after the executor's earlier work. It waits if MPI or the host needs the
  /// result. An exception from a host callback is left for a later wait, so that it cannot abort an
  /// exchange on one rank alone.
  template <class... Spaces, class Executor, class = this_build>
  void move(const char* call, const Executor& on, const move_addresses& arrays, bool packs) {
    const auto& moves = packs ? packs_ : unpacks_;
    const bool has_messages = !sends_.empty() || !receives_.empty();
    constexpr bool is_for_gpu = default_executor<Spaces...>::on_gpu;
    if constexpr (!check_spaces<Executor, Spaces...>()) {
    } else if constexpr (!is_for_gpu) {
      if constexpr (Executor::on_gpu) {
        refuse_if_restricted(call, "wait");
        wait_until_idle(call, state_of(on));
        run_moves(call, cpu, moves, arrays, false);
      } else {
        run_moves(call, in_any_order(on), moves, arrays, false);
      }
    } else {
      gpu_executor stream;
      if constexpr (Executor::on_gpu) stream = on;
      const call_scope scope(call, stream);
      const bool is_seen = host_could_see<Spaces...>();
      if (!packs) received_.upload(call);
      run_moves(call, stream, moves, arrays, is_seen && !has_messages);
      if (!has_messages) return;
      if (packs) sent_.download(call);
      if (packs || is_seen) return wait_until_idle(call, state_of(stream));
      received_.note_readers(call, state_of(stream));
    }
  }

  bool by_kernel_;
  std::shared_ptr<const move_list> packs_, unpacks_;
  std::vector<packet> sends_, receives_;
  face_buffer sent_, received_;
  process_stamp stamp_;

  // The exchange that is under way.
  bool is_pending_ = false;
  const char* call_ = "";
  move_addresses arrays_{};
  std::unique_ptr<messages_under_way> messages_;
  std::function<void(bool waits)> unpack_;
};

}  // namespace detail
}  // namespace strata::inline STRATA_ABI

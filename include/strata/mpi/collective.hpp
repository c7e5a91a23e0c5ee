// What all calls into MPI share: checks, and errors that reach every rank.
#pragma once

// MPI's own C++ bindings would need a library of their own.
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX 1
#endif
#include <mpi.h>

#include <exception>
#include <string>
#include <vector>

#include "../runtime/devices.hpp"
#include "../runtime/processes.hpp"
#include "../runtime/waiting.hpp"

namespace strata::inline STRATA_ABI::detail {

inline void check_mpi(const char* call, int status) {
  if (status == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  MPI_Error_string(status, text, &length);
  fail<error>(call, ": ", text);
}

inline bool mpi_is_running() {
  int started = 0;
  int ended = 0;
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

/// One call that all ranks of a communicator make.
class collective {
 public:
  collective(const char* name, MPI_Comm among) : call(name), comm(among) {
    refuse_if_restricted(call, "wait for other ranks");
    if (!mpi_is_running()) fail<error>(call, ": this must come between MPI_Init and MPI_Finalize");
    if (comm == MPI_COMM_NULL) fail<error>(call, ": the communicator is MPI_COMM_NULL");
    check(MPI_Comm_rank(comm, &rank));
    check(MPI_Comm_size(comm, &size));
  }

  void check(int status) const { check_mpi(call, status); }

  std::string text_from(int root, std::string text) const {
    int length = static_cast<int>(text.size());
    check(MPI_Bcast(&length, 1, MPI_INT, root, comm));
    text.resize(length);
    check(MPI_Bcast(text.data(), length, MPI_CHAR, root, comm));
    return text;
  }

  /// Runs `work`, which must not use MPI. If it throws on any rank, this throws on all.
  template <class Work>
  void all_or_none(const Work& work) const {
    std::exception_ptr problem;
    try {
      work();
    } catch (...) {
      problem = std::current_exception();
    }
    share(problem);
  }

  /// Throws on all ranks what the lowest one with a problem has, as the nearest of Strata's errors.
  void share(const std::exception_ptr& problem) const {
    int first = problem ? rank : size;
    check(MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm));
    if (first != size)
      raise<shape_error, index_error, overlap_error, memory_error, device_error, io_error, error>(
          first, problem);
  }

  /// Throws Error on all ranks unless all describe their arguments alike.
  template <class Error>
  void expect_same(const std::string& own) const {
    const std::string first = text_from(0, own);
    all_or_none([&] {
      if (own != first) throw Error("the ranks disagree: it has " + own + ", but rank 0 " + first);
    });
  }

  const char* call;
  MPI_Comm comm;
  int rank = 0, size = 0;

 private:
  template <class... Errors>
  void raise(int first, const std::exception_ptr& problem) const {
    int kind = sizeof...(Errors) - 1;
    std::string cause = "an unknown exception";
    try {
      if (rank == first) std::rethrow_exception(problem);
    } catch (const std::exception& e) {
      const bool fits[] = {dynamic_cast<const Errors*>(&e) != nullptr...};
      for (int k = kind; k-- != 0;) kind = fits[k] ? k : kind;
      cause = e.what();
    } catch (...) {  // NOLINT(bugprone-empty-catch): it keeps the words above
    }
    check(MPI_Bcast(&kind, 1, MPI_INT, first, comm));
    const std::string own = call + std::string(": ");
    cause = text_from(first, cause.substr(cause.starts_with(own) ? own.size() : 0));
    const std::string text = own + "on rank " + std::to_string(first) + ": " + cause;
    ((kind-- == 0 ? throw Errors(text) : void()), ...);
  }
};

}  // namespace strata::inline STRATA_ABI::detail

namespace strata::inline STRATA_ABI::mpi {

/// Deals each node's GPUs out to its ranks in turn, makes this rank's the current device and
/// returns its id; 0 without a GPU. Collective.
inline int choose_device(MPI_Comm comm) {
  const detail::collective all("mpi::choose_device", comm);
  MPI_Comm node = MPI_COMM_NULL;
  int place = 0;
  all.check(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, all.rank, MPI_INFO_NULL, &node));
  all.check(MPI_Comm_rank(node, &place));
  all.check(MPI_Comm_free(&node));
  detail::prefer_gpu(place);
  all.all_or_none([&] { set_device(place % detail::greater(detail::gpu_count(all.call), 1)); });
  return get_device();
}

}  // namespace strata::inline STRATA_ABI::mpi

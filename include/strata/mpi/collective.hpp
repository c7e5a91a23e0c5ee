// collective: checks that all ranks are making the same call, and makes an error on one rank throw
// on all of them. Also mpi::choose_device.
#pragma once

#include <exception>
#include <string>
#include <vector>

#include "../io/dtype.hpp"
#include "../runtime/device/multi_process.hpp"
#include "../runtime/devices.hpp"
#include "../runtime/stream/sync.hpp"
#include "rank_group.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The name of a type, for ranks to compare. Numbers have NumPy's names.
template <class T>
std::string type_name() {
  if (dtype_of<T>().kind != 0) return dtype_of<T>().name();
  const std::string whole = __PRETTY_FUNCTION__;
  const std::size_t start = whole.find("= ") + 2;
  return whole.substr(start, lesser(whole.find(';', start), whole.size() - 1) - start) + " (" +
         std::to_string(sizeof(T)) + " bytes)";
}

/// One call that all ranks of a communicator make.
class collective {
 public:
  collective(const char* name, MPI_Comm among) : call(name), comm(among) {
    refuse_if_restricted(call, "wait for other ranks");
    if (!mpi_is_running()) fail<error>(call, ": this must come between MPI_Init and MPI_Finalize");
    if (comm == MPI_COMM_NULL) fail<error>(call, ": the communicator is MPI_COMM_NULL");
    if (is_child_of_a_rank()) fail<error>(call, ": the child of a fork is no rank");
    check(MPI_Comm_rank(comm, &rank));
    check(MPI_Comm_size(comm, &size));
  }

  void check(int status) const { check_mpi(call, status); }

  /// Throws error on all ranks unless all are in this call, with the same `subject`. Every call but
  /// an exchange starts with this check. It uses the group's communicator, so that ranks that are
  /// in calls on different arrays also find out.
  rank_group& expect_same_call(const std::string& subject = "") const {
    rank_group* group = rank_group::find(call, comm);
    if (group == nullptr) {
      const auto made = std::make_shared<rank_group>(call, comm);
      made->attach_to(call, comm);
      group = made.get();
      if (comm == MPI_COMM_WORLD) compare_calls_at_finalize();
    }
    collective(call, group->comm).expect_same<error>("called " + (call + subject));
    return *group;  // the communicator keeps it alive
  }

  std::string broadcast_text(int root, std::string text) const {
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
    throw_if_any_failed(problem);
  }

  /// If any rank has a problem, all ranks throw that of the lowest such rank. It keeps its type if
  /// that is one of Strata's errors, and else becomes `error`.
  void throw_if_any_failed(const std::exception_ptr& problem) const {
    int first = problem ? rank : size;
    check(MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm));
    if (first != size)
      throw_from<shape_error, index_error, overlap_error, memory_error, device_error, io_error,
                 error>(first, problem);
  }

  /// Throws Error on all ranks unless all give the same description of their arguments.
  template <class Error>
  void expect_same(const std::string& own) const {
    if (!all_agree(own)) report_difference<Error>(own);
  }

  const char* call;
  MPI_Comm comm;
  int rank = 0, size = 0;

 private:
  static bool is_child_of_a_rank() {
    static const process_stamp first_call;
    return first_call.is_inherited();
  }

  /// Makes MPI_Finalize join `expect_same_call`, so that a call throws instead of hanging
  /// if the other ranks have skipped it. The hook is an attribute of MPI_COMM_SELF, which
  /// MPI_Finalize deletes first, while all of MPI still works.
  void compare_calls_at_finalize() const {
    const auto compare = [](MPI_Comm, int, void*, void*) {
      try {
        const char* const name = "MPI_Finalize";
        const collective all(name, rank_group::find(name, MPI_COMM_WORLD)->comm);
        for (const std::string own = "called MPI_Finalize"; !all.all_agree(own);) {
          try {
            all.report_difference<error>(own);
          } catch (const error&) {  // NOLINT(bugprone-empty-catch): the other call throws it too
          }
        }
        return MPI_SUCCESS;
      } catch (const std::exception&) {
        return MPI_ERR_OTHER;
      }
    };
    int key = MPI_KEYVAL_INVALID;
    check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, compare, &key, nullptr));
    check(MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr));
  }

  bool all_agree(const std::string& own) const {
    const auto hash = static_cast<std::int64_t>(std::hash<std::string>()(own));
    std::int64_t greatest[] = {hash, ~hash};  // the second gives the least hash
    check(MPI_Allreduce(MPI_IN_PLACE, greatest, 2, MPI_INT64_T, MPI_MAX, comm));
    return greatest[0] == ~greatest[1];
  }

  template <class Error>
  void report_difference(const std::string& own) const {
    const std::string first = broadcast_text(0, own);
    all_or_none([&] {
      if (own != first) throw Error("the ranks disagree: it has " + own + ", but rank 0 " + first);
    });
  }

  template <class... Errors>
  void throw_from(int first, const std::exception_ptr& problem) const {
    int kind = sizeof...(Errors) - 1;
    std::string cause = "an unknown exception";
    try {
      if (rank == first) std::rethrow_exception(problem);
    } catch (const std::exception& e) {
      const bool fits[] = {dynamic_cast<const Errors*>(&e) != nullptr...};
      for (int k = kind; k-- != 0;) kind = fits[k] ? k : kind;
      cause = e.what();
    } catch (...) {  // NOLINT(bugprone-empty-catch): `cause` keeps its default
    }
    check(MPI_Bcast(&kind, 1, MPI_INT, first, comm));
    const std::string own = call + std::string(": ");
    cause = broadcast_text(first, cause.substr(cause.starts_with(own) ? own.size() : 0));
    const std::string text = own + "on rank " + std::to_string(first) + ": " + cause;
    ((kind-- == 0 ? throw Errors(text) : void()), ...);
  }
};

}  // namespace strata::inline STRATA_ABI::detail

namespace strata::inline STRATA_ABI::mpi {

/// Assigns each node's GPUs to its ranks in turn, makes this rank's GPU the current device, and
/// returns its id, or 0 without a GPU. Collective.
inline int choose_device(MPI_Comm comm) {
  const detail::collective all("mpi::choose_device", comm);
  all.expect_same_call();
  MPI_Comm node = MPI_COMM_NULL;
  int rank_in_node = 0;
  all.check(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, all.rank, MPI_INFO_NULL, &node));
  all.check(MPI_Comm_rank(node, &rank_in_node));
  all.check(MPI_Comm_free(&node));
  detail::prefer_gpu(rank_in_node);
  all.all_or_none(
      [&] { set_device(rank_in_node % detail::greater(detail::gpu_count(all.call), 1)); });
  return get_device();
}

}  // namespace strata::inline STRATA_ABI::mpi

// mpi_collective: a collective call over MPI. It checks that all ranks are making the same call,
// makes an error on one rank throw on all of them, and moves their messages. Also
// mpi::choose_device.
#pragma once

#include "../ranks/collective.hpp"
#include "../runtime/device/multi_process.hpp"
#include "../runtime/devices.hpp"
#include "../runtime/stream/sync.hpp"
#include "messages.hpp"

namespace strata::inline STRATA_ABI::detail {

class mpi_collective : public collective {
 public:
  mpi_collective(const char* name, MPI_Comm among) : collective(name), comm(among) {
    check_may_communicate(call);
    if (comm == MPI_COMM_NULL) fail<error>(call, ": the communicator is MPI_COMM_NULL");
    check(MPI_Comm_rank(comm, &rank));
    check(MPI_Comm_size(comm, &size));
  }

  void check(int status) const { check_mpi(call, status); }

  /// The check uses the group's communicator, so that ranks that are in calls on different arrays
  /// also find out.
  void expect_same_call(const std::string& subject) const override {
    mpi_collective(call, group().comm).expect_same<error>("called " + (call + subject));
  }

  /// Collective if the communicator has no group yet.
  rank_group& group() const {
    rank_group* group = rank_group::find(call, comm);
    if (group == nullptr) {
      const auto made = std::make_shared<rank_group>(call, comm);
      made->attach_to(call, comm);
      group = made.get();
      if (comm == MPI_COMM_WORLD) compare_calls_at_finalize();
    }
    return *group;  // the communicator keeps it alive
  }

  std::string broadcast_text(int root, std::string text) const override {
    int length = static_cast<int>(text.size());
    check(MPI_Bcast(&length, 1, MPI_INT, root, comm));
    text.resize(length);
    check(MPI_Bcast(text.data(), length, MPI_CHAR, root, comm));
    return text;
  }

  /// The problem keeps its type if that is one of Strata's errors, and else becomes `error`.
  void throw_if_any_failed(const std::exception_ptr& problem) const override {
    int first = problem ? rank : size;
    check(MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm));
    if (first != size)
      throw_from<shape_error, index_error, overlap_error, memory_error, device_error, io_error,
                 error>(first, problem);
  }

  /// The data goes up a binomial tree to rank 0, which broadcasts it. MPI_Allreduce would not
  /// promise the same bits on all ranks, nor a time that grows with the logarithm of their number.
  void combine(char* data, int bytes, const merger& merge,
               const std::exception_ptr& given) const override {
    MPI_Comm among = group().comm;
    std::exception_ptr problem = given;
    std::vector<char> own(data, data + bytes);
    char& has_failed = own.emplace_back(problem ? 1 : 0);
    std::vector<char> other(own.size());
    for (index_t distance = 1; distance < size; distance *= 2) {
      if ((rank & distance) != 0) {
        check(
            MPI_Send(own.data(), bytes + 1, MPI_BYTE, static_cast<int>(rank - distance), 0, among));
        break;
      }
      if (rank + distance >= size) continue;
      check(MPI_Recv(other.data(), bytes + 1, MPI_BYTE, static_cast<int>(rank + distance), 0, among,
                     MPI_STATUS_IGNORE));
      if (has_failed == 0 && other.back() == 0)
        problem = exception_of([&] { merge(own.data(), other.data()); });
      if (problem || other.back() != 0) has_failed = 1;
    }
    check(MPI_Bcast(own.data(), bytes + 1, MPI_BYTE, 0, among));
    if (has_failed != 0) throw_if_any_failed(problem);
    std::copy_n(own.begin(), bytes, data);
  }

  void transfer(const std::vector<strided_packet>& receives,
                const std::vector<strided_packet>& sends) const override {
    mpi_messages messages(call, comm);
    for (const strided_packet& p : receives) messages.start(MPI_Irecv, p);
    for (const strided_packet& p : sends) messages.start(MPI_Isend, p);
    messages.wait();
  }

  std::unique_ptr<messages_under_way> post(char* received, const std::vector<packet>& receives,
                                           const char* sent, const std::vector<packet>& sends,
                                           std::optional<std::size_t> signature) const override {
    auto messages = std::make_unique<mpi_messages>(call, comm);
    messages->start(received, receives, sent, sends, signature);
    return messages;
  }

  bool takes_device_memory() const override { return mpi_takes_device_memory(); }

  MPI_Comm comm;

 private:
  /// Makes MPI_Finalize join `expect_same_call`, so that a call throws instead of hanging
  /// if the other ranks have skipped it. The hook is an attribute of MPI_COMM_SELF, which
  /// MPI_Finalize deletes first, while all of MPI still works.
  void compare_calls_at_finalize() const {
    const auto compare = [](MPI_Comm, int, void*, void*) {
      try {
        const char* const name = "MPI_Finalize";
        const mpi_collective all(name, rank_group::find(name, MPI_COMM_WORLD)->comm);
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

  bool all_agree(const std::string& own) const override {
    const auto hash = static_cast<std::int64_t>(std::hash<std::string>()(own));
    std::int64_t greatest[] = {hash, ~hash};  // the second gives the least hash
    check(MPI_Allreduce(MPI_IN_PLACE, greatest, 2, MPI_INT64_T, MPI_MAX, comm));
    return greatest[0] == ~greatest[1];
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
  const detail::mpi_collective all("mpi::choose_device", comm);
  all.expect_same_call("");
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

// collective: one call that all ranks make, and what they can do together in it.
//
// This class serves a program of one process, so nothing in this folder needs MPI.
// mpi/collective.hpp overrides its members.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "../io/dtype.hpp"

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

/// Some bytes of a buffer that go to another rank, or come from it.
struct packet {
  int rank;
  index_t first;
  int bytes;
};

/// The elements of a host view that go to another rank, or come from it, in C order.
struct strided_packet {
  int rank;
  char* data;
  int element_size;
  std::vector<index_t> extents, strides;  // the strides count elements
};

/// Messages that have been started. Their buffers are in use until `wait` has returned.
class messages_under_way : non_copyable {
 public:
  virtual ~messages_under_way() = default;
  /// Throws error if this thread cannot wait for them now.
  virtual void check_may_wait() const = 0;
  virtual bool have_arrived() = 0;
  virtual void wait() = 0;
};

class collective : non_copyable {
 public:
  explicit collective(const char* name) : call(name) {}
  virtual ~collective() = default;

  /// Throws error on all ranks unless all are in this call, with the same `subject`. Every call but
  /// an exchange starts with this check.
  virtual void expect_same_call(const std::string& /*subject*/) const {}

  /// Throws Error on all ranks unless all give the same description of their arguments.
  template <class Error>
  void expect_same(const std::string& own) const {
    if (!all_agree(own)) report_difference<Error>(own);
  }

  /// Runs `work`, which must not communicate. If it throws on any rank, this throws on all.
  template <class Work>
  void all_or_none(const Work& work) const {
    throw_if_any_failed(exception_of(work));
  }

  /// What `work` throws, or null.
  template <class Work>
  static std::exception_ptr exception_of(const Work& work) try {
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }

  /// If any rank has a problem, all ranks throw that of the lowest such rank.
  virtual void throw_if_any_failed(const std::exception_ptr& problem) const {
    if (problem) std::rethrow_exception(problem);
  }

  virtual std::string broadcast_text(int /*root*/, std::string text) const { return text; }

  /// Merges the bytes of a higher rank into those of a lower one. Neither need be aligned.
  using merger = std::function<void(char* own, const char* other)>;

  /// Merges the data of all ranks, in their order, and gives each the same bytes. If a rank has a
  /// problem, or `merge` throws, all ranks throw.
  virtual void combine(char* /*data*/, int /*bytes*/, const merger& /*merge*/,
                       const std::exception_ptr& problem) const {
    throw_if_any_failed(problem);
  }

  /// Sends and receives at most one packet for each other rank, and waits for them.
  virtual void transfer(const std::vector<strided_packet>& /*receives*/,
                        const std::vector<strided_packet>& /*sends*/) const {}

  /// Starts messages. Those between two ranks arrive in the order of their starts. The result is
  /// null if the program does not use MPI. Its wait throws error if a sender gave another
  /// `signature`. One can be given only where the user sends no messages.
  virtual std::unique_ptr<messages_under_way> post(char* /*received*/,
                                                   const std::vector<packet>& /*receives*/,
                                                   const char* /*sent*/,
                                                   const std::vector<packet>& /*sends*/,
                                                   std::optional<std::size_t> /*signature*/) const {
    return nullptr;
  }

  /// Whether `post` can take buffers in device memory.
  virtual bool takes_device_memory() const { return true; }

  const char* call;
  int rank = 0, size = 1;

 protected:
  virtual bool all_agree(const std::string& /*own*/) const { return true; }

  template <class Error>
  void report_difference(const std::string& own) const {
    const std::string first = broadcast_text(0, own);
    all_or_none([&] {
      if (own != first) throw Error("the ranks disagree: it has " + own + ", but rank 0 " + first);
    });
  }
};

}  // namespace strata::inline STRATA_ABI::detail

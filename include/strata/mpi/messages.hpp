// Starts messages between pairs of ranks, and waits for them.
#pragma once

#include "../ranks/collective.hpp"
#include "../runtime/call_scope.hpp"
#include "rank_group.hpp"

#if defined(STRATA_CUDA) && __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

namespace strata::inline STRATA_ABI::detail {

/// Whether MPI is CUDA-aware. STRATA_MPI_CUDA_AWARE decides if it is set. Otherwise this asks Open
/// MPI, and assumes that any other MPI is not.
inline bool mpi_takes_device_memory() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  if (const char* given = std::getenv("STRATA_MPI_CUDA_AWARE"); given != nullptr && *given != 0) {
    const std::string word = given;
    if (word != "0" && word != "1")
      fail<error>("STRATA_MPI_CUDA_AWARE is \"", given, "\", but must be 0, 1 or unset");
    return word == "1";
  }
#if defined(STRATA_CUDA) && defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT
  return MPIX_Query_cuda_support() != 0;
#else
  return false;
#endif
}

/// Throws error unless this thread can wait for other ranks now.
inline void check_may_communicate(const char* call) {
  refuse_if_restricted(call, "wait for other ranks");
  if (!mpi_is_running()) fail<error>(call, ": this must come between MPI_Init and MPI_Finalize");
  static const process_stamp first_call;
  if (first_call.is_inherited()) fail<error>(call, ": the child of a fork is no rank");
}

/// Strided messages have tag 1. Packed ones have tag 0, or one that is made from their signature.
class mpi_messages : public messages_under_way {
 public:
  mpi_messages(const char* call, MPI_Comm comm) : call_(call), comm_(comm) {}

  void start(char* received, const std::vector<packet>& receives, const char* sent,
             const std::vector<packet>& sends, std::optional<std::size_t> signature) {
    constexpr int tags = 32749;  // a prime; every MPI has the tags up to 32767
    tag_ = signature ? 2 + static_cast<int>(*signature % tags) : 0;
    for (const packet& p : receives)
      check(MPI_Irecv(received + p.first, p.bytes, MPI_BYTE, p.rank, signature ? MPI_ANY_TAG : 0,
                      comm_, &requests_.emplace_back()));
    checked_receives_ = signature ? count() : 0;
    for (const packet& p : sends)
      check(MPI_Isend(sent + p.first, p.bytes, MPI_BYTE, p.rank, tag_, comm_,
                      &requests_.emplace_back()));
  }

  /// `post` is MPI_Isend or MPI_Irecv. An MPI datatype describes the strides, so nothing is packed.
  template <class Start>
  void start(Start post, const strided_packet& p) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    check(MPI_Type_contiguous(p.element_size, MPI_BYTE, &type));
    for (std::size_t k = p.extents.size(); k-- != 0;) {
      MPI_Datatype inner = type;
      check(MPI_Type_create_hvector(static_cast<int>(p.extents[k]), 1,
                                    p.strides[k] * p.element_size, inner, &type));
      check(MPI_Type_free(&inner));
    }
    check(MPI_Type_commit(&type));
    check(post(p.data, 1, type, p.rank, 1, comm_, &requests_.emplace_back()));
    check(MPI_Type_free(&type));
  }

  void check_may_wait() const override { check_may_communicate(call_); }

  bool have_arrived() override {
    check_may_wait();
    statuses_.resize(requests_.size());
    if (is_done_ == 0) check(MPI_Testall(count(), requests_.data(), &is_done_, statuses_.data()));
    return is_done_ != 0;
  }

  void wait() override {
    statuses_.resize(requests_.size());
    if (is_done_ == 0) check(MPI_Waitall(count(), requests_.data(), statuses_.data()));
    for (int k = 0; k != checked_receives_; ++k) {
      if (statuses_[k].MPI_TAG == tag_) continue;
      fail<error>(call_, ": rank ", statuses_[k].MPI_SOURCE,
                  " is updating other fields, or in another order, or to another depth");
    }
  }

 private:
  void check(int status) const { check_mpi(call_, status); }
  int count() const { return static_cast<int>(requests_.size()); }

  const char* call_;
  MPI_Comm comm_;
  std::vector<MPI_Request> requests_;  // the receives come first
  std::vector<MPI_Status> statuses_;
  int tag_ = 0, checked_receives_ = 0, is_done_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail

// The memory of the messages of an exchange.
#pragma once

#include <utility>

#include "../runtime/device/multi_process.hpp"
#include "../runtime/memory/array_storage.hpp"
#include "../runtime/memory/temp_buffer.hpp"
#include "collective.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The packed faces that a rank sends or receives. If they are on the GPU and MPI is not
/// CUDA-aware, MPI is given a copy in a pinned buffer.
class face_buffer : non_copyable {
 public:
  ~face_buffer() {
    try {
      await_readers("exchange");
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failed GPU reads no more
    }
  }

  void allocate(const collective& all, index_t bytes, bool by_kernel) {
    if (bytes == 0) return;
    if (!by_kernel) {
      for_mpi = packed = (on_host_ = array_storage(memory_kind::host, bytes, false)).data();
      return;
    }
    for_mpi = packed = on_device_.allocate(all.call, bytes);
    if (all.takes_device_memory()) return;
    // Not an array_storage: while a pinned one exists, every loop over `st::box` waits.
    for_mpi = pinned_.claim(all.call, bytes);
    pinned_bytes_ = bytes;
  }

  // These start the copy to or from the pinned buffer, if there is one.
  void download(const char* call) const {
    if (pinned_bytes_ > 0) queue_copy(call, for_mpi, packed, pinned_bytes_);
  }
  void upload(const char* call) const {
    if (pinned_bytes_ > 0) queue_copy(call, packed, for_mpi, pinned_bytes_);
  }

  /// Notes that the stream's work so far reads the faces, so that MPI must not overwrite them yet.
  void note_readers(const char* call, stream_state* stream) {
    readers_.events.add(event_state::at_end_of(call, stream));
  }
  void await_readers(const char* call) { std::exchange(readers_, {}).wait(call); }

  char* packed = nullptr;
  char* for_mpi = nullptr;

 private:
  array_storage on_host_;
  exportable_buffer on_device_;
  pinned_buffer pinned_;
  index_t pinned_bytes_ = 0;
  event_list readers_;
};

}  // namespace strata::inline STRATA_ABI::detail

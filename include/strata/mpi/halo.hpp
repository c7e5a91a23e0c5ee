// halo_plan: the boxes, buffers and messages of a halo exchange, worked out once for each array.
// Each neighbour gets one message, and all messages are under way at once.
#pragma once

#include <map>
#include <utility>

#include "collective.hpp"
#include "moves.hpp"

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

/// The packed faces that a rank sends or receives. If they are on the GPU and MPI is not
/// CUDA-aware, MPI is given a copy in a pinned buffer.
class face_buffer : non_copyable {
 public:
  ~face_buffer() {
    try {
      await_readers("mpi::array");
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a failed GPU reads no more
    }
  }

  void allocate(index_t bytes, bool by_kernel) {
    if (!by_kernel || bytes == 0) {
      for_mpi = packed = (on_host_ = array_storage(memory_kind::host, bytes, false)).data();
      return;
    }
    for_mpi = packed = on_device_.allocate("mpi::array", bytes);
    if (mpi_takes_device_memory()) return;
    // Not an array_storage: while a pinned one exists, every loop over `st::box` waits.
    for_mpi = pinned_.claim("mpi::array", bytes);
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

template <int N>
class halo_plan : non_copyable {
 public:
  /// `strides` are those of the subdomain with its halo. With `by_kernel`, the GPU packs and
  /// unpacks.
  halo_plan(const decomposition<N>& d, int rank, const coords<N>& strides, int element_size,
            bool by_kernel)
      : element_size_(element_size) {
    const shape<N> subdomain = d.subdomain_of(rank).shape;
    std::map<int, std::vector<face>> outgoing;
    std::map<int, std::vector<face>> incoming;
    // For each direction, a rank sends to the rank ahead and receives from the rank behind. All
    // take the directions in one order, so both ends agree on the order of faces in a message.
    for (const coords<N>& step : steps_for(d.halo)) {
      face edge{subdomain, 0};
      face in_halo = edge;
      for (int k = 0; k != N; ++k) {
        const index_t width = d.halo[k];
        if (step[k] != 0) edge.extents[k] = in_halo.extents[k] = width;
        edge.start += strides[k] * (step[k] > 0 ? subdomain[k] : width);
        in_halo.start += strides[k] * (step[k] > 0   ? 0
                                       : step[k] < 0 ? width + subdomain[k]
                                                     : width);
      }
      if (cells_in(edge.extents) == 0) continue;
      const int ahead = d.neighbour(rank, step, 1);
      const int behind = d.neighbour(rank, step, -1);
      if (ahead == rank) wraps.add(edge.extents, in_halo.start, strides, edge.start, strides);
      if (ahead != rank && ahead >= 0) outgoing[ahead].push_back(edge);
      if (behind != rank && behind >= 0) incoming[behind].push_back(in_halo);
    }
    lay_out(outgoing, strides, packs, sends_);
    lay_out(incoming, strides, unpacks, receives_);
    for (box_move<N>& m : unpacks.boxes) {
      std::swap(m.to, m.from);
      std::swap(m.to_strides, m.from_strides);
    }
    for (box_moves<N>* m : {&packs, &unpacks, &wraps}) m->sort();
    requests_.reserve(sends_.size() + receives_.size());

    sent.allocate(packs.size() * element_size, by_kernel);
    received.allocate(unpacks.size() * element_size, by_kernel);
    if (!by_kernel) return;
    for (box_moves<N>* m : {&packs, &unpacks, &wraps}) {
      const index_t count = std::ssize(m->boxes);
      m->on_device = array<box_move<N>, 1, device>({count}, uninitialized);
      if (count == 0) continue;
      queue_copy("mpi::array", reinterpret_cast<char*>(m->on_device.data()),
                 reinterpret_cast<const char*>(m->boxes.data()), count * sizeof(box_move<N>));
    }
  }

  /// Starts all receives and sends.
  void post(const collective& all) {
    received.await_readers(all.call);
    requests_.clear();
    for (const packet& p : receives_) {
      all.check(MPI_Irecv(received.for_mpi + p.first, p.bytes, MPI_BYTE, p.rank, 0, all.comm,
                          &requests_.emplace_back()));
    }
    for (const packet& p : sends_) {
      all.check(MPI_Isend(sent.for_mpi + p.first, p.bytes, MPI_BYTE, p.rank, 0, all.comm,
                          &requests_.emplace_back()));
    }
  }

  bool has_arrived(const collective& all) {
    int done = 0;
    all.check(MPI_Testall(count(), requests_.data(), &done, MPI_STATUSES_IGNORE));
    return done != 0;
  }
  void await(const collective& all) {
    all.check(MPI_Waitall(count(), requests_.data(), MPI_STATUSES_IGNORE));
  }

  box_moves<N> packs, unpacks;
  box_moves<N> wraps;  // where a rank is its own neighbour
  face_buffer sent, received;

 private:
  struct face {
    shape<N> extents;
    index_t start;
  };
  struct packet {
    int rank;
    index_t first;
    int bytes;
  };

  /// The directions to all neighbours, diagonal ones too: -1, 0 or 1 on each axis that has a halo.
  static std::vector<coords<N>> steps_for(const shape<N>& halo) {
    std::vector<coords<N>> steps(1);
    for (int k = 0; k != N; ++k) {
      for (std::size_t i = 0, known = steps.size(); halo[k] > 0 && i != 2 * known; ++i) {
        steps.push_back(steps[i / 2]);
        steps.back()[k] = i % 2 == 0 ? -1 : 1;
      }
    }
    steps.erase(steps.begin());
    return steps;
  }

  /// Places the faces one after the other in a buffer, and lists the messages that carry them.
  void lay_out(const std::map<int, std::vector<face>>& by_rank, const coords<N>& strides,
               box_moves<N>& moves, std::vector<packet>& packets) const {
    constexpr index_t largest = 1 << 30;  // MPI counts in int
    for (const auto& [rank, faces] : by_rank) {
      index_t first = moves.size() * element_size_;
      for (const face& f : faces)
        moves.add(f.extents, moves.size(), c_order("", f.extents).strides, f.start, strides);
      for (const index_t end = moves.size() * element_size_; first < end; first += largest)
        packets.push_back({rank, first, static_cast<int>(lesser(end - first, largest))});
    }
  }

  int count() const { return static_cast<int>(requests_.size()); }

  int element_size_;
  std::vector<packet> sends_, receives_;
  std::vector<MPI_Request> requests_;
};

}  // namespace strata::inline STRATA_ABI::detail

// What libstrata does for the headers. Nothing here knows an element type.
#pragma once

#ifdef STRATA_NO_LIBRARY
#error \
    "This needs libstrata, which was not built: -Dlibrary=enabled adds it, or names what is missing."
#endif

#include <array>
#include <functional>

#include "../core/edge_rule.hpp"
#include "../core/index_box.hpp"
#include "../io/dtype.hpp"
#include "../runtime/memory/texture.hpp"
#include "../support/handle.hpp"
#include "options.hpp"

namespace strata::inline STRATA_ABI::detail {

using index_list = std::array<index_t, max_rank>;
/// A box whose rank is kept beside it. Its axes are in C order.
using dynamic_box = basic_box<index_list, index_list>;

enum class tier : unsigned char { device, pinned, host };

template <class Space>
constexpr tier tier_of() {
  static_assert(is_one_of<Space, device, pinned, host>,
                "A cache has no managed tier: use st::device, st::pinned or st::host.");
  return std::is_same_v<Space, device>   ? tier::device
         : std::is_same_v<Space, pinned> ? tier::pinned
                                         : tier::host;
}

// Caches.

/// What a test can make fail.
enum class activity { reading, writing, allocating };

handle make_cache(const cache_options& options);
cache_stats stats_of(const handle& cache);
void report_progress(const handle& cache, std::function<void(index_t, index_t)> to);
/// The callback is dropped with the last share in this.
handle own_progress(const handle& cache);
/// `hook` is called before each such step, from any thread. Set it before the cache is used.
void precede_activity(const handle& cache, std::function<void(activity)> hook);

// Arrays.

/// Elements of a chunked array: index i of axis k moves `i * step[k]` from `origin` along the
/// array's axis `base[k]`. An axis whose step is 0 has no base.
struct selection {
  handle array;
  int rank = 0;
  index_list extent{}, step{}, base{}, origin{};
};

/// The elements that a caller wants.
struct element_request {
  dtype type;  // of no kind if files cannot hold them
  int size;
  tier where;
  /// As `convert_elements`; null where no file is read.
  index_t (*convert)(dtype, const char* from, char* to, index_t count);
};

template <class T, class Space>
element_request request_for() {
  return {dtype_of<T>(), sizeof(T), tier_of<Space>(), nullptr};
}

template <class T, class Space>
element_request request_to_read() {
  check_storable<T>();
  element_request request = request_for<T, Space>();
  if constexpr (dtype_of<T>().kind != 0) {
    request.convert = [](dtype type, const char* from, char* to, index_t count) {
      return convert_elements(type, from, reinterpret_cast<T*>(to), count);
    };
  }
  return request;
}

template <int N>
tuple_text listed(const shape<N>& extents) {
  return {extents.values, N};
}

enum class file_format { any, npy, zarr, netcdf };

struct file_request {
  const char* call;
  std::filesystem::path path;
  file_format format;
  element_request elements;
};

// With no cache, an array gets one of its own that suits a single pass.

selection open_array(const handle& cache, const file_request& wanted, int rank, bool writes,
                     const load_options& options);
/// The file is hidden until the array's first flush or its normal end.
selection create_array(const handle& cache, const file_request& wanted, tuple_text extents,
                       const create_options& options);
/// A file for a save, in the cache of a tiered `source` if there is one. It is hidden until
/// `publish`, and vanishes if the array is dropped before.
selection create_for_copy(const selection& source, const file_request& wanted, tuple_text extents,
                          const create_options& options);
/// Where a new Zarr array is hidden.
std::filesystem::path draft_of(const selection& of);
/// Opens that from another process, to write to it. Changes that are not flushed are dropped.
selection join_draft(const file_request& wanted, const std::filesystem::path& hidden);
selection temporary_array(const handle& cache, const element_request& wanted, tuple_text extents,
                          const temporary_options& options);
void flush(const selection& of);
/// Flushes, and gives the file its name.
void publish(const selection& of);
index_list chunk_extents(const selection& of);

// Loops.

/// A tiered operand of a loop.
struct tiered_use {
  const selection* of = nullptr;
  tier where = tier::host;
  access mode = access::read;
  int operand = 0;               // counted from 1; 0 for the results of a reduction
  loop_copier copier = nullptr;  // for its elements, on the side that can reach `where`
  unsigned inner = 0;            // a bit for each axis that lies inside a lane or sub-view
  bool is_window = false;
  index_list before{}, after{};
  edge_rule edges = edge_rule::none;
  const void* constant = nullptr;
};

/// A view with its types erased. Strides count elements.
struct placement {
  char* data = nullptr;
  index_list extent{}, stride{};
};

/// The track of a placement's elements, in a loop of that rank.
inline track track_at(const placement& p, int rank, int size, access mode) {
  track t{p.data, 0, {}, size, mode, false, 0};
  for (int k = 0; k != rank; ++k) t.stride[rank - 1 - k] = p.extent[k] > 1 ? p.stride[k] * size : 0;
  return t;
}

/// A part of a loop, in C order.
struct loop_tile : dynamic_box {
  const placement* operands = nullptr;  // what each use needs for it, windows with their margins
  // A reduction's tile leaves accumulators here. Rows of them, along a reduced axis, make another
  // tile, which `combines` them into the first row, or if it `finishes` into results.
  placement accumulators{};
  bool combines = false, finishes = false;
};

struct tiered_loop {
  const char* call;
  int rank;
  index_list extent;  // in C order; none is 0
  std::vector<tiered_use> uses;
  bool on_gpu, ordered;
  int accumulator_size;  // 0 unless it is a reduction
  unsigned reduced;      // a bit for each axis
  std::function<bool(const loop_tile&)> run;
};

/// The bytes of the elements of its tiered operands.
index_t bytes_of(const tiered_loop& l);
/// Runs every tile on the current stream or the CPU, and waits. Returns false if one did.
bool run_tiles(const tiered_loop& l);

// Blocks.

struct block_request {
  element_request elements;
  tuple_text extents;
  char* data;                     // null for scratch
  std::function<handle()> adopt;  // takes over `data`, once nothing can fail
};

handle add_block(const handle& cache, const block_request& wanted, const block_options& options);
void set_policy(const handle& block, disk policy, const std::filesystem::path& path);
void flush_block(const handle& block);

/// What keeps a lease alive. The lease counts as held by the thread that asked for it, and by the
/// one that last moved or used it.
class lease_keeper : public ref_counted {
 public:
  void note_user() {
    const pthread_t self = pthread_self();
    if (user() != self) __atomic_store_n(&user_, self, __ATOMIC_RELAXED);
  }
  pthread_t user() const { return __atomic_load_n(&user_, __ATOMIC_RELAXED); }

 private:
  pthread_t user_ = pthread_self();
};

/// Lasts as long as `keeper`, which must be dropped where the current stream is still valid.
struct lease_record {
  ref_ptr<lease_keeper> keeper;
  char* data = nullptr;
  unsigned long long texture = 0;
};

lease_record lease_block(const char* call, const handle& block, tier where, bool writes,
                         bool on_gpu);
/// Without a GPU, or for the CPU, this is a lease to read.
lease_record lease_texture(const handle& block, bool linear, bool on_gpu);

}  // namespace strata::inline STRATA_ABI::detail

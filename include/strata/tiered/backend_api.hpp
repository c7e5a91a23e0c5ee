// The functions that libstrata provides to the tiered headers. They take element types as run-time
// values, so libstrata is compiled once for all types.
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
/// A box whose rank is stored elsewhere. Its axes are in C order.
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

/// The activities of a cache that a test can make fail.
enum class cache_activity { reading, writing, allocating };

handle make_cache(const cache_options& options);
cache_stats stats_of(const handle& cache);
void set_progress_callback(const handle& cache, std::function<void(index_t, index_t)> to);
/// Destroying the last reference to the result removes the cache's progress callback.
handle progress_callback_owner(const handle& cache);
/// The cache calls `test_hook` before each activity, on any thread. Set it before using the cache.
void set_test_hook(const handle& cache, std::function<void(cache_activity)> test_hook);

// Arrays.

/// A slice of a chunked array. Index i on axis k of the slice lies `i * step[k]` from `origin`
/// along the array's axis `base[k]`. An axis whose step is 0 has no base.
struct selection {
  handle array;
  int rank = 0;
  index_list extent{}, step{}, base{}, origin{};
};

/// The element type and the tier that a caller asks for.
struct element_request {
  dtype type;  // its `kind` is 0 if files cannot hold such elements
  int size;
  tier where;
  /// Calls `convert_elements` for this type. It is null where no file is read.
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

// Given a null cache, these give the array a cache of its own, sized for a single pass.

selection open_array(const handle& cache, const file_request& wanted, int rank, bool writes,
                     const load_options& options);
/// The file is hidden until the array's first flush or its normal end.
selection create_array(const handle& cache, const file_request& wanted, tuple_text extents,
                       const create_options& options);
/// Creates the file for a save, in the cache of `source` if the source is tiered. The file is
/// hidden until `publish`, and is removed if the array is destroyed before that.
selection create_for_copy(const selection& source, const file_request& wanted, tuple_text extents,
                          const create_options& options);
/// The hidden path of a new Zarr array that is not yet published.
std::filesystem::path draft_of(const selection& of);
/// Opens such a hidden array from another process, for writing. Unflushed changes are dropped.
selection join_draft(const file_request& wanted, const std::filesystem::path& hidden);
selection temporary_array(const handle& cache, const element_request& wanted, tuple_text extents,
                          const temporary_options& options);
void flush(const selection& of);
/// Flushes, and gives the file its name.
void publish(const selection& of);
index_list chunk_extents(const selection& of);

// Loops.

/// The element that a window finds beyond the ends of an axis whose rule is `constant`.
struct edge_constant {
  int axis;
  const void* value;
};

/// How a loop uses one tiered array.
struct array_use {
  const selection* of = nullptr;
  tier where = tier::host;
  access mode = access::read;
  int operand = 0;               // counted from 1; 0 for the results of a reduction
  loop_copier copier = nullptr;  // copies its elements within the tier `where`
  unsigned inner = 0;            // a bit for each axis that lies inside a lane or sub-view
  bool is_window = false;
  index_list before{}, after{};             // a window's reach on each axis
  std::array<edge_rule, max_rank> edges{};  // its rule on each axis
  std::vector<edge_constant> constants{};   // where a read meets several, the first one wins
};

/// A view whose element type and rank are stored elsewhere. Strides count elements.
struct untyped_view {
  char* data = nullptr;
  index_list extent{}, stride{};
};

/// The track of a view's elements of `size` bytes, in a loop of that rank.
inline track track_at(const untyped_view& p, int rank, int size, access mode) {
  track t{p.data, 0, {}, size, mode, false, 0};
  for (int k = 0; k != rank; ++k) t.stride[rank - 1 - k] = p.extent[k] > 1 ? p.stride[k] * size : 0;
  return t;
}

/// The box of a tiered loop that runs at once, and where its operands' elements now are.
struct loop_tile : dynamic_box {
  const untyped_view* operands = nullptr;  // one for each use; a window's has its margins
  // A tile of a reduction writes a row of accumulators here. A tile that `combines` reduces several
  // such rows into the first row, or into the results if it also `finishes`.
  untyped_view accumulators{};
  bool combines = false, finishes = false;
  char* scratch = nullptr;  // if the loop asked for any
  bool starts = false;      // whether it is the first tile for its results
};

/// A loop with tiered operands. libstrata calls `run` on each tile until `run` returns false.
struct tiered_loop {
  const char* call;
  int rank;
  index_list extent;  // in C order; none is 0
  std::vector<array_use> uses;
  bool on_gpu, ordered;
  index_t accumulator_size;  // 0 unless it is a reduction
  unsigned reduced;          // a bit for each reduced axis
  std::function<bool(const loop_tile&)> run;
  /// If set, the bytes of working memory that a tile of those extents needs. They count against
  /// the budget of the first use's cache. Such a loop's tiles are made large beside their margins.
  std::function<index_t(const index_list&)> scratch_bytes{};
  index_t number = 0, loops = 1;  // among those of one call, for the progress callback
  /// Whether all tiles add to one row of accumulators. They then run in a fixed order.
  bool accumulates_in_place = false;
  unsigned uncut = 0;  // a bit for each axis that every tile must have all of
};

struct tile_plan {
  index_list extent;  // of the largest tile
  bool fits;          // the budgets
};

/// The total size of a loop's tiered operands.
index_t bytes_of(const tiered_loop& l);
/// Runs the tiles on the current stream or the CPU, and waits. Returns false if `run` did.
bool run_tiles(const tiered_loop& l);
/// The tiles that `run_tiles` would choose. Throws what that would for the loop's operands.
tile_plan plan_tiles(const tiered_loop& l);
/// Calls `loops`, which writes the arrays that `l` writes, as if that were one loop. No flush comes
/// in between, and if it throws, only an explicit flush commits those arrays.
void write_as_one_call(const tiered_loop& l, const std::function<void()>& loops);
/// Whether an array can hold values that a call will overwrite again. It cannot if its file rounds
/// them, or would change before the next flush.
bool can_hold_interim_values(const selection& of);

// Blocks.

struct block_request {
  element_request elements;
  tuple_text extents;
  char* data;                     // null for scratch
  std::function<handle()> adopt;  // takes ownership of `data`; called after all that can fail
};

handle add_block(const handle& cache, const block_request& wanted, const block_options& options);
void set_policy(const handle& block, disk policy, const std::filesystem::path& path);
void flush_block(const handle& block);

/// The base of libstrata's state for a lease. To detect deadlocks, a lease counts as held both by
/// the thread that asked for it and by the thread that last moved or used it.
class lease_state : public ref_counted {
 public:
  void note_user() {
    const pthread_t self = pthread_self();
    if (user() != self) __atomic_store_n(&user_, self, __ATOMIC_RELAXED);
  }
  pthread_t user() const { return __atomic_load_n(&user_, __ATOMIC_RELAXED); }

 private:
  pthread_t user_ = pthread_self();
};

/// The lease lasts as long as `state`, which must be released while the current stream is valid.
struct lease_record {
  ref_ptr<lease_state> state;
  char* data = nullptr;
  unsigned long long texture = 0;
};

lease_record lease_block(const char* call, const handle& block, tier where, bool writes,
                         bool on_gpu);
/// Without a GPU, or for the CPU, this is an ordinary lease to read.
lease_record lease_texture(const handle& block, bool linear, bool on_gpu);

}  // namespace strata::inline STRATA_ABI::detail

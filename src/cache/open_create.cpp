// Opens, creates and flushes tiered arrays, and reads a cache's statistics and sets its callbacks.
#include "open_create.hpp"
#include "../store/atomic_publish.hpp"
#include "../store/chunking.hpp"
#include "closing.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

constexpr index_t mebibyte = 1 << 20;

/// A cache for one load or save. It has room for a few chunks for each worker, if memory allows.
handle cache_for_one_pass(const store& s) {
  const index_t each = s.chunk_bytes() + s.work_bytes;
  const index_t wished = each * 4 * worker_pool().size;
  const index_t most =
      wished > 16 * mebibyte ? lesser(free_host_memory() / 8, 1024 * mebibyte) : wished;
  return handle(new cache_state({{0, 0, greater(lesser(wished, most), 2 * each)}}, {}));
}

void choose_chunks(const char* call, chunk_grid& g, const extent_list& given, const handle& cache,
                   tier t, index_t most) {
  if (!given.extents.empty()) return set_given_chunks(call, g, given.extents);
  const index_t budget = cache ? state_of(cache).pools[t].read_budget() : max_index;
  choose_balanced_chunks(g, lesser(most, chunk_bytes_for(cache, t)),
                         index_t{1} << log2_down(budget / 4));
}

/// A new array in a hidden file, with chunks that suit the cache.
selection create_draft(const handle& cache, const file_request& wanted, tuple_text extents,
                       const create_options& options, file_use use) {
  refuse_if_restricted(wanted.call, "create a file");
  const file_name name(wanted.call, wanted.path);
  const element_request& elements = wanted.elements;
  chunk_grid g = grid_of(wanted.call, elements, extents);
  const bool is_npy = wanted.format == file_format::any ? suffix_of(wanted.path) == ".npy"
                                                        : wanted.format == file_format::npy;
  check_suffix(name, is_npy ? ".npy" : ".zarr");
  if (is_npy) {
    if (!options.chunks.extents.empty() || !options.dimension_names.empty() ||
        !options.shards.extents.empty())
      name.refuse("a .npy file has no chunks, shards or dimension names");
    choose_contiguous_chunks(g, chunk_bytes_for(cache, elements.where));
  } else {
    // A file may be read later under any budget, so it gets some hundreds of chunks if it can.
    choose_chunks(wanted.call, g, options.chunks, cache, elements.where,
                  clamped(g.bytes_in(g.extent) / 256, mebibyte / 16, 16 * mebibyte));
    fit_chunks_to_shards(wanted.call, g, options.shards.extents, !options.chunks.extents.empty());
  }
  if (!options.overwrite) refuse_existing(name);
  open_path path_entry(name, use);
  store_ptr made = is_npy ? create_npy(name, elements.type, g, options.overwrite, use)
                          : create_zarr(name, elements.type, g, options, use);
  return array_over(cache, std::move(made), std::move(path_entry));
}

/// Removes a cache's progress callback when destroyed. The callback may hold arrays of the cache,
/// and would then keep the cache alive.
struct progress_owner : process_bound {
  explicit progress_owner(handle of) : cache(std::move(of)) {}
  ~progress_owner() override { set_progress_callback(cache, nullptr); }

  handle cache;
};

}  // namespace

index_t chunk_bytes_for(const handle& cache, tier t) {
  if (!cache) return 8 * mebibyte;
  const auto& pools = state_of(cache).pools;
  index_t most = lesser(pools[t].read_budget() / 32, 16 * mebibyte);
  if (t == tier::device) most = lesser(pools[t].read_budget() / 16, 128 * mebibyte);
  if (const index_t pinned_budget = pools[tier::pinned].read_budget(); t == tier::device)
    most = lesser(most, (pinned_budget > 0 ? pinned_budget : pools[tier::host].read_budget()) / 8);
  return index_t{1} << log2_down(greater<index_t>(most, 64));
}

selection array_over(const handle& cache, store_ptr stored, open_path path_entry) {
  selection all{{}, stored->rank};
  for (int k = 0; k < all.rank; ++k) {
    all.base[k] = stored->order[k];
    all.extent[k] = stored->extent[all.base[k]];
    all.step[k] = 1;
  }
  handle owner = cache ? cache : cache_for_one_pass(*stored);
  all.array = handle(new chunked_array(std::move(owner), std::move(stored), std::move(path_entry)));
  if (array_of(all).path_entry.use() != file_use::reading) close_at_exit(array_of(all));
  return all;
}

chunk_grid grid_of(const char* call, const element_request& elements, tuple_text extents) {
  if (checked_count(call, extents) > max_index / 2 / elements.size)
    fail<shape_error>(call, ": shape ", extents, " has more bytes than 64 bits can count");
  chunk_grid g{extents.count, elements.size};
  std::copy_n(extents.values, g.rank, g.extent.begin());
  return g;
}

open_request request_to_open(const handle& cache, const file_request& wanted, int rank, bool writes,
                             const load_options& options) {
  return {{wanted.call, wanted.path},
          wanted.elements,
          rank,
          writes,
          options,
          chunk_bytes_for(cache, wanted.elements.where),
          cache ? state_of(cache).directory : default_spill_directory()};
}

selection open_array(const handle& cache, const file_request& wanted, int rank, bool writes,
                     const load_options& options) {
  refuse_if_restricted(wanted.call, "open a file");
  const open_request o = request_to_open(cache, wanted, rank, writes, options);
  undo_interrupted_swap(o, resolved(o));
  const std::filesystem::path path = array_path(o);
  undo_interrupted_swap(o, path);
  // A load, which has no cache, is over too soon to be in anyone's way.
  open_path path_entry = cache ? open_path({wanted.call, path}, o.use()) : open_path();
  store_ptr stored = open_store(o, wanted.format);
  if (o.use() == file_use::sharing)
    stored = with_chunk_locks(o, locked_file_of(path), std::move(stored));
  return array_over(cache, std::move(stored), std::move(path_entry));
}

selection create_array(const handle& cache, const file_request& wanted, tuple_text extents,
                       const create_options& options) {
  return create_draft(cache, wanted, extents, options, file_use::creating);
}

selection create_for_copy(const selection& source, const file_request& wanted, tuple_text extents,
                          const create_options& options) {
  // A smaller budget would give the file tiny chunks.
  const index_t budget = source.array ? array_of(source).cache.pools[tier::host].read_budget() : 0;
  const handle cache = budget >= 2 * mebibyte ? array_of(source).cache_handle : handle();
  return create_draft(cache, wanted, extents, options, file_use::saving);
}

std::filesystem::path draft_of(const selection& of) { return array_of(of).on_disk->draft_path(); }

selection join_draft(const file_request& wanted, const std::filesystem::path& hidden) {
  return array_over({}, join_zarr({wanted.call, wanted.path}, hidden));
}

selection temporary_array(const handle& cache, const element_request& wanted, tuple_text extents,
                          const temporary_options& options) {
  const char* const call = "cache.temporary";
  refuse_if_restricted(call, "create an array");
  chunk_grid g = grid_of(call, wanted, extents);
  choose_chunks(call, g, options.chunks, cache, wanted.where, max_index);
  return array_over(cache, spill_store(state_of(cache).spilled_blocks, wanted.type, g));
}

void flush(const selection& of) {
  refuse_if_restricted("flush", "wait");
  if (of.array) array_of(of).flush("flush");
}

void publish(const selection& of) {
  flush(of);
  array_of(of).on_disk->publish();
}

index_list chunk_extents(const selection& of) {
  index_list extents{};
  for (int k = 0; k < of.rank; ++k)
    extents[k] = of.step[k] != 0 ? array_of(of).shape.chunk[of.base[k]] : 1;
  return extents;
}

cache_stats stats_of(const handle& cache) {
  cache_state& state = state_of(cache);
  const held_lock lock = state.workers.hold();
  const auto of = [&](tier t) {
    const tier_pool& pool = state.pools[t];
    return tier_stats{pool.hits, pool.misses, pool.used, pool.peak, pool.budget};
  };
  cache_stats all = state.traffic;
  all.device = of(tier::device);
  all.pinned = of(tier::pinned);
  all.host = of(tier::host);
  return all;
}

void set_progress_callback(const handle& cache, std::function<void(index_t, index_t)> to) {
  const held_lock lock = state_of(cache).workers.hold();
  std::swap(state_of(cache).progress, to);
}

handle progress_callback_owner(const handle& cache) { return handle(new progress_owner(cache)); }

void set_test_hook(const handle& cache, std::function<void(cache_activity)> test_hook) {
  state_of(cache).test_hook = std::move(test_hook);
}

}  // namespace strata::inline STRATA_ABI::detail

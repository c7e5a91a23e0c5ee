// The memory that this process can still take, under every limit that applies to it.
#pragma once

#include <filesystem>
#include <strata/core/config.hpp>

namespace strata::inline STRATA_ABI::detail {

/// What the tightest of the process's control groups leaves it, or the largest index if none has a
/// limit. Cached files count as free. `root` stands for "/".
index_t left_by_cgroups(const std::filesystem::path& root);

/// The processes that an MPI launcher or a batch system started on this node; 1 if there is none.
int ranks_on_node();

/// The host memory that this process may use for data: its share of the node's free memory, within
/// `ulimit -v` and `ulimit -d`. Room is left for the threads of that many caches.
index_t free_host_memory(index_t caches = 1);

/// This process's share of the current GPU's free memory. It needs a GPU in use.
index_t free_device_memory();

/// The number of worker threads for one cache.
int workers_for_a_cache();

/// glibc reserves 64 MiB of address space for each thread that allocates. Under `ulimit -v`, this
/// makes threads share a few such arenas, unless MALLOC_ARENA_MAX is set.
void limit_malloc_arenas();

}  // namespace strata::inline STRATA_ABI::detail

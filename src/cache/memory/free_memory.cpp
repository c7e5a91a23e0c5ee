// Reads the limits on this process's memory from control groups, resource limits and MPI launchers.
#include "free_memory.hpp"

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

#include <fstream>
#include <sstream>
#include <strata/runtime/memory/raw_alloc.hpp>
#include <strata/support/openmp.hpp>

namespace strata::inline STRATA_ABI::detail {
namespace {

namespace fs = std::filesystem;

index_t left_in_group(const fs::path& group, bool is_version_2) {
  index_t limit = 0;
  if (!(std::ifstream(group / (is_version_2 ? "memory.max" : "memory.limit_in_bytes")) >> limit))
    return max_index;
  std::ifstream facts(group / "memory.stat");
  std::string key;
  for (index_t bytes = 0; facts >> key >> bytes;) {
    if (key == (is_version_2 ? "anon" : "total_rss") ||
        key == (is_version_2 ? "shmem" : "total_shmem"))
      limit -= bytes;
  }
  return greater<index_t>(limit, 0);
}

/// The value of an environment variable, or "" if it is not set.
const char* environment_text(const char* name) {
  const char* const text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? text : "";
}

/// The number at the start of a text, within 0 and a million.
int leading_count(const char* text) {
  return static_cast<int>(clamped<index_t>(std::strtol(text, nullptr, 10), 0, 1'000'000));
}

int environment_count(const char* name) { return leading_count(environment_text(name)); }

/// Slurm lists the tasks of all nodes: "4(x2),3" means 4 on each of two nodes, and 3 on the third.
int slurm_tasks_on_node() {
  std::istringstream list(environment_text("SLURM_STEP_TASKS_PER_NODE"));
  int nodes_before = environment_count("SLURM_NODEID");
  int tasks = 0;
  for (std::string entry; nodes_before >= 0 && std::getline(list, entry, ',');) {
    tasks = leading_count(entry.c_str());
    const std::size_t times = entry.find('x');
    nodes_before -= times == std::string::npos ? 1 : leading_count(entry.c_str() + times + 1);
  }
  return tasks;
}

/// A resource limit of the process, or the largest index if there is none.
index_t resource_limit(int resource) {
  rlimit limit{};
  if (::getrlimit(resource, &limit) != 0 || limit.rlim_cur > rlim_t{max_index}) return max_index;
  return static_cast<index_t>(limit.rlim_cur);
}

/// What a limit leaves, where /proc/self/status gives its use under that key.
index_t left_by_limit(int resource, const char* key) {
  const index_t limit = resource_limit(resource);
  if (limit == max_index) return max_index;
  const index_t kibibytes =
      std::strtol(read_proc_field("/proc/self/status", key).c_str(), nullptr, 10);
  return greater<index_t>(limit - kibibytes * 1024, 0);
}

index_t thread_stack_bytes() {
  std::size_t bytes = 8 << 20;
  if (pthread_attr_t defaults; pthread_getattr_default_np(&defaults) == 0) {
    pthread_attr_getstacksize(&defaults, &bytes);
    pthread_attr_destroy(&defaults);
  }
  return static_cast<index_t>(bytes);
}

}  // namespace

index_t left_by_cgroups(const fs::path& root) {
  index_t left = max_index;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_version_2 = line.starts_with("0::");
    if (!is_version_2 && line.find(":memory:") == std::string::npos) continue;
    fs::path group = root / "sys/fs/cgroup" / (is_version_2 ? "" : "memory");
    left = lesser(left, left_in_group(group, is_version_2));
    for (const fs::path& step : fs::path(line.substr(line.find('/') + 1)))
      left = lesser(left, left_in_group(group /= step, is_version_2));
  }
  return left;
}

int ranks_on_node() {
  // A launcher inside a batch job knows better than the batch system, so the launchers go first.
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_SIZE",  // Open MPI
                           "MPI_LOCALNRANKS",             // Hydra: MPICH and Intel MPI
                           "MV2_COMM_WORLD_LOCAL_SIZE",   // MVAPICH 2
                           "MVP_COMM_WORLD_LOCAL_SIZE",   // MVAPICH 3
                           "PALS_LOCAL_SIZE",             // HPE Cray
                           "PMI_LOCAL_SIZE",              // HPE Cray
                           "JSM_NAMESPACE_LOCAL_SIZE",    // IBM's jsrun
                           "LOCAL_WORLD_SIZE"}) {         // torchrun
    if (const int ranks = environment_count(name); ranks > 0) return ranks;
  }
  if (const int nodes = environment_count("FLUX_JOB_NNODES"); nodes > 0)
    return greater((environment_count("FLUX_JOB_SIZE") + nodes - 1) / nodes, 1);
  return greater(slurm_tasks_on_node(), 1);
}

index_t free_host_memory(index_t caches) {
  const index_t of_node = lesser(available_on_host(), left_by_cgroups("/")) / ranks_on_node();
  const index_t left =
      lesser(left_by_limit(RLIMIT_AS, "VmSize"), left_by_limit(RLIMIT_DATA, "VmData"));
  // These limits count what is only reserved, too: whole stacks, and the gaps that alignment to
  // huge pages leaves between chunks.
  const index_t threads = team_size(max_index) + caches * workers_for_a_cache();
  const index_t stacks = lesser(threads * thread_stack_bytes(), left / 4 * 3);
  return lesser(of_node, (left - stacks) / 4 * 3);
}

index_t free_device_memory() {
#ifdef STRATA_CUDA
  // Ranks are taken to spread evenly over the GPUs that they see, unless Slurm gave each its own.
  int gpus = 1;
  check_cuda("cache", cudaGetDeviceCount(&gpus));
  const bool is_alone = environment_count("SLURM_GPUS_PER_TASK") > 0;
  return free_on_device("cache") / (is_alone ? 1 : (ranks_on_node() + gpus - 1) / gpus);
#else
  return 0;
#endif
}

int workers_for_a_cache() {
  // There are more workers than cores, since some wait for the disk or the bus. Their stacks get at
  // most a 32nd of a limit that counts stacks.
  const index_t limit = lesser(resource_limit(RLIMIT_AS), resource_limit(RLIMIT_DATA));
  const index_t wanted = team_size(max_index) + 2;
  return static_cast<int>(
      clamped<index_t>(lesser(wanted, limit / 32 / thread_stack_bytes()), 4, 64));
}

void limit_malloc_arenas() {
#ifdef M_ARENA_MAX
  constexpr index_t arena_bytes = 64 << 20;
  const index_t left = left_by_limit(RLIMIT_AS, "VmSize");
  const index_t arenas = greater<index_t>(left / 16 / arena_bytes, 1);
  const index_t by_default = 8 * ::sysconf(_SC_NPROCESSORS_ONLN);
  if (arenas < by_default && environment_count("MALLOC_ARENA_MAX") == 0)
    ::mallopt(M_ARENA_MAX, static_cast<int>(arenas));  // NOLINT(concurrency-mt-unsafe)
#endif
}

}  // namespace strata::inline STRATA_ABI::detail

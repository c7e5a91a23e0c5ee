// Makes caches, with the budgets and the directory that options leave open.
#include "budgets.hpp"

#include <fstream>

#include "../store/draft.hpp"
#include "state.hpp"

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

fs::path spill_directory(const fs::path& given) {
  if (given.empty()) {
    const char* const variable = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe)
    return fs::absolute(variable != nullptr && *variable != '\0' ? variable : "/var/tmp");
  }
  const file_name name("cache", given);
  std::error_code problem;
  fs::create_directories(given, problem);
  if (problem) name.refuse(problem.message());
  name.check(::access(given.c_str(), W_OK | X_OK) == 0);
  return resolved(name);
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

handle make_cache(const cache_options& options) {
  const index_t on_host = lesser(available_on_host(), left_by_cgroups("/"));
  index_t on_device = on_host / 8;
#ifdef STRATA_CUDA
  if (gpu_in_use()) on_device = free_on_device("cache") / 4 * 3;
#endif
  // Pinning takes half a second a GiB.
  const by_tier<index_t> budgets{{options.device.value_or(on_device),
                                  options.pinned.value_or(lesser(on_host / 8, index_t{2} << 30)),
                                  options.host.value_or(on_host / 2)}};
  if (const index_t least = std::ranges::min(budgets); least < 0)
    fail<error>("cache: a budget is ", least, ", which is negative");
  return handle(new cache_state(budgets, spill_directory(options.directory)));
}

}  // namespace strata::inline STRATA_ABI::detail

// Default budgets and spill files under the limits of a process and of a node.
#include <sys/resource.h>

#include <atomic>
#include <thread>

#include "../../src/cache/memory/free_memory.hpp"
#include "../../src/store/spill.hpp"
#include "../support/tiered.hpp"

namespace {

/// Lowers one of the process's limits while it lives.
class lowered_limit {
 public:
  lowered_limit(int resource, index_t limit) : resource_(resource) {
    REQUIRE(getrlimit(resource, &before_) == 0);
    const rlimit lower{std::min(rlim_t(limit), before_.rlim_cur), before_.rlim_max};
    REQUIRE(setrlimit(resource, &lower) == 0);
  }
  lowered_limit(const lowered_limit&) = delete;
  ~lowered_limit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

/// Sets an environment variable that a launcher would, while it lives.
class launcher_variable {
 public:
  launcher_variable(const char* name, const char* value) : name_(name) {
    setenv(name, value, 1);  // NOLINT(concurrency-mt-unsafe)
  }
  launcher_variable(const launcher_variable&) = delete;
  ~launcher_variable() { unsetenv(name_); }  // NOLINT(concurrency-mt-unsafe)

 private:
  const char* name_;
};

index_t status_bytes(const char* key) {
  return std::stol(st::detail::read_proc_field("/proc/self/status", key).c_str()) * 1024;
}

/// Sanitizers and CUDA reserve address space in ways that no limit on it allows.
bool can_limit_address_space() {
  const bool can = !st::has_gpu() && status_bytes("VmSize") < 1_TiB;
  if (!can) MESSAGE("skipped: this process cannot run under a limit on its address space");
  return can;
}

st::cache default_cache() { return st::cache({.directory = fs::temp_directory_path()}); }

st::tiered_array<int, 2> ones_in(const st::cache& cache, index_t bytes) {
  auto a = cache.temporary<int, 2>({bytes / 4096, 1024});
  st::foreach(a, increment{});
  return a;
}

bool is_all_ones(const st::tiered_array<int, 2>& a) { return st::sum(a) == a.size(); }

}  // namespace

TEST_CASE("default caches divide one cache's budgets, and get them back") {
  const st::cache first = default_cache();
  const st::cache_stats alone = first.stats();
  const st::cache given = cache_of(1_MiB);
  CHECK(first.stats().host.budget == alone.host.budget);
  for (const index_t count : {2, 4, 50}) {
    std::vector<st::cache> all{first};
    while (std::ssize(all) < count) all.push_back(default_cache());
    for (const auto tier :
         {&st::cache_stats::device, &st::cache_stats::pinned, &st::cache_stats::host}) {
      index_t sum = 0;
      for (const st::cache& each : all) {
        sum += (each.stats().*tier).budget;
        CHECK((each.stats().*tier).budget == (first.stats().*tier).budget);
      }
      CHECK((sum > 0 && sum <= (alone.*tier).budget));
    }
    CHECK(is_all_ones(ones_in(all.back(), 64_KiB)));
  }
  CHECK(first.stats().host.budget == alone.host.budget);
  CHECK(given.stats().host.budget == 1_MiB);
}

TEST_CASE("default caches together stay within ulimit -v and ulimit -d") {
  if (!can_limit_address_space()) return;
  for (const auto& [resource, key] :
       {std::pair{RLIMIT_AS, "VmSize"}, std::pair{RLIMIT_DATA, "VmData"}}) {
    CAPTURE(key);
    const index_t stacks = 8_MiB * (st::detail::team_size(1_TiB) + 16);
    const lowered_limit limit(resource, status_bytes(key) + stacks + 64_MiB);
    std::vector<st::cache> caches;
    std::vector<st::tiered_array<int, 2>> arrays;
    for (int k = 0; k < 4; ++k) {
      const st::cache& cache = caches.emplace_back(default_cache());
      REQUIRE(cache.stats().host.budget <= (stacks + 64_MiB) / 2);
      arrays.push_back(ones_in(cache, cache.stats().host.budget + 4_MiB));
    }
    for (int k = 0; k < 4; ++k) {
      CHECK(caches[k].stats().host.bytes <= caches[k].stats().host.budget);
      CHECK(is_all_ones(arrays[k]));
      CHECK(within_budgets(caches[k]));
    }
  }
}

TEST_CASE("a default cache does with less when the system refuses it memory") {
  if (!can_limit_address_space()) return;
  // A cache that is made inside a parallel region has four workers, and prefetches eight chunks.
  std::unique_ptr<st::cache> cache;
  st::detail::parallel_for(2, 2, [&](index_t first, index_t) {
    if (first == 0) cache = std::make_unique<st::cache>(default_cache());
  });
  const auto zeros = cache->temporary<int, 2>({24, 10 << 20}, {.chunks = {1, 10 << 20}});
  const lowered_limit limit(RLIMIT_DATA, status_bytes("VmData") + 480_MiB);
  CHECK(st::sum(zeros.slice(st::all, st::range(0, 4))) == 0);
  CHECK(cache->stats().host.budget < 24 * 40_MiB);
}

TEST_CASE("a chunk that fits one default cache fits each of many") {
  const launcher_variable ranks("OMPI_COMM_WORLD_LOCAL_SIZE", "256");
  std::vector<st::cache> all{default_cache()};
  const index_t count = std::min(all[0].stats().host.budget / 4, 64_MiB) / 4;
  const auto a = all[0].temporary<int, 2>({2, count}, {.chunks = {1, count}});
  while (all[0].stats().host.budget >= 4 * count) all.push_back(default_cache());
  st::foreach(a, increment{});
  CHECK(is_all_ones(a));
  CHECK(all[0].stats().host.budget == all[1].stats().host.budget);
  CHECK(all[0].stats().host.bytes <= all[0].stats().host.budget);
}

TEST_CASE("threads make and drop default caches while others loop") {
  const launcher_variable ranks("OMPI_COMM_WORLD_LOCAL_SIZE", "8192");
  const st::cache kept = default_cache();
  const auto shared = ones_in(kept, std::min(kept.stats().host.budget + 8_KiB, 8_MiB));
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& t : threads) {
      t = std::jthread([&] {
        for (int k = 0; k < 5; ++k)
          right += is_all_ones(ones_in(default_cache(), 256_KiB)) && is_all_ones(shared) ? 1 : 0;
      });
    }
  }
  CHECK(right == 20);
}

TEST_CASE("the ranks of a node divide its memory") {
  REQUIRE(st::detail::ranks_on_node() == 1);
  for (const char* name : {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PALS_LOCAL_SIZE",
                           "MV2_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"}) {
    const launcher_variable ranks(name, "3");
    CHECK(st::detail::ranks_on_node() == 3);
    CHECK(3 * default_cache().stats().host.budget <= st::detail::total_on_host() / 2);
  }
  const launcher_variable tasks("SLURM_STEP_TASKS_PER_NODE", "4(x2),3,7(x10)");
  for (const auto& [node, wanted] :
       std::vector<std::pair<const char*, int>>{{"0", 4}, {"1", 4}, {"2", 3}, {"12", 7}}) {
    const launcher_variable place("SLURM_NODEID", node);
    CHECK(st::detail::ranks_on_node() == wanted);
  }
  for (const auto& [text, wanted] :
       std::vector<std::pair<const char*, int>>{{"2", 2}, {"-1", 4}, {"many", 4}}) {
    const launcher_variable ranks("MPI_LOCALNRANKS", text);
    CHECK(st::detail::ranks_on_node() == wanted);
  }
}

TEST_CASE("2000 spilled temporaries need few descriptors") {
  const lowered_limit limit(RLIMIT_NOFILE, 1024);
  const st::cache cache = cache_of(16_KiB);
  std::vector<st::tiered_array<int, 2>> all;
  all.reserve(2000);
  for (int k = 0; k < 2000; ++k) all.push_back(ones_in(cache, 4_KiB));
  CHECK(std::ranges::all_of(all, is_all_ones));
  for (auto& a : all) {
    a = cache.temporary<int, 2>({1 << 20, 1024}, {.chunks = {1, 1024}}).slice(st::range(0, 1));
    st::foreach(a, increment{});
  }
  CHECK(std::ranges::all_of(all, is_all_ones));
  CHECK(within_budgets(cache));
}

TEST_CASE("a spill file reuses room for any size, as zeros") {
  st::detail::spill_file spill(fs::temp_directory_path());
  const std::string ones(500, '\1');
  for (int k = 0; k < 5; ++k) CHECK(spill.take(100, false) == 100 * k);
  spill.write(ones.data(), 0, 500);
  for (const int k : {1, 3, 2}) spill.give_back(index_t{100} * k, 100);
  CHECK(spill.take(250, true) == 100);
  CHECK(spill.take(60, true) == 500);
  CHECK(spill.take(50, true) == 350);
  std::string all(500, '?');
  spill.read(all.data(), 0, 500);
  CHECK(all == ones.substr(400) + std::string(300, '\0') + ones.substr(400));
  spill.give_back(400, 100);
  spill.give_back(500, 60);
  CHECK(spill.take(1000, true) == 400);
  spill.read(all.data(), 400, 500);
  CHECK(all == std::string(500, '\0'));
}

// Calls on caches and leases that would wait for ever must throw instead.
#include <future>
#include <latch>

#include "../support/tiered.hpp"

TEST_CASE("a loop's function cannot use the loop's cache, on any thread of the team") {
  const workspace here;
  const st::cache cache = cache_of(64_KiB);
  const auto a = cache.create<int, 2>(here / "a", {4, 64}, {.chunks = {2, 64}});
  const auto b = cache.add(st::array<int, 2>({1, 1}));
  const auto elsewhere = cache_of(64_KiB).temporary<int, 2>({1, 1});
  const std::function<void()> uses[] = {[&] { a.flush(); }, [&] { a.at(0, 0); }, [&] { b.flush(); },
                                        [&] { (void)st::read<st::host>(b); }};
  const auto call_at = [&](index_t row, const std::function<void()>& use) {
    st::foreach(st::cpu.threads(2), a, st::indices, [&](int& x, st::coords<2> at) {
      if (at[0] == row && at[1] == 63 * row) use();
      x = 1;
    });
  };
  for (const auto& use : uses) {
    for (const index_t row : {0, 1})
      CHECK(has(message_of<st::error>([&] { call_at(row, use); }), "cannot use that loop's cache"));
  }
  call_at(1, [&] { elsewhere.at(0, 0); });
  cache.on_progress([&](index_t, index_t) { a.flush(); });
  st::foreach(a, increment{});
  cache.on_progress(nullptr);
  CHECK(elements(st::cache().open<const int, 2>(here / "a")) == ints(256, 2));
}

TEST_CASE("of threads that wait for each other's leases in a circle, one throws") {
  for (const int count : {2, 3}) {
    std::vector<st::block<int, 1>> blocks;
    for (int k = 0; k != count; ++k) blocks.push_back(st::cache().add(st::array<int, 1>({1})));
    std::latch all_hold_one(count);
    std::vector<std::future<std::string>> outcomes;
    for (int k = 0; k != count; ++k) {
      outcomes.push_back(std::async(std::launch::async, [&, k] {
        const auto first = st::write<st::host>(blocks[k]);
        all_hold_one.arrive_and_wait();
        return message_of<st::error>([&] { (void)st::read<st::host>(blocks[(k + 1) % count]); });
      }));
    }
    int refused = 0;
    for (auto& outcome : outcomes) refused += has(outcome.get(), "in the same order") ? 1 : 0;
    CHECK(refused == 1);
  }
}

TEST_CASE("a thread does not wait for a lease that was moved to it") {
  const auto b = st::cache().add(st::array<int, 1>({1}));
  const auto lease = std::async(std::launch::async, [&] { return st::write<st::host>(b); }).get();
  CHECK(has(message_of<st::error>([&] { (void)st::read<st::host>(b); }), "this thread holds"));
}

TEST_CASE("no thread of a loop waits for a lease that the loop's caller holds") {
  const auto b = st::cache().add(st::array<int, 1>({1}));
  const auto count_in_parallel = [&] {
    st::foreach(st::cpu.threads(2), st::box(st::shape{64}),
                [&](st::coords<1>) { ++st::write<st::host>(b).view()(0); });
  };
  count_in_parallel();
  const auto lease = st::read<st::host>(b);
  CHECK(has(message_of<st::error>(count_in_parallel), "this thread holds"));
  CHECK(lease.view()(0) == 64);
}

TEST_CASE("a progress callback cannot flush half of another thread's call") {
  const workspace here;
  const auto a = st::cache().create<int, 2>(here / "a", {1, 1});
  std::latch is_writing(1);
  std::latch may_finish(1);
  const std::jthread writer([&] {
    st::foreach(st::serial, a, [&](int&) {
      is_writing.count_down();
      may_finish.wait();
    });
  });
  is_writing.wait();
  const st::cache other;
  other.on_progress([&](index_t, index_t) { a.flush(); });
  CHECK(
      has(message_of<st::error>([&] { st::foreach(other.temporary<int, 2>({1, 1}), increment{}); }),
          "another thread is writing"));
  may_finish.count_down();
}

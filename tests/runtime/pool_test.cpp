// The memory pools, the lifetime of arrays that queued work uses, transfers and devices.
#include "../support/stall.hpp"

TEST_CASE_TEMPLATE("a dropped array's queued write does not reach the next array", Space,
                   st::device, st::pinned, st::managed) {
  using line = st::array<int, 1, Space>;
  const st::stream a;
  const st::stream b;
  st::trim();
  line old({5000}, st::uninitialized);
  stall held(a);
  st::fill(a, old, 1);
  old = line();
  line fresh({5000});
  st::fill(b, fresh, 2);
  b.sync();
  held.release();
  a.sync();
  CHECK(all_are(fresh, 2));
}

TEST_CASE("an upload from a dropped pinned array brings the original bytes") {
  using line = st::array<int, 1, st::pinned>;
  const st::stream s;
  card_ints card({5000});
  st::trim();
  for (const int step : {1, 2}) {
    line source({5000 * step}, 7);
    stall held(s);
    st::copy(s, card, source.slice(st::range(0, st::none, step)));
    source = line();
    const line reuse({5000 * step}, -1);
    held.release();
    CHECK(all_are(card, 7));
  }
}

TEST_CASE_TEMPLATE("pools reuse memory, count it, and give it back", Space, st::device, st::pinned,
                   st::managed) {
  const auto stats = [] {
    const st::memory_usage all = st::memory_stats();
    return std::is_same_v<Space, st::device>   ? all.device
           : std::is_same_v<Space, st::pinned> ? all.pinned
                                               : all.managed;
  };
  const index_t bytes = 2 << 20;
  st::trim();
  CHECK(stats().used == 0);
  CHECK(stats().reserved == 0);
  const void* first = nullptr;
  for (int step = 0; step < 3; ++step) {
    {
      const st::array<char, 1, Space> temporary({bytes});
      if (step == 0) first = temporary.data();
      CHECK(temporary.data() == first);
      CHECK(stats().used == bytes);
    }
    st::sync();
    CHECK(stats().used == 0);
    CHECK(stats().reserved >= bytes);
  }
  st::trim();
  CHECK(stats().reserved == 0);
}

TEST_CASE("a request that cannot be met trims the pools, and says what is free") {
  {
    const st::array<char, 1, st::pinned> dropped({4096});
  }
  const std::string text = message_of<st::memory_error>([] { card_ints({1L << 48}); });
  CHECK(has(text, "1125899906842624 bytes"));
  CHECK(has(text, " free"));
  CHECK(st::memory_stats().pinned.reserved == 0);
}

TEST_CASE("managed operands go to the side that uses them") {
  st::array<int, 1, st::managed> a({1 << 18});
  const auto check_place = [&]([[maybe_unused]] int device) {
#ifdef __CUDACC__
    if (!st::has_gpu() || !st::detail::has_concurrent_managed_access("test")) return;
    int place = -9;
    cudaMemRangeGetAttribute(&place, sizeof place, cudaMemRangeAttributeLastPrefetchLocation,
                             a.data(), a.size() * sizeof(int));
    CHECK(place == device);
#endif
  };
  st::foreach(a, increment{});
  check_place(0);
  st::foreach(st::cpu, a, increment{});
  check_place(-1);
  const st::graph step([&](st::stream& s) { st::foreach(s, a, increment{}); });
  step.launch();
  check_place(0);
  CHECK(std::ranges::count(a, 3) == a.size());
}

TEST_CASE("devices lists the GPUs and then the CPU") {
  const std::vector<st::device_info> all = st::devices();
  REQUIRE(all.size() > (st::has_gpu() ? 1U : 0U));
  for (const st::device_info& d : all) {
    CHECK(d.id == &d - all.data());
    CHECK(d.is_gpu == (&d != &all.back()));
    CHECK((d.compute_capability > 0) == d.is_gpu);
    CHECK((!d.name.empty() && d.cores > 0 && d.memory_free > 0 && d.memory_free <= d.memory_total));
  }
  st::set_device(0);
  CHECK(st::get_device() == 0);
  CHECK(has(message_of<st::device_error>([] { st::set_device(99); }), "no GPU 99"));
}

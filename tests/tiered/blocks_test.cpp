// Blocks, their disk policies, leases and textures.
#include <future>

#include "../support/stall.hpp"
#include "../support/tiered.hpp"

namespace {

const st::shape<2> kibibyte{16, 16};

st::array<int, 2, st::device> filled(int value) { return {kibibyte, value}; }

template <class Space = st::device>
ints contents(const st::block<int, 2>& b) {
  return elements(st::read<Space>(b).view());
}

template <class T>
struct sample {
  st::texture_view<T> texture;
  STRATA_HD void operator()(T& out, float y, float x) const { out = texture(y, x); }
};

}  // namespace

TEST_CASE("blocks keep their elements through every tier") {
  const st::cache cache = cache_of(2_KiB);
  std::vector<st::block<int, 2>> blocks;
  blocks.reserve(10);
  for (int k = 0; k < 10; ++k) blocks.push_back(cache.add(filled(k), {.skip_host = k % 3 == 0}));
  for (const auto& b : blocks) st::foreach(st::write<st::device>(b).view(), increment{});
  for (const auto& b : blocks) st::foreach(st::write<st::host>(b).view(), increment{});
  for (int k = 0; k < 10; ++k) {
    CHECK(contents<st::pinned>(blocks[k]) == ints(256, k + 2));
    CHECK(contents(blocks[k]) == ints(256, k + 2));
  }
  CHECK(cache.stats().bytes_written > 0);
  CHECK(within_budgets(cache));
  CHECK(contents(cache.add(st::array<int, 2>({0, 3}))).empty());
}

TEST_CASE("a block has many readers or one writer, and a lease holds it in place") {
  const st::cache cache = cache_of(2_KiB);
  const auto b = cache.add(filled(1));
  std::future<void> writer;
  {
    const auto first = st::read<st::device>(b);
    const auto second = st::read<st::device>(b);
    CHECK(has(message_of<st::error>([&] { (void)st::write<st::device>(b); }),
              "this thread holds a lease"));
    writer = std::async([&] { st::foreach(st::write<st::device>(b).view(), increment{}); });
    const auto other = cache.add(filled(2));
    const auto held = st::read<st::device>(other);
    auto third = filled(3);
    CHECK(has(message_of<st::memory_error>([&] { cache.add(std::move(third)); }),
              "at least 3072 bytes"));
    CHECK(elements(third) == ints(256, 3));  // NOLINT(bugprone-use-after-move): it was refused
    CHECK(elements(first.view()) == ints(256, 1));
  }
  writer.get();
  CHECK(contents(b) == ints(256, 2));
}

TEST_CASE("leases on different streams are ordered") {
  const st::cache cache = cache_of(8_KiB);
  const auto b = cache.add(filled(1));
  auto seen = filled(0);
  st::foreach(seen, increment{});  // loading a kernel would wait for a stalled stream
  st::foreach(seen, seen, add_to{});
  const st::stream slow;
  const st::stream fast;
  stall blocked(slow);
  st::foreach(slow, st::write<st::device>(slow, b).view(), increment{});
  st::foreach(fast, seen, st::read<st::device>(fast, b).view(), add_to{});
  blocked.release();
  st::sync();
  CHECK(elements(seen) == ints(256, 4));
}

TEST_CASE("an immutable block is spilled once, and scratch never") {
  const st::cache cache({.device = 1_KiB, .pinned = 1_KiB, .host = 0});
  const auto b = cache.add(filled(5), {.policy = st::disk::immutable, .skip_host = true});
  const auto s = cache.add_scratch<int>(kibibyte);
  for (int round = 0; round < 3; ++round) {
    st::foreach(st::write<st::device>(s).view(), increment{});
    CHECK(contents(s) == ints(256, 1));
    CHECK(contents(b) == ints(256, 5));
  }
  CHECK(cache.stats().bytes_written == 1_KiB);
  CHECK(message_of<st::error>([&] { (void)st::write<st::device>(b); }) ==
        "write: the block is immutable");
}

TEST_CASE("a persistent block is a .npy file") {
  const workspace here;
  const st::cache cache = cache_of(1_KiB);
  {
    const auto b = cache.add(filled(1));
    CHECK_THROWS_AS(b.set_policy(st::disk::persistent), st::error);
    CHECK_THROWS_AS(b.set_policy(st::disk::persistent, here / "no/kept.npy"), st::io_error);
    b.set_policy(st::disk::persistent, here / "kept.npy");
    CHECK(elements(st::npy::load<int, 2>(here / "kept.npy")) == ints(256, 1));
    st::foreach(st::write<st::device>(b).view(), increment{});
  }
  CHECK(elements(st::npy::load<int, 2>(here / "kept.npy")) == ints(256, 2));
  const auto b = cache.add(filled(3), {.policy = st::disk::persistent, .path = here / "kept.npy"});
  b.set_policy(st::disk::temporary);
  st::foreach(st::write<st::device>(b).view(), increment{});
  b.flush();
  CHECK(elements(st::npy::load<int, 2>(here / "kept.npy")) == ints(256, 3));
}

TEST_CASE("a block never gets another's elements from its file") {
  const workspace here;
  const st::cache cache({.device = 2_KiB, .pinned = 1_KiB, .host = 0});
  const st::block_options kept{st::disk::immutable, here / "kept.npy", true};
  const auto b = cache.add(filled(1), kept);
  CHECK(has(message_of<st::io_error>([&] { cache.add(filled(2), kept); }),
            "is open as an array or block"));
  b.set_policy(kept.policy, kept.path);
  const auto evict = [&] { cache.add(st::array<int, 1, st::device>({512})); };
  evict();
  CHECK(contents(b) == ints(256, 1));
  evict();
  CHECK_THROWS_AS(st::npy::save(kept.path, filled(3)), st::io_error);
  st::npy::save(here / "other.npy", filled(3));
  SUBCASE("replaced") { fs::rename(here / "other.npy", kept.path); }
  SUBCASE("rewritten") { put(kept.path, text_in(here / "other.npy")); }
  CHECK(has(message_of<st::io_error>([&] { contents(b); }), "while it was open"));
}

TEST_CASE("a texture samples its block, clamped, and follows writes") {
  const st::cache cache = cache_of(1_KiB);
  const auto b = cache.add(holding<st::host>(st::shape{2, 3}, floats{0, 10, 20, 100, 110, 120}));
  const auto ys = holding<st::device>({1.0f, 0.25f, -4.0f, 0.75f});
  const auto xs = holding<st::device>({2.0f, 0.75f, 1.25f, 9.0f});
  const auto sampled = [&](bool linear) {
    st::array<float, 1, st::device> out({4});
    st::foreach(out, ys, xs, sample<float>{st::read_texture(b, {.linear = linear}).view()});
    return elements(out);
  };
  CHECK(sampled(false) == floats{120, 10, 10, 120});
  CHECK(sampled(true) == floats{120, 32.5, 12.5, 95});
  st::write<st::host>(b).view()(1, 2) = 7;
  CHECK(sampled(false)[0] == 7);
  cache.add(filled(0));  // evicts the texture
  CHECK(sampled(true)[0] == 7);
  CHECK(st::read_texture(st::cpu, b, {.linear = true}).view()(0.5, 0) == 50);
  CHECK_THROWS_AS((void)st::read_texture(cache.add(filled(0)), {.linear = true}), st::error);
  CHECK(within_budgets(cache));
}

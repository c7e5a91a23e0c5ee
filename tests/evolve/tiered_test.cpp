// evolve on tiered arrays: against plain loops under tight budgets, and what a failure leaves.
#include <csignal>
#include <strata/npy.hpp>
#include <strata/zarr.hpp>

#include "../support/child.hpp"
#include "../support/tiered.hpp"
#include "trial.hpp"

namespace evolving {

/// A tiered copy of a field, with random chunks. It may be a flipped slice of a larger array.
template <class Space, class T, int N>
st::tiered_array<T, N, Space> tiered_copy(const st::cache& cache, dice& d,
                                          st::view<const T, N> from) {
  st::shape<N> whole = from.shape();
  st::shape<N> chunks;
  for (int k = 0; k != N; ++k)
    chunks[k] = d.between(1 + whole[k] / 6, N == 1 ? 600 : N == 2 ? 40 : 12);
  const index_t skipped = d.between(0, 3);
  whole[0] += skipped;
  auto result =
      cache.temporary<T, N, Space>(whole, {.chunks = chunks}).slice(st::range(skipped, st::none));
  if (d.chance(25)) result = result.flipped(-1);
  st::copy(result, from);
  return result;
}

/// With Mixed, only `u` is tiered.
template <class Space, class Trial, bool Mixed = false>
void try_tiered(int count) {
  constexpr auto on = sd::default_executor<Space>{};
  int spilled = 0;
  for (int seed = 0; seed != count; ++seed) {
    CAPTURE(seed);
    dice d(seed);
    const Trial given(d, random_extents(d, Trial::rank), Trial::rank == 3 ? 6 : 21);
    Trial wanted = given;
    wanted.run_plainly();
    const st::cache cache = cache_of(d.one_of({48_KiB, 64_KiB, 1_MiB}));
    const auto place = [&](const auto& field) {
      if constexpr (Mixed) {
        return st::to<Space>(Trial::view_of(field));
      } else {
        return tiered_copy<Space>(cache, d, Trial::view_of(field));
      }
    };
    const auto u = tiered_copy<Space>(cache, d, Trial::view_of(given.u));
    auto v = place(given.v);
    const auto c = place(given.c);
    given.run(on, u, v, c.as_const());
    REQUIRE(elements(u) == elements(Trial::view_of(wanted.u)));
    REQUIRE(elements(v) == elements(Trial::view_of(wanted.v)));
    CHECK(within_budgets(cache));
    spilled += cache.stats().bytes_written + cache.stats().bytes_downloaded > 0 ? 1 : 0;
  }
  CHECK(spilled > 0);
}

/// Adds 1 in each step, and fails in step `last` if there is one.
struct count_until {
  template <class U>
  void operator()(U& u, index_t step) const {
    if (step == last && kills) std::raise(SIGKILL);
    if (step == last) throw std::runtime_error("stop");
    u = u(0, 1) + 1;
  }

  index_t last = -1;
  bool kills = false;
};

template <class T>
void count_on(const st::tiered_array<T, 2>& u, index_t steps, count_until stage = {}) {
  st::evolve<4>(steps, st::edge::wrap, u, st::step_number, st::stage<0, 1>(stage));
}

}  // namespace evolving

using namespace evolving;

TEST_CASE_TEMPLATE("evolve: tiered arrays agree with plain loops", Space, TIERED_SPACES) {
  if constexpr (std::is_same_v<Space, st::device>) {
    try_tiered<Space, trial<word, 2, true, edges::maps>>(24 * seeds);
    try_tiered<Space, trial<word, 3, true, edges::mixed>>(8 * seeds);
  } else {
    try_tiered<Space, trial<word, 2, true, edges::maps>, true>(12 * seeds);
    try_tiered<Space, trial<word, 2, false, edges::none>>(12 * seeds);
  }
}

TEST_CASE("evolve: a tile is fetched once for many steps") {
  const st::cache cache = cache_of(160_KiB);
  const auto u = cache.temporary<int, 2>({256, 256}, {.chunks = {32, 32}});
  st::fill(u, 0);
  longs progress;
  cache.on_progress([&](index_t done, index_t total) { progress.push_back(100 * done / total); });
  st::evolve(16, st::edge::wrap, u, st::step_number, st::stage<0, 1>(count_until{}));
  cache.on_progress(nullptr);
  // A sweep for each step would write the array 16 times.
  CHECK(cache.stats().bytes_written <= 4 * 4 * u.size());
  CHECK(std::ranges::is_sorted(progress));
  CHECK(progress.back() == 100);
  CHECK(st::all_of(u == 16));
}

TEST_CASE("evolve: a budget too small for one step's margins is named, and loses nothing") {
  const workspace dir;
  const auto reach_far = [](const auto& u) {
    st::evolve(3, st::edge::wrap, u, st::step_number, st::stage<100>(count_until{}));
  };
  st::zarr::save(dir / "u.zarr", st::array<int, 2>({128, 128}), {.chunks = {32, 32}});
  std::string text;
  {
    const st::cache cache = cache_of(96_KiB);
    const auto u = cache.open<int, 2>(dir / "u.zarr");
    st::fill(u, 7);
    text = message_of<st::memory_error>([&] { reach_far(u); });
  }
  const std::string opening = "budget of at least ";
  REQUIRE_MESSAGE(has(text, opening), text);
  const st::cache enough = cache_of(std::stol(text.substr(text.find(opening) + opening.size())));
  const auto u = enough.open<int, 2>(dir / "u.zarr");
  CHECK(st::all_of(u == 7));
  const auto copy = enough.temporary<int, 2>({128, 128});
  const auto add = st::stage<0>([](auto& to, auto& from) { to += from(0, 0); });
  CHECK_THROWS_AS(st::evolve(1, u, u.as_const(), add), st::overlap_error);
  CHECK_THROWS_AS(st::evolve(1, copy.slice(st::range(1, 3)), u.as_const(), add), st::shape_error);
}

TEST_CASE("evolve: files stay as at their last flush if it throws or is killed") {
  const workspace dir;
  const auto start = counting(st::shape{96, 96});
  st::zarr::save(dir / "u.zarr", start, {.chunks = {32, 32}});
  st::npy::save(dir / "u.npy", start);
  for (const std::string name : {"u.zarr", "u.npy"}) {
    const auto stored = [&] { return elements(cache_of(1_MiB).open<const int, 2>(dir / name)); };
    for (const index_t last : {0, 5, 9, 15}) {
      CAPTURE(name);
      CAPTURE(last);
      const auto fail_in = [&](bool kills) {
        count_on(cache_of(96_KiB).open<int, 2>(dir / name), 16, {last, kills});
        return true;
      };
      CHECK_THROWS_WITH(fail_in(false), "stop");
      CHECK(stored() == elements(start));
      {
        // Here the array outlives the exception.
        const auto u = cache_of(96_KiB).open<int, 2>(dir / name);
        CHECK_THROWS_WITH(count_on(u, 16, {last}), "stop");
      }
      CHECK(stored() == elements(start));
      if (st::has_gpu()) continue;  // a forked child cannot use CUDA, so it would fail too early
      CHECK(!holds_in_child([&] { return fail_in(true); }));
      CHECK(stored() == elements(start));
    }
    count_on(cache_of(96_KiB).open<int, 2>(dir / name), 96);
    CHECK(stored() == elements(st::eval(start + 96)));
  }
}

TEST_CASE("evolve: what is written after it threw needs a flush, or else the program fails") {
  const workspace dir;
  st::zarr::save(dir / "u.zarr", st::array<int, 2>({96, 96}), {.chunks = {32, 32}});
  const auto failures_at_exit = [&](bool retries, bool flushes) {
    {
      const auto u = cache_of(96_KiB).open<int, 2>(dir / "u.zarr");
      CHECK_THROWS_WITH(count_on(u, 16, {15}), "stop");
      if (retries) st::fill(u, 7);
      if (flushes) u.flush();
    }
    // The failures are taken back, so that this program can still exit with status 0.
    auto& failures = st::detail::per_process<st::detail::exit_state>().failures;
    const auto count = failures.get();
    failures.add(-count);
    return count;
  };
  CHECK(failures_at_exit(false, false) == 0);
  CHECK(failures_at_exit(true, false) == 1);
  CHECK(st::all_of(st::zarr::load<int, 2>(dir / "u.zarr") == 0));
  CHECK(failures_at_exit(true, true) == 0);
  CHECK(st::all_of(st::zarr::load<int, 2>(dir / "u.zarr") == 7));
}

TEST_CASE("evolve: a packed file rounds only the final result") {
  const workspace dir;
  put(dir / "u.zarr/.zarray",
      R"({"zarr_format": 2, "shape": [8, 8], "chunks": [8, 8], "dtype": "<i2",
      "compressor": null, "filters": null, "order": "C", "fill_value": null})");
  put(dir / "u.zarr/.zattrs", R"({"scale_factor": 32.0})");
  count_on(cache_of(1_MiB).open<float, 2>(dir / "u.zarr"), 64);
  CHECK(st::zarr::load<float, 2>(dir / "u.zarr")(3, 3) == 64);
}

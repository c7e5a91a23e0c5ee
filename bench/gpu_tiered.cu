// The tiered cases on the GPU, under a device budget of 2 GiB.
#include "cases/tiered.hpp"
#include "harness/gpu_backend.hpp"

namespace bench {
namespace {

struct triad_of {
  STRATA_HD void operator()(float& c, float a, float b) const { c = triad(a, b); }
};

struct gpu_tiered : tiered_workbench<st::device> {
  const index_t budget = scaled(2048);

  /// Three arrays that take three quarters of the budget.
  void resident() {
    if (!given.wants("tiered_resident")) return;
    const st::cache cache({.device = budget});
    const st::shape shape{budget / 16};
    const auto make = [&](std::uint64_t seed) {
      const auto t = cache.temporary<float, 1, st::device>(shape);
      randomise(t, seed);
      return t;
    };
    const tiered a = make(1), b = make(2), c = make(3);
    const auto plain_a = st::to<st::device>(a), plain_b = st::to<st::device>(b);
    st::array<float, 1, st::device> plain_c(shape);
    const double bytes = 12.0 * double(shape[0]);
    add("tiered_resident",
        {{"Strata", [&] { st::foreach(c, a, b, triad_of{}); }},
         {"triad", [&] { st::foreach(plain_c, plain_a, plain_b, triad_of{}); }}},
        gpu_seconds, bytes, bytes);
    if (st::count_nonzero(st::to<st::device>(c) != plain_c) != 0)
      throw std::runtime_error("tiered_resident: Strata got it wrong");
  }

  /// Four times the budget, held in the pinned tier.
  void beyond_the_device() {
    if (!given.wants("tiered_stream") && !given.wants("tiered_cyclic") &&
        !given.wants("tiered_update"))
      return;
    const st::cache cache({.device = budget, .pinned = budget * 9 / 2, .host = 0});
    const auto x = cache.temporary<float, 1, st::device>({budget});
    randomise(x, 1);
    double wanted = total(budget, 1);
    const double bytes = 4.0 * double(budget);

    const index_t piece = budget / 2;
    st::array<char, 2, st::pinned> here({2, piece});
    st::array<char, 2, st::device> there({2, piece});
    const st::stream up, down;
    const auto transfer = [&](bool both_ways) {
      check(
          cudaMemcpyAsync(there.data(), here.data(), piece, cudaMemcpyDefault, up.native_handle()));
      if (both_ways)
        check(cudaMemcpyAsync(here.data() + piece, there.data() + piece, piece, cudaMemcpyDefault,
                              down.native_handle()));
      st::sync();
    };
    check_sum("tiered_stream", x, wanted);
    if (given.wants("tiered_stream")) {
      add("tiered_stream",
          {{"Strata", [&] { check_sum("tiered_stream", x, wanted); }},
           {"pinned upload", [&] { transfer(false); }}},
          wall_seconds, bytes, double(piece));
    }
    if (given.wants("tiered_cyclic")) cyclic(cache, x.slice(st::range(0, budget / 16 * 5)));
    if (given.wants("tiered_update")) {
      const auto update = [&] {
        x += 1;
        wanted += double(budget);
      };
      add("tiered_update", {{"Strata", update}, {"upload and download", [&] { transfer(true); }}},
          wall_seconds, 2 * bytes, 2.0 * double(piece));
      check_sum("tiered_update", x, wanted);
    }
  }

  /// The ratio is the data's size over the most that a pass after the first moves.
  void cyclic(const st::cache& cache, const tiered& x) {
    const double wanted = total(x.size(), 1);
    const auto moved = [&] {
      return cache.stats().bytes_uploaded + cache.stats().bytes_downloaded;
    };
    check_sum("tiered_cyclic", x, wanted);
    index_t most = 1;
    const int passes = 9;
    const double seconds = wall_seconds([&] {
                             for (int pass = 0; pass < passes; ++pass) {
                               const index_t before = moved();
                               check_sum("tiered_cyclic", x, wanted);
                               most = std::max(most, moved() - before);
                             }
                           }) /
                           passes;
    const double bytes = 4.0 * double(x.size());
    out.results.push_back({"tiered_cyclic",
                           backend,
                           seconds,
                           bytes / seconds * 1e-9,
                           "bytes moved",
                           bytes / double(most),
                           {{"bytes moved", double(most) / seconds * 1e-9}}});
  }
};

}  // namespace

void run_gpu_tiered_cases(const options& given, report& out) {
  if (!st::has_gpu()) return;
  gpu_tiered cases{{given, out, "gpu"}};
  cases.resident();
  cases.beyond_the_device();
  cases.disk();
}

}  // namespace bench

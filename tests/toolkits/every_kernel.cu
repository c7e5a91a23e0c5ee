// Uses each of Strata's kernels and each of its calls to CUB once, and checks the results. CI
// builds it with the oldest CUDA toolkit that Strata supports, which has no time to build all the
// tests.
#include <cuda_fp16.h>

#include <cstdio>
#include <strata/algorithm.hpp>
#include <strata/evolve.hpp>
#include <strata/grid.hpp>
#include <strata/jit.hpp>
#include <strata/statistics.hpp>
#include <strata/tiered.hpp>

namespace st = strata;
using st::index_t;

template <class T, int N>
using on_card = st::array<T, N, st::device>;

constexpr int rows = 96;
constexpr int columns = 200;
int failures = 0;

/// Compares each element of a result with `wanted(row, column)`.
template <class Result, class Wanted>
void expect(const char* what, const Result& result, const Wanted& wanted) {
  const auto got = st::to<st::host>(result);
  const index_t width = got.extent(Result::rank - 1);
  index_t wrong = got.size() == 0 ? 1 : 0;
  for (index_t k = 0; k != got.size(); ++k) wrong += got.data()[k] != wanted(k / width, k % width);
  std::printf("%-28s%s\n", what, wrong == 0 ? "ok" : "WRONG");
  failures += wrong != 0;
}

int number(index_t i, index_t j) { return static_cast<int>(i * columns + j); }

void loops(const on_card<int, 2>& a) {
  expect("aligned, rows and general", st::eval(a.flipped(1) + 2 * a),
         [](index_t i, index_t j) { return number(i, columns - 1 - j) + 2 * number(i, j); });
  expect("transpose", st::eval(a.transposed() + 0.5 * a.transposed()),
         [](index_t i, index_t j) { return 1.5 * number(j, i); });

  on_card<int, 2> b(a.shape());
  st::foreach(b, st::windows(a, 1, st::edge::wrap), STRATA_FN((int& y, auto w) { y = w(1, -1); }));
  expect("stencil", b,
         [](index_t i, index_t j) { return number((i + 1) % rows, (j + columns - 1) % columns); });

  for (const index_t side : {1504, 1505}) {
    on_card<std::uint8_t, 2> cells({side, side});
    st::foreach(cells, st::indices,
                STRATA_FN((std::uint8_t& x, st::coords<2> at) { x = (at[0] + 3 * at[1]) % 64; }));
    const auto next = STRATA_FN((auto w) { return w(1, -1); });
    expect(
        side % 2 == 0 ? "aligned pencils" : "unaligned pencils",
        st::eval(st::map(st::windows(cells, 1, st::edge::wrap), next)),
        [=](index_t i, index_t j) { return ((i + 1) % side + 3 * ((j + side - 1) % side)) % 64; });
  }

  on_card<int, 2> ages({1500, 1024});
  st::evolve(9, st::edge::nearest, ages, st::stage<1>(STRATA_FN((auto& u) { u = u(1, -1) + 1; })));
  expect("evolve", ages, [](index_t, index_t) { return 9; });

  st::foreach(st::lanes(b, 1), st::lanes(a, 1), STRATA_FN((auto to, auto from) {
                for (index_t k = 0; k != to.size(); ++k) to(k) = from(k) - from(0);
              }));
  expect("subarrays", b, [](index_t, index_t j) { return j; });
  expect("reduce", st::max(a, 0), [](index_t, index_t j) { return number(rows - 1, j); });

  on_card<__half, 1> count({1});
  const auto counter = count.view();
  st::foreach(st::gpu, st::box(st::shape{100}),
              STRATA_FN((st::coords<1>) { st::atomic_add(counter(0), __half(1.0f)); }));
  expect("atomics", st::eval(st::cast<float>(count)), [](index_t, index_t) { return 100; });
}

void algorithms(const on_card<int, 2>& a) {
  const auto flat = a.reshaped(st::shape{rows * columns});
  const auto in_order = [](index_t, index_t j) { return j; };
  auto line = st::eval(flat.flipped(0));
  expect("radix sort with indices", st::argsort(line),
         [](index_t, index_t j) { return rows * columns - 1 - j; });
  st::sort(line);
  expect("radix sort", line, in_order);

  auto table = st::eval(a.flipped(1));
  expect("row sort with indices", st::argsort(table, 1),
         [](index_t, index_t j) { return columns - 1 - j; });
  st::sort(table, 1);
  expect("row sort", table, number);

  expect("scan", st::cumsum(flat), [](index_t, index_t j) { return j * (j + 1) / 2; });
  expect("select", st::extract(flat % 3 == 0, flat), [](index_t, index_t j) { return 3 * j; });
  expect("bincount", st::bincount(a % 8, 8), [](index_t, index_t) { return rows * columns / 8; });
}

void groups_and_ghosts(const on_card<int, 2>& a) {
  std::vector<int> halves(columns, 1);
  std::fill_n(halves.begin(), columns / 2, 0);
  expect("segments and spans", st::max(a, st::by(halves, 2, 1)),
         [](index_t i, index_t j) { return number(i, (j + 1) * columns / 2 - 1); });
  expect("quantile", st::quantile(a, 1.0, 0),
         [](index_t, index_t j) { return number(rows - 1, j); });

  st::field<int, 2, st::device> u(st::grid<2>({1, columns}, {.ghosts = {1, 0}}));
  st::copy(u.view(), a.slice(st::range(0, 1)));
  u.set_wall(0, st::side::low, st::wall::odd);
  st::update_ghosts(st::shape{1, 0}, u);
  st::foreach(u.points(), u, st::windows(u, st::shape{1, 0}),
              STRATA_FN((int& x, const auto& w) { x = w(-1, 0); }));
  expect("moves", u.view(), [](index_t, index_t j) { return -j; });
}

void library(const on_card<int, 2>& a) {
  st::cache cache;
  auto tiered = cache.temporary<int, 2, st::device>(a.shape(), {.chunks = {32, 64}});
  tiered += a;
  const st::jit::elementwise twice("int& x", "x *= 2;");
  twice(tiered);
  expect("tiers and formulas", tiered, [](index_t i, index_t j) { return 2 * number(i, j); });

  // NVRTC compiles this whether or not there is a GPU.
  const st::jit::module compiled("struct pair { int a, b; }; __global__ void nothing() {}");
  failures += compiled.size_of("pair") != 8;
}

int main() {
  on_card<int, 2> a({rows, columns});
  st::foreach(a, st::indices, STRATA_FN((int& x, st::coords<2> at) {
                x = static_cast<int>(at[0] * columns + at[1]);
              }));
  loops(a);
  algorithms(a);
  groups_and_ghosts(a);
  library(a);
  return failures == 0 ? 0 : 1;
}

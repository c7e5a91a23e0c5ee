// A gibibyte between chunkings. It needs three times that of disk.
#include "../support/tiered.hpp"

TEST_CASE("rows become columns within the budget") {
  const index_t n = 16384;
  const st::cache cache({.host = 64_MiB});
  const auto rows = cache.temporary<int, 2>({n, n}, {.chunks = {1, n}});
  const auto columns = cache.temporary<int, 2>({n, n}, {.chunks = {n, 1}});
  st::foreach(st::discard(rows), st::indices,
              [=](int& x, st::coords<2> i) { x = int(i[0] * n + i[1]); });
  st::copy(columns, rows);
  CHECK(cache.stats().bytes_read <= 2_GiB);
  CHECK(st::reduce(index_t{0}, st::plus, columns, st::indices,
                   [=](int x, st::coords<2> i) { return x == i[0] * n + i[1] ? 1 : 0; }) == n * n);
  CHECK(within_budgets(cache));
}

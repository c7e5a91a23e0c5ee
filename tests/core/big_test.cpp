// Loops past 32-bit counts and offsets. They need 5 GiB of memory.
#include <algorithm>
#include <strata/algorithm.hpp>

#include "../support/matrix.hpp"

TEST_CASE_TEMPLATE("each of 2^32 + 5 bytes is incremented once", On, on_gpu, on_cpu) {
  st::array<char, 1, typename On::space> a({(index_t{1} << 32) + 5});
  st::foreach(On::executor, a, increment{});
  index_t ones = 0;
  for (index_t first = 0; first < a.size(); first += 1 << 28) {
    const auto piece = st::to<st::host>(a.slice(st::range(first, first + (1 << 28))));
    ones += std::count(piece.data(), piece.data() + piece.size(), 1);
  }
  CHECK(ones == a.size());
}

TEST_CASE_TEMPLATE("every 2^20th byte of 5 GiB is read", On, on_gpu, on_cpu) {
  st::array<unsigned char, 1, typename On::space> a({index_t{5} << 30}, st::uninitialized);
  st::foreach(On::executor, st::discard(a), st::indices, STRATA_FN((unsigned char& x, index_t i) {
                x = static_cast<unsigned char>((i >> 20) * 7 + (i >> 28) + i);
              }));
  const auto sparse = elements(a.slice(st::range(0, st::none, 1 << 20)).flipped(0));
  std::vector<unsigned char> wanted;
  for (int k = 5119; k >= 0; --k) wanted.push_back(static_cast<unsigned char>(k * 7 + k / 256));
  CHECK(sparse == wanted);
}

TEST_CASE_TEMPLATE("2^31 + 5 bytes are summed and searched", On, on_gpu, on_cpu) {
  const index_t size = (index_t{1} << 31) + 5;
  st::array<unsigned char, 1, typename On::space> a({size}, 1);
  CHECK(st::sum(On::executor, a) == 2147483653);
  st::fill(a.slice(size - 2), 2);
  CHECK(st::argmax(On::executor, a) == size - 2);
}

#ifdef __CUDACC__
TEST_CASE("the GPU scans, selects and sorts rows of over 2^31 bytes" *
          doctest::skip(!st::has_gpu() || st::devices()[0].memory_free < (index_t{24} << 30))) {
  const index_t rows = (1 << 21) + 1;
  st::array<unsigned char, 2, st::device> a({rows, 1024}, 1);
  const auto flat = a.reshaped(st::shape{a.size()});
  CHECK(st::cumsum(flat).at(a.size() - 1) == static_cast<unsigned long>(a.size()));

  st::fill(a.slice(st::all, 0), 2);
  const auto ones = st::extract(flat == 1, flat);
  CHECK(ones.size() == rows * 1023);
  CHECK(st::count_nonzero(ones != 1) == 0);
  CHECK(st::sum(st::extract(flat == 2, flat)) == static_cast<unsigned long>(2 * rows));

  st::sort(a, 1);
  CHECK(st::count_nonzero(a.slice(st::all, 1023) == 2) == rows);
}
#endif

// Loops past 32-bit counts and offsets. They need 5 GiB of memory.
#include <algorithm>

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

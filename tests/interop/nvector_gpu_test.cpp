// foreach_aligned_gpu. Under nvcc its lambdas are for the device alone, so the tests need a GPU.
#include "../support/matrix.hpp"
#include "nvector.h"

using nvector::collect, nvector::foreach_aligned_gpu, nvector::Slice;
using std::size_t;

template <class T, size_t Dim, bool OnlyDevice = false>
using grid = nvector::Vector<T, Dim, cudatools::vector<T, OnlyDevice>>;

#ifdef USE_CUDA
#define NEEDS_GPU doctest::skip(!st::has_gpu())
#else
#define NEEDS_GPU doctest::skip(false)
#endif

TEST_CASE("foreach_aligned_gpu: the host reads the results at once" * NEEDS_GPU) {
  constexpr size_t n = 300001;
  grid<float, 1> a(2, n);
  grid<double, 1> b(1, n);
  cudatools::vector<int> table(2);
  table[1] = 10;
  const auto captured = table.pointer();
  foreach_aligned_gpu(collect(a, b), [=] CUDA_DEVICE(size_t i, float x, double& y) {
    y += x * double(i) + captured[i % 2];
  });
  size_t wrong = 0;
  for (size_t i = n; i-- > 0;) wrong += b(i) == double(1 + 2 * i + i % 2 * 10) && a(i) == 2 ? 0 : 1;
  CHECK(wrong == 0);
}

TEST_CASE("foreach_aligned_gpu: begin and stride, and inputs that overlap" * NEEDS_GPU) {
  grid<int, 2> all(0, 4, 4);
  nvector::View<int, 2, int*> inner(all.data().begin(), Slice{1, 2, 4}, Slice{1, 2, 1});
  const auto add = [] CUDA_DEVICE(size_t i, const int& x, int& y) { y += x + 1 + int(i); };
  foreach_aligned_gpu(collect(inner, inner), add);
  CHECK(ints(all.begin(), all.end()) == ints{0, 0, 0, 0, 0, 1, 2, 0, 0, 3, 4, 0, 0, 0, 0, 0});

  grid<int, 2, true> from(0, 130, 70), to(0, 70, 130);
  st::copy(from.view(), counting(st::shape{130, 70}));
  from.swap_dims(0, 1);
  foreach_aligned_gpu(collect(from, to), add);
  ints wanted;
  for (int i = 0; i < 70 * 130; ++i) wanted.push_back(i % 130 * 70 + i / 130 + 1 + i);
  CHECK(elements(to.view()) == wanted);
}

TEST_CASE("foreach_aligned_gpu: the host reads at once through a captured pointer" * NEEDS_GPU) {
  constexpr size_t n = 1 << 22;
  const grid<char, 1, true> many(0, Slice{0, n, 0});
  cudatools::vector<size_t> last(1);
  const auto result = last.pointer();
  foreach_aligned_gpu(collect(many), [=] CUDA_DEVICE(size_t i, char) {
    if (i == n - 1) *result = i;
  });
  CHECK(last[0] == n - 1);
}

TEST_CASE("foreach_aligned_gpu: no elements, and unequal shapes") {
  grid<int, 2> none(0, 0, 3), a(1, 2, 3), b(1, 3, 2);
  const auto clear = [] CUDA_DEVICE(size_t, int& x, int) { x = 0; };
  CHECK_NOTHROW(foreach_aligned_gpu(collect(none, none), clear));
  CHECK_THROWS_AS(foreach_aligned_gpu(collect(a, b), clear), std::runtime_error);
  CHECK(a(0, 0) == 1);
}

TEST_CASE("foreach_aligned_gpu: the index has 64 bits" * doctest::test_suite("big") * NEEDS_GPU) {
  // One repeated element, so that it takes no memory.
  grid<size_t, 1, true> last(0, 1);
  const size_t n = (size_t{1} << 32) + 5;
  const grid<char, 1, true> many(0, Slice{0, n, 0});
  const auto result = last.data().pointer();
  foreach_aligned_gpu(collect(many), [=] CUDA_DEVICE(size_t i, char) {
    if (i == n - 1) *result = i;
  });
  CHECK(last.view().at(0) == n - 1);
}

#ifdef USE_CUDA
TEST_CASE("foreach_aligned_gpu: memory on the wrong side, or no GPU, is an error") {
  ints ordinary(4);
  nvector::View<int, 1, int*> v(ordinary.data(), 4);
  const auto clear = [] CUDA_DEVICE(size_t, int& x) { x = 0; };
  CHECK(has(message_of<cudatools::exception>([&] { foreach_aligned_gpu(collect(v), clear); }),
            st::has_gpu() ? "points to host memory" : "needs a GPU"));
  grid<int, 1, true> card(0, 4);
  if (st::has_gpu()) CHECK_THROWS_AS(card.foreach_parallel([](size_t, int) {}), st::device_error);
}
#endif

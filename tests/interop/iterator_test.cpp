// Views in the standard algorithms and, under nvcc, in Thrust's.
#include <ranges>

#include "../support/matrix.hpp"

#ifdef __CUDACC__
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>
#endif

static_assert(std::ranges::random_access_range<st::view<const int, 3>> &&
              std::ranges::sized_range<st::array<int, 2>> &&
              std::sortable<st::view<int, 2>::iterator>);

TEST_CASE("strided views work in std and std::ranges algorithms") {
  auto a = counting(st::shape{3, 4});
  std::ranges::sort(a.slice(st::all, st::range(0, st::none, 2)), std::greater());
  CHECK(elements(a) == ints{10, 1, 8, 3, 6, 5, 4, 7, 2, 9, 0, 11});
  const auto column = a.slice(st::all, 1).flipped(0);
  std::rotate(column.begin(), column.begin() + 1, column.end());
  CHECK(ints(column.begin(), column.end()) == ints{5, 1, 9});
  CHECK(*std::ranges::max_element(a.transposed()) == 11);
  CHECK(std::ranges::equal(column | std::views::reverse | std::views::take(2), ints{9, 1}));
}

TEST_CASE("Fortran-ordered memory wraps without a copy") {
  ints data(24);
  const st::view<int, 3> v(data.data(), {2, 3, 4}, st::fortran_order);
  CHECK((v.strides() == st::coords{1, 2, 6} && &v(1, 2, 3) == &data[23]));
  CHECK(v.transposed().is_contiguous());
  CHECK_THROWS_AS((st::view<int, 1>(data.data(), {-1}, st::fortran_order)), st::shape_error);
}

#ifdef __CUDACC__
template <class Space>
using system_of =
    typename thrust::iterator_system<typename st::view<int, 2, Space>::iterator>::type;
static_assert(std::is_same_v<system_of<st::device>, thrust::device_system_tag> &&
              std::is_same_v<system_of<st::managed>, thrust::device_system_tag> &&
              std::is_same_v<system_of<st::pinned>, thrust::host_system_tag>);

TEST_CASE("strided views work in Thrust, with or without a policy" *
          doctest::skip(!st::has_gpu())) {
  auto a = counting<st::device>(st::shape{3, 4});
  const auto even = a.slice(st::all, st::range(0, st::none, 2));
  thrust::sort(even.begin(), even.end(), cuda::std::greater<int>());
  CHECK(elements(a) == ints{10, 1, 8, 3, 6, 5, 4, 7, 2, 9, 0, 11});
  CHECK(thrust::reduce(thrust::device, even.begin(), even.end()) == 30);
  const auto turned = a.transposed().as_const();
  const thrust::device_vector<int> dense(turned.begin(), turned.end());
  ints here(12);
  thrust::copy(dense.begin(), dense.end(), here.begin());
  CHECK(here == elements(turned));
  thrust::copy(even.begin(), even.end(), here.begin());
  CHECK(ints(here.begin(), here.begin() + 6) == ints{10, 8, 6, 4, 2, 0});
}
#endif

// Shapes, slicing and the other views, on the host.
#include <algorithm>
#include <complex>
#include <cstdint>
#include <ranges>
#include <sstream>

#include "../property/layouts.hpp"
#include "../support/matrix.hpp"

static_assert(std::is_trivially_copyable_v<st::view<float, 3>>);
static_assert(std::ranges::random_access_range<st::view<float, 2>>);
static_assert(std::is_convertible_v<st::view<int, 1, st::pinned>, st::view<const int, 1>>);
static_assert(std::is_convertible_v<st::array<int, 1, st::managed>&, st::view<int, 1, st::device>>);
static_assert(!std::is_convertible_v<st::view<int, 1, st::pinned>, st::view<int, 1, st::device>>);
static_assert(!std::is_convertible_v<st::view<int, 1, st::device>, st::view<int, 1>>);
static_assert(!std::is_convertible_v<st::view<const int, 1>, st::view<int, 1>>);
static_assert(!std::is_convertible_v<const st::array<int, 1>&, st::view<int, 1>>);

template <class T>
int lesser(const T&, const T&) {
  return 1;
}

TEST_CASE("users' functions do not meet Strata's helpers of the same name") {
  const auto a = counting(st::shape{2});
  CHECK(lesser(st::coords{1}, st::coords{2}) + lesser(a.begin(), a.end()) == 2);
}

TEST_CASE("shapes and coords take any integers") {
  const st::shape s{std::size_t{3}, short{4}};
  const auto [rows, columns] = s;
  CHECK((rows == 3 && columns == 4 && s[-1] == 4));
  CHECK(s == st::shape{3, 4});
  CHECK(s != st::shape{4, 3});
  auto changed = s;
  auto& [first, second] = changed;
  first += second;
  CHECK(changed == st::shape{7, 4});
  const st::coords<1> i{5};
  CHECK((i == 5 && 5U == i && i != 4 && i < 6 && i + 1 == 6 && i == st::coords{5}));
}

TEST_CASE("slices follow NumPy") {
  const auto a = counting(st::shape{10});
  CHECK(elements(a.slice(st::range(st::none, st::none, -2))) == ints{9, 7, 5, 3, 1});
  CHECK(a.slice(st::range(1, -1, -1)).empty());
  CHECK(elements(a.slice(st::range(-99, 99))) == elements(a));
  CHECK(elements(a.slice(st::range(99, -99, -4))) == ints{9, 5, 1});
  CHECK(elements(a.slice(st::range(7, SIZE_MAX))) == ints{7, 8, 9});
  CHECK(elements(a.slice(st::range(2, 9, INT64_MAX))) == ints{2});
  CHECK(elements(a.slice(st::range(2, st::none, INT64_MIN))) == ints{2});
  CHECK(a.slice(-1)() == 9);
  CHECK_THROWS_AS(a.slice(st::range(0, 5, 0)), st::index_error);
  CHECK_THROWS_AS(a.slice(-11), st::index_error);
  CHECK(message_of<st::index_error>([&] { a.slice(10); }) ==
        "slice: index 10 is out of range for axis 0 of extent 10");

  const auto b = counting(st::shape{2, 3, 4});
  CHECK(elements(b.slice(st::ellipsis, 1)) == ints{1, 5, 9, 13, 17, 21});
  CHECK(elements(b.slice(1, st::all, st::range(1, -1))) == ints{13, 14, 17, 18, 21, 22});
  CHECK(b.slice(st::newaxis, 0, st::ellipsis, st::newaxis).shape() == st::shape{1, 3, 4, 1});
}

TEST_CASE("axes are transposed, permuted, flipped, joined and repeated") {
  const auto a = counting(st::shape{2, 3});
  CHECK(elements(a.transposed()) == ints{0, 3, 1, 4, 2, 5});
  CHECK(elements(a.permuted({-1, 0})) == ints{0, 3, 1, 4, 2, 5});
  CHECK(elements(a.flipped(-1)) == ints{2, 1, 0, 5, 4, 3});
  CHECK(elements(a.diagonal()) == ints{0, 4});
  CHECK(elements(a.slice(1).broadcast_to(st::shape{2, 3})) == ints{3, 4, 5, 3, 4, 5});
  CHECK(a.reshaped(st::shape{-1, 2}).shape() == st::shape{3, 2});
  CHECK((a.slice(1).is_contiguous() && !a.transposed().is_contiguous() && a.extent(-1) == 3));
  const auto cube = counting(st::shape{2, 2, 3});
  CHECK(elements(cube.diagonal()) == ints{0, 9, 1, 10, 2, 11});

  CHECK_THROWS_AS(a.permuted({1, -1}), st::index_error);
  CHECK_THROWS_AS(a.flipped(2), st::index_error);
  CHECK_THROWS_AS(a.extent(-3), st::index_error);
  CHECK_THROWS_AS(a.at(2, 0), st::index_error);
  CHECK_THROWS_AS(a.broadcast_to(st::shape{2, 4}), st::shape_error);
  CHECK_THROWS_AS(a.reshaped(st::shape{4, -1}), st::shape_error);
  CHECK_THROWS_AS(a.reshaped(st::shape{-1, -1}), st::shape_error);
  CHECK_THROWS_AS(a.transposed().reshaped(st::shape{6}), st::shape_error);
}

TEST_CASE("reshaped gives a view exactly when strides can express it") {
  int views = 0;
  for (int seed = 0; seed < 2000; ++seed) {
    CAPTURE(seed);
    property::dice d(seed);
    const property::extents from{d.between(1, 4), d.between(1, 4), d.between(1, 6)};
    const auto layout = property::random_layout(d, from, 15, false);
    auto parent = counting(st::shape{layout.parent_size});
    const auto v = property::view_in<int, 3, st::host>(parent.data(), layout);
    const ints flat(v.begin(), v.end());
    const index_t columns = std::gcd(v.size(), d.between(1, 12));
    const index_t rows = v.size() / columns;
    bool affine = true;
    for (index_t k = 0; k < v.size(); ++k) {
      const index_t down = rows > 1 ? flat[columns] - flat[0] : 0;
      const index_t right = columns > 1 ? flat[1] - flat[0] : 0;
      affine = affine && flat[k] == flat[0] + k / columns * down + k % columns * right;
    }
    if (affine) {
      REQUIRE(elements(v.reshaped(st::shape{rows, columns})) == flat);
      ++views;
    } else {
      REQUIRE_THROWS_AS(v.reshaped(st::shape{rows, columns}), st::shape_error);
    }
  }
  CHECK((views > 200 && views < 1800));
}

TEST_CASE("iterators serve standard algorithms on strided views") {
  auto a = counting(st::shape{2, 4});
  std::ranges::sort(a.slice(st::all, st::range(0, 4, 2)), std::greater());
  CHECK(elements(a) == ints{6, 1, 4, 3, 2, 5, 0, 7});
  const st::array<int, 2>::const_iterator first = a.begin();
  CHECK(std::accumulate(first, first + 8, 0) == 28);
  CHECK(*std::ranges::max_element(a.slice(1)) == 7);
}

TEST_CASE("st::complex agrees with std::complex") {
  CHECK(sqrt(st::complex<double>(1, -HUGE_VAL)) == st::complex<double>(HUGE_VAL, -HUGE_VAL));
  CHECK(sqrt(st::complex<double>(5e-324, 0)).real() == std::sqrt(5e-324));
  const auto close = [](st::complex<double> got, std::complex<double> wanted) {
    return std::abs(std::complex<double>(got) - wanted) <= 1e-14 * std::abs(wanted);
  };
  for (const std::complex<double> a : {std::complex(3.0, -4.0), {-2.0, 0.5}, {-9.0, 0.0}}) {
    for (const std::complex<double> b : {std::complex(1e200, 2e200), {0.5, -0.25}, {2.0, 0.0}}) {
      const st::complex<double> x = a;
      const st::complex<double> y = b;
      CHECK((close(x + y, a + b) && close(x - y, a - b) && close(x * y, a * b) &&
             close(x / y, a / b)));
      CHECK((close(sqrt(x), sqrt(a)) && close(exp(x), exp(a)) && close(log(x), log(a))));
      CHECK((close(2.0 * conj(x), 2.0 * conj(a)) && close(norm(x), norm(a)) &&
             close(abs(y), abs(b))));
    }
  }
}

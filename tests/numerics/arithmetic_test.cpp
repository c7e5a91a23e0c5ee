// Arithmetic and conversions at the limits of their types, against NumPy's answers.
#include <cmath>
#include <cstdint>

#include "../support/matrix.hpp"

namespace {

constexpr int least_int = std::numeric_limits<int>::min();
constexpr int greatest_int = std::numeric_limits<int>::max();

template <class On, class Expression>
auto computed_on(const Expression& e) {
  return elements(st::eval(On::executor, e));
}

/// Whether reals beyond both limits of T, just inside them, and NaN are cast as they should be.
template <class T, class Real>
constexpr bool saturates() {
  constexpr T low = std::numeric_limits<T>::min();
  constexpr T high = std::numeric_limits<T>::max();
  constexpr Real limit = 2 * Real(T(high / 2 + 1));
  constexpr Real inside = limit * (1 - std::numeric_limits<Real>::epsilon());
  return st::cast<T>(limit) == high && st::cast<T>(Real(infinite)) == high &&
         st::cast<T>(inside) == T(inside) && st::cast<T>(-2 * limit) == low &&
         st::cast<T>(Real(low)) == low && st::cast<T>(Real(-0.9)) == 0 &&
         st::cast<T>(Real(2.9)) == 2 && st::cast<T>(Real(no_number)) == 0;
}

template <class... T>
bool all_saturate() {
  return ((saturates<T, float>() && saturates<T, double>()) && ...);
}

struct two_shorts {
  short first, second;
};

}  // namespace

TEST_CASE("cast of a number truncates, saturates and makes NaN 0") {
  CHECK(all_saturate<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                     std::uint16_t, std::uint32_t, std::uint64_t>());
  CHECK(st::cast<std::uint8_t>(300) == 255);
  CHECK(st::cast<unsigned>(-1) == 0);
  CHECK(st::cast<int>(~0UL) == greatest_int);
  CHECK(st::cast<bool>(0.5));
  CHECK(st::cast<int>(st::complex<float>(2.5f, 7)) == 2);
}

TEST_CASE_TEMPLATE("cast of elements does the same", On, on_gpu, on_cpu) {
  const auto a = holding<typename On::space>({-2.7f, 3e9f, -infinite, no_number});
  CHECK(computed_on<On>(st::cast<int>(a)) == ints{-2, greatest_int, least_int, 0});
  CHECK(computed_on<On>(st::map(a, STRATA_FN((float x) {
                                  return int{st::cast<std::uint8_t>(x)};
                                }))) == ints{0, 255, 0, 0});
}

TEST_CASE("a scalar that the elements cannot hold is refused, and changes nothing") {
  st::array<std::uint8_t, 1> bytes({2}, 7);
  CHECK(message_of<st::error>([&] { st::fill(bytes, 300); }) ==
        "fill: the scalar 300 does not fit the element type uint8");
  CHECK(has(message_of<st::error>([&] { st::assign(bytes, 300); }), "assign: the scalar 300"));
  CHECK(has(message_of<st::error>([&] { bytes += 300; }), "operator+=: the scalar 300"));
  CHECK(has(message_of<st::error>([] { const st::array<std::uint8_t, 1> a({2}, 300); }),
            "array: the scalar 300"));
  CHECK_THROWS_AS(st::fill(bytes, -1), st::error);
  CHECK_THROWS_AS(st::fill(bytes, no_number), st::error);
  CHECK_THROWS_AS(st::fill(bytes, 2.5), st::error);
  CHECK(bytes(1) == 7);
  st::fill(bytes, 2.0);
  bytes += -1;
  CHECK(bytes(1) == 1);

  st::array<float, 1> reals({1}, 0.1);
  CHECK(has(message_of<st::error>([&] { st::fill(reals, 1e300); }), "1e+300"));
  CHECK_THROWS_AS(reals / 1e40, st::error);
  CHECK(reals(0) == 0.1f);
  st::fill(reals, HUGE_VAL);
  CHECK(reals(0) == infinite);

  st::array<two_shorts, 1> pairs({1}, {3, 4});
  st::fill(pairs, {1, 2});
  CHECK(pairs(0).second == 2);
}

TEST_CASE_TEMPLATE("products of small integers do not overflow", On, on_gpu, on_cpu) {
  using space = typename On::space;
  const st::array<std::uint16_t, 1, space> u({2}, 60000);
  CHECK(st::sum(On::executor, u * u) == 7200000000);
  CHECK(computed_on<On>(u - u * 60000 - (u << 16))[0] == 60000 - 3600000000 - 3932160000);
  const st::array<int, 1, space> a({4}, 30000);
  CHECK(st::dot(On::executor, a, a) == 3600000000);
}

TEST_CASE_TEMPLATE("integer operators are defined for all values", On, on_gpu, on_cpu) {
  using space = typename On::space;
  const auto on = On::executor;
  auto a = holding<space>({7, least_int, -7, -7, 7});
  const auto b = holding<space>({0, -1, 2, 32, 64});
  CHECK(computed_on<On>(st::where(b != 0, a / b, -9)) == ints{-9, least_int, -3, 0, 0});
  CHECK(computed_on<On>(a % b) == ints{0, 0, -1, -7, 7});
  CHECK(computed_on<On>(a << b) == ints{7, 0, -28, 0, 0});
  CHECK(computed_on<On>(a >> b) == ints{7, -1, -2, -1, 0});
  CHECK(st::min(on, -st::abs(a)) == least_int);
  a /= b;
  CHECK(elements(a) == ints{0, least_int, -3, 0, 0});
}

TEST_CASE("a negative integer stays negative beside an unsigned one") {
  const auto a = holding<st::host>({-7, -7});
  const auto u = holding<st::host>({2U, 0U});
  CHECK(computed_on<on_cpu>(a * u + a / u + a % u) == longs{-18, 0});
  CHECK(computed_on<on_cpu>(st::where(u, a, u)) == longs{-7, 0});
  CHECK(st::dot(a, u) == -14);
  CHECK(computed_on<on_cpu>(holding<st::host>({~0UL}) / a)[0] == -2635249153387078802);
}

TEST_CASE_TEMPLATE("integers and reals compare by value", On, on_gpu, on_cpu) {
  using space = typename On::space;
  const auto i = holding<space>({16777217, 16777219, 16777220, greatest_int, 0});
  const auto f = holding<space>({16777216.0f, 16777220.0f, 16777220.0f, 0x1p31f, no_number});
  // Each comparison gives one decimal digit. A scalar is rounded to the elements' type, as in
  // NumPy.
  CHECK(computed_on<On>(1000 * (i < f) + 100 * (i == f) + 10 * (i >= f) + (f == 16777217)) ==
        ints{11, 1000, 110, 1000, 0});
  CHECK(same_numbers(computed_on<On>(st::maximum(i, f)),
                     {16777217, 16777220, 16777220, 0x1p31, no_number}));
  CHECK(st::all_of(On::executor, holding<space>({(1L << 53) + 1}) > 0x1p53));
}

TEST_CASE("long double keeps its precision") {
  const auto a = holding<st::host>({2.0L});
  CHECK(computed_on<on_cpu>(st::sqrt(a))[0] == std::sqrt(2.0L));
}

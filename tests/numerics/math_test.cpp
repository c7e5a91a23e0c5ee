// The mathematical functions: their accuracy, that an element's bits do not depend on the loop that
// computes it, and their use on plain numbers.
#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstring>
#include <random>

#include "../support/matrix.hpp"

namespace {

namespace sd = st::detail;

// Each function as a type. `exact` is the C library's, in long double.
#define MATH_FUNCTION(name, ...)                                              \
  struct name##_of {                                                          \
    template <class T>                                                        \
    STRATA_INLINE static T ours(T x, [[maybe_unused]] T y) {                  \
      return st::name(__VA_ARGS__);                                           \
    }                                                                         \
    static long double exact(long double x, [[maybe_unused]] long double y) { \
      return std::name(__VA_ARGS__);                                          \
    }                                                                         \
  };
MATH_FUNCTION(sqrt, x)
MATH_FUNCTION(exp, x)
MATH_FUNCTION(log, x)
MATH_FUNCTION(log10, x)
MATH_FUNCTION(pow, x, y)
MATH_FUNCTION(hypot, x, y)
MATH_FUNCTION(sin, x)
MATH_FUNCTION(cos, x)
MATH_FUNCTION(tan, x)
MATH_FUNCTION(asin, x)
MATH_FUNCTION(acos, x)
MATH_FUNCTION(atan, x)
MATH_FUNCTION(atan2, x, y)
MATH_FUNCTION(sinh, x)
MATH_FUNCTION(cosh, x)
MATH_FUNCTION(tanh, x)
#undef MATH_FUNCTION

/// Every pair of special values, and seeded pairs from the ranges where the functions are hard.
template <class T>
struct math_arguments {
  math_arguments() {
    using limits = std::numeric_limits<T>;
    const T overflow = std::log(limits::max());
    std::vector<T> special{0, 0.5, 1, 2, 2.5, 3, 0x1p20, 0x1p26, overflow, overflow + T(0.5)};
    special.insert(special.end(), {limits::denorm_min(), limits::min(), limits::max(),
                                   limits::infinity(), limits::quiet_NaN(), 1 + limits::epsilon(),
                                   1 / limits::epsilon() + 1, 2 / limits::epsilon() + 2});
    special.push_back(16367173 * 0x1p72f);  // this float is very near a multiple of pi / 2
    for (const T a : special) {
      for (const T b : special) {
        x.insert(x.end(), {a, a, -a, -a});
        y.insert(y.end(), {b, -b, b, -b});
      }
    }

    std::mt19937_64 random(16);
    const auto up_to = [&](double size) {
      return std::uniform_real_distribution(-size, size)(random);
    };
    const auto any_bits = [&] {
      return std::bit_cast<T>(static_cast<sd::unsigned_t<sizeof(T)>>(random()));
    };
    for (int i = 0; i != 20001; ++i) {
      const double quarters = std::round(std::exp2(11 + up_to(11)));
      const double firsts[] = {any_bits(),
                               up_to(1.5),
                               up_to(10),
                               up_to(1.06 * overflow),
                               up_to(1) * std::exp2(up_to(30)),
                               1 + up_to(1) * std::exp2(up_to(25) - 25),
                               quarters * std::acos(0.0)};
      const double first = firsts[i % 7];
      // The last of these spreads the results of pow over the whole range.
      const double seconds[] = {any_bits(), std::round(up_to(40)), first * up_to(2),
                                up_to(1.06 * overflow) / std::log(std::abs(first))};
      x.push_back(static_cast<T>(first));
      y.push_back(static_cast<T>(seconds[i % 4]));
    }
  }

  std::vector<T> x, y;
};

/// The error in units of the last place. It is infinite if a NaN, a zero or a sign is wrong.
template <class T>
double ulps(T got, long double exact) {
  using limits = std::numeric_limits<T>;
  constexpr double wrong = std::numeric_limits<double>::infinity();
  if (std::isnan(got) || std::isnan(exact)) return std::isnan(got) && std::isnan(exact) ? 0 : wrong;
  if (std::signbit(got) != std::signbit(exact)) return wrong;
  if (exact == 0 || std::isinf(static_cast<T>(exact)))
    return got == static_cast<T>(exact) ? 0 : wrong;
  const int exponent = std::max(std::ilogb(exact), limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(got - exact), limits::digits - 1 - exponent));
}

template <class T>
bool same_bits(const std::vector<T>& a, const std::vector<T>& b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(T)) == 0;
}

/// A loop to compile for each instruction set, as the CPU's back end compiles its own.
template <class Function>
struct math_row {
  template <sd::isa, class T>
  STRATA_INLINE static void run(T* to, const T* x, const T* y, std::size_t count) {
    STRATA_INDEPENDENT
    for (std::size_t i = 0; i < count; ++i) to[i] = Function::ours(x[i], y[i]);
  }
};

template <class Function, class T>
__attribute__((noinline)) T outside_any_loop(T x, T y) {
  return Function::ours(x, y);
}

template <class Function, class T>
void check_function() {
  CAPTURE(sizeof(T));
  const math_arguments<T> given;
  const std::size_t count = given.x.size();
  std::vector<T> singly(count);
  std::size_t worst = 0;
  double error = 0;
  for (std::size_t i = 0; i != count; ++i) {
    singly[i] = outside_any_loop<Function>(given.x[i], given.y[i]);
    const double here = ulps(singly[i], Function::exact(given.x[i], given.y[i]));
    if (here > error) worst = i;
    error = std::max(error, here);
  }
  CHECK_MESSAGE(error <= 4, "at ", given.x[worst], " and ", given.y[worst]);

  using versions = sd::multiversioned<math_row<Function>, T*, const T*, const T*, std::size_t>;
  for (int set = 0; set <= static_cast<int>(sd::best_isa()); ++set) {
    // Short rows put the elements in the loops that take the remainder.
    for (const std::size_t length : {count, std::size_t{31}}) {
      std::vector<T> in_rows(count);
      for (std::size_t i = 0; i < count; i += length) {
        versions::compiled_for(static_cast<sd::isa>(set))(&in_rows[i], &given.x[i], &given.y[i],
                                                          std::min(length, count - i));
      }
      CHECK_MESSAGE(same_bits(in_rows, singly), "instruction set ", set, ", rows of ", length);
    }
  }
}

}  // namespace

TEST_CASE_TEMPLATE("a function is within 4 ulp, with the same bits in every instruction set",
                   Function, sqrt_of, exp_of, log_of, log10_of, pow_of, hypot_of, sin_of, cos_of,
                   tan_of, asin_of, acos_of, atan_of, atan2_of, sinh_of, cosh_of, tanh_of) {
  check_function<Function, float>();
  check_function<Function, double>();
}

TEST_CASE_TEMPLATE("an expression has the same bits in every layout and on every CPU executor", T,
                   float, double) {
  const math_arguments<T> given;
  const index_t rows = static_cast<index_t>(given.x.size()) / 101;
  const st::view<const T, 2> x(given.x.data(), {rows, 101});
  std::vector<T> expected;
  for (const T element : x) expected.push_back(st::exp(st::sin(element)));

  const auto computed_into = [&](auto executor, st::view<T, 2> to) {
    st::fill(to, 0);
    st::assign(executor, to, st::exp(st::sin(x)));
    return elements(to);
  };
  st::array<T, 2> wide({rows, 202});
  st::array<T, 2> turned({101, rows});
  const st::view<T, 2> sliced = wide.slice(st::all, st::range(3, 104));
  const st::view<T, 2> strided = wide.reshaped(st::shape{rows, 101, 2}).slice(st::all, st::all, 1);
  for (const st::view<T, 2>& to : {sliced, sliced.flipped(1), strided, turned.transposed()}) {
    CHECK(same_bits(computed_into(st::cpu.threads(3), to), expected));
    CHECK(same_bits(computed_into(st::serial, to), expected));
  }
}

TEST_CASE_TEMPLATE("results that the type can hold are exact", T, float, double) {
  constexpr index_t limit = index_t{1} << std::numeric_limits<T>::digits;
  int wrong = 0;
  for (index_t base = 2; base != 1000; ++base) {
    T count = 1;
    for (index_t power = base; power < limit; power *= base, ++count) {
      wrong += st::pow(static_cast<T>(base), count) != static_cast<T>(power);
      if (base == 10) wrong += st::log10(static_cast<T>(power)) != count;
    }
  }
  CHECK(wrong == 0);
  CHECK(st::pow(T(-2), T(-3)) == T(-0.125));
  CHECK(st::hypot(T(3), T(4)) == 5);
  CHECK(st::exp(T(0)) == 1);
  CHECK(st::cos(T(0)) == 1);
}

namespace {

/// Calls each function once, with a weight that tells it from the others.
#define ALL_FUNCTIONS(in, x)                                                                   \
  (in::sqrt(x) + 2 * in::exp(x) + 3 * in::log(x) + 4 * in::log10(x) + 5 * in::pow(x, x) +      \
   6 * in::hypot(x, 2) + 7 * in::sin(x) + 8 * in::cos(x) + 9 * in::tan(x) + 10 * in::asin(x) + \
   11 * in::acos(x) + 12 * in::atan(x) + 13 * in::atan2(x, 2) + 14 * in::sinh(x) +             \
   15 * in::cosh(x) + 16 * in::tanh(x) + 17 * in::floor(x) + 18 * in::ceil(x))

template <class On>
floats all_functions_of(const floats& given) {
  auto a = holding<typename On::space>(st::shape{given.size()}, given);
  st::foreach(On::executor, a,
              STRATA_FN((float& x) { x = static_cast<float>(ALL_FUNCTIONS(st, x)); }));
  return elements(a);
}

}  // namespace

TEST_CASE_TEMPLATE("the functions take numbers inside a function", On, EVERY_EXECUTOR) {
  const floats given{0.125f, 0.3f, 0.75f, 1.0f};
  const floats got = all_functions_of<On>(given);
  for (std::size_t i = 0; i != given.size(); ++i) {
    CHECK(got[i] == doctest::Approx(ALL_FUNCTIONS(std, double{given[i]})).epsilon(1e-6));
  }
}
#undef ALL_FUNCTIONS

TEST_CASE("numbers have the result types of elements") {
  static_assert(std::is_same_v<decltype(st::exp(1.0f)), float>);
  static_assert(std::is_same_v<decltype(st::exp(std::uint8_t{1})), double>);
  static_assert(std::is_same_v<decltype(st::pow(2.0f, 2.0f)), float>);
  static_assert(std::is_same_v<decltype(st::pow(2.0f, 2)), double>);
  CHECK(st::sqrt(49) == 7);
  CHECK(st::sqrt(st::complex<float>(-4, 0)) == st::complex<float>(0, 2));
#ifndef __CUDACC__  // a GPU has neither of these types
  CHECK(st::exp(1.0L) == std::exp(1.0L));
  CHECK(st::sin(std::complex<double>(1, 2)) == std::sin(std::complex<double>(1, 2)));
#endif
}

TEST_CASE("calls without a namespace are not ambiguous") {
  using namespace strata;
  CHECK(sqrt(4.0) + sqrt(4.0f) + sqrt(4) + pow(2.0f, 2) == 10);
  using namespace std;
  CHECK(sqrt(4.0) + sqrt(4.0f) + sqrt(4) + pow(2.0f, 2) + pow(2, 2) + hypot(3, 4.0) == 19);
  CHECK(sqrt(std::complex<double>(-4, 0)) == std::complex<double>(0, 2));
}

// st::complex against std::complex, where formulas cancel, overflow, underflow or meet a branch
// cut.
#include <cmath>
#include <complex>

#include "../support/matrix.hpp"

namespace {

/// Numbers whose parts are of every size and sign. With `special`, also infinite and NaN.
template <class T>
std::vector<std::complex<T>> awkward_numbers(bool special) {
  using limits = std::numeric_limits<T>;
  std::vector<T> sizes{0,
                       limits::denorm_min(),
                       limits::min(),
                       T(1e-4),
                       T(0.6),
                       T(0.8),
                       1,
                       3,
                       std::log(limits::max()) + T(0.25),
                       limits::max()};
  if (special) sizes.insert(sizes.end(), {limits::infinity(), limits::quiet_NaN()});
  std::vector<std::complex<T>> all;
  for (const T x : sizes) {
    for (const T y : sizes) all.insert(all.end(), {{x, y}, {-x, y}, {x, -y}, {-x, -y}});
  }
  return all;
}

/// Whether `got` is within a few roundings of `wanted`, as measured against `size`.
template <class T>
bool nearly(T got, T wanted, T size) {
  using limits = std::numeric_limits<T>;
  if (std::isnan(wanted)) return std::isnan(got);
  return got == wanted || (std::isfinite(wanted) &&
                           std::abs(got - wanted) <=
                               8 * limits::epsilon() * std::min(std::abs(size), limits::max()) +
                                   2 * limits::denorm_min());
}

/// Whether each part is right on its own, and for a finite `z` has the right sign even if zero.
template <class T>
bool has_parts_of(st::complex<T> got, std::complex<T> wanted, std::complex<T> z) {
  const auto agree = [&](T a, T b) {
    if (std::isfinite(z.real()) && std::isfinite(z.imag())) {
      return nearly(a, b, b) && std::signbit(a) == std::signbit(b);
    }
    // C leaves some signs open beside a NaN.
    return nearly(a, b, b) || (std::isnan(z.imag()) && a == -b);
  };
  return agree(got.real(), wanted.real()) && agree(got.imag(), wanted.imag());
}

}  // namespace

TEST_CASE_TEMPLATE("complex functions are right in each part", T, float, double) {
  for (const std::complex<T> z : awkward_numbers<T>(true)) {
    CAPTURE(z);
    const st::complex<T> own = z;
    CHECK(has_parts_of(exp(own), std::exp(z), z));
    CHECK(has_parts_of(log(own), std::log(z), z));
    CHECK(has_parts_of(sqrt(own), std::sqrt(z), z));
    CHECK(has_parts_of<T>({abs(own), arg(own)}, {std::abs(z), std::arg(z)}, z));
  }
}

TEST_CASE_TEMPLATE("a complex quotient overflows only if the result does", T, float, double) {
  const auto numbers = awkward_numbers<T>(false);
  int wrong = 0;
  for (const std::complex<T> a : numbers) {
    for (const std::complex<T> b : numbers) {
      if (b == T(0)) continue;
      const std::complex<T> wanted(std::complex<long double>(a) / std::complex<long double>(b));
      const T size = std::max(std::abs(wanted.real()), std::abs(wanted.imag()));
      if (size >= std::numeric_limits<T>::max() / 2) continue;
      const st::complex<T> got = st::complex<T>(a) / st::complex<T>(b);
      wrong += !nearly(got.real(), wanted.real(), size) || !nearly(got.imag(), wanted.imag(), size);
    }
  }
  CHECK(wrong == 0);
  CHECK(st::complex<T>(1, 2) / st::complex<T>(infinite, infinite) == st::complex<T>());
}

TEST_CASE_TEMPLATE("the logarithm of complex elements does not cancel", On, on_gpu, on_cpu) {
  const auto z = holding<typename On::space, st::complex<float>>({{1, 1e-4f}});
  const st::complex<float> got = elements(st::eval(On::executor, st::log(z)))[0];
  CHECK(got.real() * 1e9 == doctest::Approx(5));
}

// Expressions: their values, their types, and how long their operands live.
#include <cmath>
#include <sstream>

#include "../support/matrix.hpp"

template <class T, class Expression>
constexpr bool has_elements(const Expression&) {
  return std::is_same_v<typename Expression::value_type, T>;
}

TEST_CASE_TEMPLATE("an expression broadcasts, and is computed as by a loop", On, EVERY_EXECUTOR) {
  using space = typename On::space;
  const auto a = counting<space, float>(st::shape{40, 50});
  const auto b = counting<space, int>(st::shape{50, 40});
  const auto row = counting<space, float>(st::shape{50});
  st::array<double, 2, space> out({40, 50});
  st::assign(On::executor, out,
             st::where((b.transposed() & 1) == 1 || !(row < 7), st::maximum(a * 0.5, row), -a));
  doubles wanted;
  for (int i = 0; i < 40; ++i) {
    for (int j = 0; j < 50; ++j) {
      const auto x = float(i * 50 + j);
      wanted.push_back(i % 2 == 1 || j >= 7 ? std::max(x / 2, float(j)) : -x);
    }
  }
  CHECK(elements(out) == wanted);
}

TEST_CASE_TEMPLATE("the named functions are those of <cmath>", On, on_gpu, on_cpu) {
  const auto a = holding<typename On::space>({0.25, 0.5, double{no_number}});
  const auto got = elements(st::eval(
      On::executor,
      st::where(st::isnan(a), 1,
                st::sqrt(a) + 2 * st::exp(a) + 3 * st::log(a) + 4 * st::pow(a, 3) + 5 * st::sin(a) +
                    6 * st::cos(a) + 7 * st::tan(a) + 8 * st::atan2(a, 2) + 9 * st::abs(-a) +
                    st::cast<int>(st::where(st::isnan(a), 0, a * 5)))));
  for (int i = 0; i < 2; ++i) {
    const double x = 0.25 * (i + 1);
    CHECK(got[i] == doctest::Approx(std::sqrt(x) + 2 * std::exp(x) + 3 * std::log(x) +
                                    4 * x * x * x + 5 * std::sin(x) + 6 * std::cos(x) +
                                    7 * std::tan(x) + 8 * std::atan2(x, 2) + 9 * x + i + 1)
                        .epsilon(1e-12));
  }
  CHECK(got[2] == 1);
}

TEST_CASE_TEMPLATE("updates read before they write", Space, st::host, st::device) {
  auto a = counting<Space>(st::shape{2, 2});
  a += a.transposed();
  CHECK(elements(a) == ints{0, 3, 3, 6});
  a.slice(1) *= a.slice(st::all, 1) - 1;
  CHECK(elements(a) == ints{0, 3, 6, 30});
  CHECK(message_of<st::shape_error>([&] { a += counting<Space>(st::shape{3, 2}); }) ==
        "operator+=: operand 2 has shape (3, 2), which does not broadcast to (2, 2)");
}

TEST_CASE_TEMPLATE("an expression keeps its temporary arrays", On, on_gpu, on_cpu) {
  using space = typename On::space;
  const auto e = st::map(counting<space>(st::shape{4}) * 2, st::indices,
                         STRATA_FN((int x, index_t i) { return x + int(i); }));
  const st::array<int, 1, space> would_reuse_the_memory({4}, -1);
  CHECK(elements(st::eval(On::executor, e)) == ints{0, 3, 6, 9});
  CHECK(st::sum(On::executor, e) == 18);
  st::array<int, 1, space> out({4}, 1);
  st::foreach(On::executor, out, e, add_to{});
  CHECK(elements(out) == ints{1, 4, 7, 10});
}

TEST_CASE("types follow C++, but scalars are weak") {
  const st::array<float, 1> f({1});
  const st::array<std::uint8_t, 1> bytes({1});
  const st::array<st::complex<float>, 1> z({1});
  CHECK(has_elements<float>(f * 0.5));
  CHECK(has_elements<float>(st::pow(f, 2)));
  CHECK(has_elements<float>(st::where(f > 0, f, 0.0)));
  CHECK(has_elements<double>(bytes * 0.5));
  CHECK(has_elements<int>(bytes + bytes));
  CHECK(has_elements<int>(bytes + 1L));
  CHECK(has_elements<std::uint8_t>(st::minimum(bytes, 3)));
  CHECK(has_elements<bool>(~(bytes > 300)));
  CHECK(has_elements<st::complex<float>>(z * 2.0));
  CHECK(has_elements<st::complex<double>>(z * st::cast<double>(f)));
  CHECK(has_elements<float>(st::abs(z)));
  CHECK(has(message_of<st::error>([&] { st::minimum(bytes, 300); }), "300 does not fit"));
}

TEST_CASE("integers compare by value, and minimum keeps a NaN") {
  const auto a = holding<st::host>({0U, 4000000000U});
  CHECK(st::all_of(a > -1));
  const auto b = holding<st::host>({-1, 5});
  CHECK(elements(st::eval(st::minimum(a, b))) == ints{-1, 5});
  CHECK(elements(st::eval(st::maximum(b, a))) == elements(a));
  const auto f = holding<st::host>({1.0f, no_number});
  CHECK(same_numbers(elements(st::eval(st::minimum(f, f.flipped(0)))), {no_number, no_number}));
  std::ostringstream text;
  text << f * 2;
  CHECK(text.str() == "[ 2. nan]");
}

// The named reductions against NumPy's answers.
#include <cmath>

#include "../support/matrix.hpp"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

TEST_CASE_TEMPLATE("results have NumPy's types", On, on_gpu, on_cpu) {
  const auto on = On::executor;
  const st::array<std::uint8_t, 1, typename On::space> bytes({300}, 255);
  static_assert(std::is_same_v<decltype(st::sum(on, bytes)), unsigned long>);
  CHECK(st::sum(on, bytes) == 76500);
  static_assert(std::is_same_v<decltype(st::mean(on, bytes)), double>);
  CHECK(st::mean(on, bytes) == 255);
  const auto small = holding<typename On::space, short>({-300, 300, 1000});
  static_assert(std::is_same_v<decltype(st::prod(on, small)), long>);
  CHECK(st::prod(on, small) == -90000000);
  CHECK(st::dot(on, small, small.flipped(0)) == -510000);
  CHECK_THROWS_AS(st::dot(on, small, small.slice(st::range(0, 1))), st::shape_error);
  const auto z = holding<typename On::space, st::complex<float>>({{1, 2}, {3, -4}});
  CHECK(st::sum(on, z) == st::complex<float>(4, -2));
}

TEST_CASE_TEMPLATE("empty axes give the identity, or an error", On, on_gpu, on_cpu) {
  const auto on = On::executor;
  const st::array<float, 2, typename On::space> a({0, 3});
  CHECK(elements(st::sum(on, a, st::axes{0})) == floats{0, 0, 0});
  CHECK(st::min(on, a, st::axes{1}).shape() == st::shape{0});
  CHECK(message_of<st::shape_error>([&] { st::min(on, a, st::axes{0}); }) ==
        "min: axis 0 of shape (0, 3) has no element to choose");
  CHECK(message_of<st::index_error>([&] { st::sum(on, a, st::axes{2}); }) ==
        "sum: axis 2 is out of range for rank 2");
}

TEST_CASE_TEMPLATE("NaN wins, unless it is skipped, and the first of a tie", On, on_gpu, on_cpu) {
  using space = typename On::space;
  const auto on = On::executor;
  const auto a = holding<space>({3.0f, no_number, 7.0f, no_number});
  CHECK(std::isnan(st::min(on, a)));
  CHECK(std::isnan(st::max(on, a)));
  CHECK(st::argmax(on, a) == 1);
  CHECK(st::argmax(on, holding<space>({2.0f, 7.0f, 7.0f})) == 1);
  const st::array<float, 1, space> infinities({3}, infinite);
  CHECK(st::min(on, infinities) == infinite);
  CHECK(st::argmin(on, infinities) == 0);
  CHECK(st::nansum(on, a) == 10);
  CHECK(st::nanmean(on, a) == 5);
  CHECK(st::nanmin(on, a) == 3);
  CHECK(st::nanmax(on, a) == 7);
  CHECK(std::isnan(st::nanmax(on, a.slice(st::range(1, 2)))));
  CHECK(std::isnan(st::nanmean(on, a.slice(st::range(1, 2)))));
  CHECK(st::count_nonzero(on, a) == 4);
}

TEST_CASE_TEMPLATE("indices count in C order whatever the layout", On, on_gpu, on_cpu) {
  const auto on = On::executor;
  ints values(300 * 70);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = int(i * 7919 % 61);
  const auto a = holding<typename On::space>(st::shape{300, 70}, values);
  const auto v = a.transposed().flipped(1);
  const ints seen = elements(v);
  CHECK(st::argmax(on, v) == std::ranges::max_element(seen) - seen.begin());
  longs wanted;
  for (auto row = seen.begin(); row != seen.end(); row += 300) {
    wanted.push_back(std::max_element(row, row + 300) - row);
  }
  CHECK(elements(st::argmax(on, v, st::axes{1})) == wanted);
  CHECK(st::any_of(on, a));
  CHECK_FALSE(st::all_of(on, a));
}

TEST_CASE_TEMPLATE("the variance does not cancel", On, on_gpu, on_cpu) {
  const auto a =
      holding<typename On::space>(st::shape{2, 3}, doubles{1e8, 1e8 + 1, 1e8 + 2, 0, 3, 6});
  CHECK(st::var(On::executor, a.slice(0)) == 2.0 / 3);
  CHECK(elements(st::var(On::executor, a, st::axes{-1})) == doubles{2.0 / 3, 6});
}

TEST_CASE_TEMPLATE("a product overflows only if the whole does", On, on_gpu, on_cpu) {
  using space = typename On::space;
  const auto on = On::executor;
  doubles terms(4000, 2.0);
  for (std::size_t i = 1; i < terms.size(); i += 2) terms[i] = 0.5;
  CHECK(st::prod(on, holding<space>(st::shape{4000}, terms)) == 1);
  std::ranges::sort(terms);
  CHECK(st::prod(on, holding<space>(st::shape{4000}, terms)) == 1);
  const double huge = 0x1p1023;
  const double tiny = 0x1p-1074;
  const auto rows = holding<space>(st::shape{7, 4}, doubles{huge, huge, tiny, -tiny,      //
                                                            huge, huge, huge, 0,          //
                                                            tiny, tiny, tiny, -HUGE_VAL,  //
                                                            huge, huge, 1,    1,          //
                                                            tiny, tiny, huge, 0x1p51,     //
                                                            0,    1,    1,    HUGE_VAL,   //
                                                            0,    1,    1,    no_number});
  CHECK(same_numbers(elements(st::prod(on, rows, 1)),
                     {-0x1p-102, 0, -infinite, infinite, tiny, no_number, no_number}));
}

TEST_CASE("so does a product of floats or complex numbers") {
  floats terms(40, 0x1p100f);
  std::fill_n(terms.begin(), 20, 0x1p-100f);
  terms[1] *= 3;
  CHECK(st::prod(holding<st::host>(st::shape{40}, terms)) == 3);
  using z = st::complex<double>;
  std::vector<z> turns(4000, z(0, 0x1p900));
  for (std::size_t i = 1; i < turns.size(); i += 2) turns[i] = z(0x1p-900, 0);
  CHECK(st::prod(holding<st::host>(st::shape{4000}, turns)) == z(1, 0));
}

TEST_CASE("several axes are reduced at once, each named once") {
  const auto a = counting<st::managed>(st::shape{2, 3, 4});
  const st::array<long, 1, st::managed> sums = st::sum(a, st::axes{2, 0});
  CHECK((sums(0) == 60 && sums(1) == 92 && sums(2) == 124));
  CHECK(message_of<st::index_error>([&] { st::sum(a, st::axes{0, -3}); }) ==
        "sum: axes (0, -3) repeat axis 0");
}

#ifdef __CUDACC__
TEST_CASE("halves are summed in a wider type") {
  const st::array<__half, 1, st::device> a({5000}, __half(1.0f));
  CHECK(float(st::sum(a)) == 5000);
}
#endif

// reduce and reduce_into: accumulators, writes, accuracy and reproducibility.
#include <cmath>
#include <random>

#include "../support/matrix.hpp"

struct residual {
  float greatest;
  double squares;
  STRATA_HD residual operator+(const residual& other) const {
    return {st::maximum(greatest, other.greatest), squares + other.squares};
  }
};

struct halve {
  STRATA_HD residual operator()(float& x) const {
    x /= 2;
    return {x, double{x} * x};
  }
};

/// Too large for a block of the usual size to keep one for each thread.
struct tallies {
  int of[100];
};
struct add_tallies {
  STRATA_HD tallies operator()(tallies a, const tallies& b) const {
    for (int k = 0; k < 100; ++k) a.of[k] += b.of[k];
    return a;
  }
};
struct tally_one {
  STRATA_HD tallies operator()(index_t i) const {
    tallies t{};
    t.of[i % 100] = 1;
    return t;
  }
};

TEST_CASE_TEMPLATE("an update and two residuals take one pass", On, EVERY_EXECUTOR) {
  auto a = counting<typename On::space, float>(st::shape{100, 301});
  const residual r = st::reduce(On::executor, residual{0, 0}, st::plus, a, halve{});
  CHECK(r.greatest == 30099 / 2.0);
  CHECK(r.squares == 30099.0 * 30100 * 60199 / 24);
  CHECK(a.at(99, 300) == r.greatest);
}

TEST_CASE_TEMPLATE("the operation may be a STRATA_FN, and the accumulator large", On, on_gpu,
                   on_cpu) {
  CHECK(st::reduce(On::executor, 0L, STRATA_FN((long a, long b) { return a | b; }),
                   st::box(st::shape{5, 3}),
                   STRATA_FN((st::coords<2> i) { return 1L << (i[0] * 4 + i[1]); })) == 0x77777);
  const tallies t =
      st::reduce(On::executor, tallies{}, add_tallies{}, st::box(st::shape{20001}), tally_one{});
  CHECK((t.of[0] == 201 && std::count(t.of, t.of + 100, 200) == 99));
}

TEST_CASE_TEMPLATE("reduce_into overwrites, and may read what it writes", On, EVERY_EXECUTOR) {
  using space = typename On::space;
  auto a = counting<space>(st::shape{3, 4});
  st::array<int, 0, space> all({}, 99);
  st::reduce_into(On::executor, all, 0, st::plus, a, itself{});
  CHECK(all.at() == 66);
  st::reduce_into(On::executor, all, 0, st::plus, a.slice(st::range(0, 0)), itself{});
  CHECK(all.at() == 0);
  CHECK(message_of<st::shape_error>([&] {
          st::reduce_into(On::executor, a.slice(st::range(0, 2)), 0, st::plus, a, itself{});
        }) ==
        "reduce_into: out has shape (2, 4), but each extent must be 1 or that of the loop's shape "
        "(3, 4)");
  st::reduce_into(On::executor, a.slice(st::range(0, 1)), 0, st::plus, a, itself{});
  CHECK(elements(a.slice(st::range(0, 2))) == ints{12, 15, 18, 21, 4, 5, 6, 7});
}

TEST_CASE_TEMPLATE("float sums do not stall on any axis", On, on_gpu, on_cpu) {
  const st::array<float, 2, typename On::space> ones({20000000, 2}, 1.0f);
  CHECK(elements(st::sum(On::executor, ones, st::axes{0})) == floats{2e7f, 2e7f});
  CHECK(elements(st::sum(On::executor, ones.reshaped(st::shape{2, -1}), st::axes{1})) ==
        floats{2e7f, 2e7f});
}

TEST_CASE("sums are accurate, and have the same bits on any number of threads") {
  std::mt19937 random(1);
  floats values(1000000);
  for (float& x : values) x = std::exp(std::normal_distribution<float>(0, 3)(random));
  const auto a = holding<st::host>(st::shape{1000, 1000}, values);
  const auto card = st::to<st::device>(a);
  const auto wide = st::eval(st::cast<double>(a));
  const long double exact = std::accumulate(values.begin(), values.end(), 0.0L);
  const float first = st::sum(st::serial, a);
  const float first_on_gpu = st::sum(card);
  const doubles columns = elements(st::sum(st::serial, wide, 0));
  CHECK(std::abs(first - exact) < 2e-7 * exact);
  CHECK(std::abs(first_on_gpu - exact) < 2e-7 * exact);
  for (int round = 0; round < 100; ++round) {
    const auto on = st::cpu.threads(1 + round % 7);
    REQUIRE(st::sum(on, a) == first);
    REQUIRE(st::sum(card) == first_on_gpu);
    REQUIRE(elements(st::sum(on, wide, 0)) == columns);
  }
}

TEST_CASE("st::serial reduces in C order, and an exception reaches the caller") {
  const auto a = counting(st::shape{2, 3});
  ints order;
  st::reduce(st::serial, 0, st::plus, a.transposed(), [&](int x) { return order.emplace_back(x); });
  CHECK(order == ints{0, 3, 1, 4, 2, 5});
  CHECK_THROWS_AS(st::reduce(st::cpu.threads(3), 0, st::plus, a,
                             [](int x) { return x == 4 ? throw std::range_error("four") : x; }),
                  std::range_error);
}

TEST_CASE("a sum that outgrows its identity's type is an error, or goes into a wider out") {
  const st::array<int, 1> a({3}, 1000000000);
  CHECK(has(message_of<st::error>([&] { st::reduce(0, st::plus, a, itself{}); }), "3000000000"));
  st::array<long, 0> out;
  st::reduce_into(out, 0, st::plus, a, itself{});
  CHECK(out.at() == 3000000000);
}

TEST_CASE_TEMPLATE("a std::array holds several sums or extremes", On, on_gpu, on_cpu) {
  const auto on = On::executor;
  const auto a = counting<typename On::space>(st::shape{300, 200});
  const auto terms =
      STRATA_FN((int x) { return std::array{x == 0 ? 1e8F : 1.0F, static_cast<float>(-x % 2)}; });
  CHECK(st::reduce(on, std::array<float, 2>{}, st::plus, a, terms) ==
        std::array{1e8F + 59999, -30000.0F});
  CHECK(st::reduce(on, std::array{9.0F, 9.0F}, st::minimum, a, terms) == std::array{1.0F, -1.0F});
  st::array<std::array<double, 2>, 2, typename On::space> rows({300, 1});
  st::reduce_into(on, rows, std::array{-9.0, -9.0}, st::maximum, a, terms);
  CHECK(rows.at(0, 0) == std::array{1e8, 0.0});
  CHECK(rows.at(299, 0) == std::array{1.0, 0.0});
  CHECK(has(message_of<st::error>([&] {
              st::reduce(on, std::array<int, 2>{}, st::plus, a,
                         STRATA_FN((int x) { return std::array<int, 2>{1, 2 * x}; }));
            }),
            "the sum 3599940000 does not fit"));
}

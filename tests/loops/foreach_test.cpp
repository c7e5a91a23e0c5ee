// foreach: operands, functions and what is written, on every executor.
#include <algorithm>
#include <cmath>

#include "../support/matrix.hpp"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

TEST_CASE_TEMPLATE("operands broadcast, with scalars and captures", On, EVERY_EXECUTOR) {
  using space = typename On::space;
  st::array<float, 2, space> out({2, 3}, 1.0f);
  auto row = counting<space, short>(st::shape{3});
  const auto column = counting<space>(st::shape{2, 1});
  const float scale = 10;
  st::foreach(On::executor, out, row, column, 0.5,
              STRATA_FN((float& y, short x, int c, double half) {
                y += scale * std::max(float(c), 0.0f) + std::sqrt(float(x * x)) + float(half);
              }));
  CHECK(elements(out) == std::vector{1.5f, 2.5f, 3.5f, 11.5f, 12.5f, 13.5f});
}

TEST_CASE_TEMPLATE("shapes that do not fit are named, and nothing changes", On, EVERY_EXECUTOR) {
  auto a = counting<typename On::space>(st::shape{2, 3});
  CHECK(message_of<st::shape_error>([&] {
          st::foreach(On::executor, a, a.transposed(), add_to{});
        }) == "foreach: operand 2 has shape (3, 2), which does not broadcast to (2, 3)");
  CHECK_THROWS_AS(st::foreach(On::executor, a.slice(st::range(0, 1)), a, add_to{}),
                  st::shape_error);
  CHECK(elements(a) == ints{0, 1, 2, 3, 4, 5});
}

TEST_CASE_TEMPLATE("only T& and auto& are written", On, EVERY_EXECUTOR) {
  auto a = counting<typename On::space>(st::shape{40});
  // A written parameter would make this stride-0 view an overlap_error.
  const st::view<int, 1, typename On::space> one(a.data() + 1, {40}, {0});
  st::foreach(On::executor, a, one, one, one, one.as_const(),
              STRATA_FN((auto& y, auto b, auto&& c, const int& d, auto& e) {
                if (y % 2 == 0) y = b + c + d + e;
              }));
  CHECK(elements(a.slice(st::range(-4, st::none))) == ints{4, 37, 4, 39});
}

TEST_CASE_TEMPLATE("indices count from zero, and a box from its corner", On, EVERY_EXECUTOR) {
  st::array<int, 2, typename On::space> a({3, 4});
  st::foreach(On::executor, st::discard(a.slice(st::range(1, 3), st::range(3, 0, -2))), st::indices,
              st::box(st::coords{-5, 7}, st::coords{-3, 9}),
              STRATA_FN((int& y, st::coords<2> i, auto b) {
                const auto [row, column] = i;
                y = int(1000 * row + 100 * column - 10 * b[0] + b[1]);
              }));
  CHECK(elements(a) == ints{0, 0, 0, 0, 0, 158, 0, 57, 0, 1148, 0, 1047});
}

TEST_CASE("a long box of one row is visited whole, wherever it starts") {
  const index_t n = 2500000;
  st::array<char, 2, st::device> marks({1, n});
  const auto v = marks.view();
  st::foreach(st::gpu, st::box(st::coords{0, 7}, st::coords{1, n}),
              STRATA_FN((st::coords<2> at) { ++v(at); }));
  std::vector<char> wanted(n, 1);
  std::fill_n(wanted.begin(), 7, 0);
  CHECK((elements(marks) == wanted));
}

TEST_CASE_TEMPLATE("a box loop writes and slices captured views", On, EVERY_EXECUTOR) {
  auto a = counting<typename On::space>(st::shape{3, 2});
  const auto v = a.view();
  const auto body = STRATA_FN((st::coords<1> i) {
    const auto row = v.slice(i, st::range(st::none, st::none, -1));
    if (i != 1) row(0) += int(row.size()) * row(1);
  });
  st::foreach(On::executor, st::box(st::shape{3}), body);
  st::foreach(On::executor, st::box(st::coords{2}, st::coords{1}), body);
  CHECK(elements(a) == ints{0, 1, 2, 3, 4, 13});
}

TEST_CASE_TEMPLATE("an empty loop makes no call, and rank 0 one", On, EVERY_EXECUTOR) {
  st::array<int, 0, typename On::space> one;
  st::foreach(On::executor, st::view<int, 2, typename On::space>(one.data(), {0, 3}), increment{});
  CHECK(one.at() == 0);
  st::foreach(On::executor, one, increment{});
  CHECK(one.at() == 1);
}

TEST_CASE_TEMPLATE("lopsided shapes are visited once", On, EVERY_EXECUTOR) {
  const auto check = [](auto shape) {
    st::array<char, decltype(shape)::size(), typename On::space> a(shape);
    st::foreach(On::executor, a, increment{});
    st::foreach(On::executor, a.transposed(), increment{});
    st::foreach(On::executor, a.flipped(1), increment{});
    CHECK(std::ranges::count(elements(a), 3) == a.size());
  };
  check(st::shape{2, 131072});
  check(st::shape{70000, 3, 5});
  check(st::shape{1 << 20, 2, 2, 2});
}

TEST_CASE_TEMPLATE("neighbouring slices add up", On, EVERY_EXECUTOR) {
  const auto a = counting<typename On::space, float>(st::shape{1025});
  st::array<float, 1, typename On::space> sums({1024});
  st::foreach(On::executor, sums, a.slice(st::range(1, st::none)), a.slice(st::range(0, -1)),
              STRATA_FN((float& s, float x, float y) { s = x + y; }));
  const auto all = elements(sums);
  CHECK(std::accumulate(all.begin(), all.end(), 0.0) == 1048576);
}

// The function changes the neighbours through a captured view, so a store of their old value shows.
TEST_CASE_TEMPLATE("elements outside a view are never stored to", On, EVERY_EXECUTOR) {
  for (const st::range part : {st::range(1, -1), st::range(0, -1, 2)}) {
    st::array<char, 2, typename On::space> a({50, 100});
    const auto whole = a.view();
    const auto inside = a.slice(st::all, part);
    const index_t step = inside.strides()[1];
    const index_t last = inside.extent(1) - 1;
    st::foreach(On::executor, inside, st::indices, STRATA_FN((char& x, st::coords<2> i) {
                  ++x;
                  if (step == 2) whole(i[0], 2 * i[1] + 1) = 1;
                  if (step == 1 && i[1] == 0) whole(i[0], 0) = 1;
                  if (step == 1 && i[1] == last) whole(i[0], 99) = 1;
                }));
    CHECK(std::ranges::count(elements(a), 1) == a.size());
  }
}

TEST_CASE_TEMPLATE("the host sees results at once", Space, st::pinned, st::managed) {
  st::array<int, 1, Space> a({100000});
  st::foreach(st::gpu, a, increment{});
  CHECK(a(99999) == 1);
  const auto v = a.view();
  st::foreach(st::gpu, st::box(a.shape()), STRATA_FN((index_t i) { ++v(i); }));
  CHECK(a(99999) == 2);
  st::foreach(a, increment{});
  st::foreach(st::cpu, a, increment{});
  CHECK(std::count(a.begin(), a.end(), 4) == a.size());
}

TEST_CASE("a host-and-device lambda, and complex arithmetic on the GPU") {
  st::array<st::complex<float>, 1, st::device> z({33}, {1, 2});
  st::foreach(z, [=] STRATA_HD(st::complex<float> & x) { x = x * x + abs(x * x); });
  CHECK(z.at(32).real() == doctest::Approx(2));
  CHECK(z.at(32).imag() == 4);
}

#ifdef __CUDACC__
TEST_CASE("half-precision elements") {
  st::array<__half, 1, st::device> h({33}, __half(1.5f));
  st::foreach(h, __half(2.0f), STRATA_FN((__half& x, __half k) { x = x * k; }));
  CHECK(float(h.at(32)) == 3);
}
#endif

namespace {

struct model {
  st::view<int, 1, st::device> state;
  int step = 5;

  void advance() const {
    const auto v = state;
    const int by = step;
    st::foreach(st::gpu, st::box(v.shape()), STRATA_FN((index_t i) { v(i) += by; }));
  }
};

}  // namespace

TEST_CASE("a member function captures copies of its members") {
  auto a = counting<st::device>(st::shape{3});
  model{a}.advance();
  CHECK(elements(a) == ints{5, 6, 7});
}

namespace users_own {

using row = st::array<float, 1>;
inline int eval(const row&, double) { return 1; }
inline int assign(row&, const std::vector<double>&) { return 2; }
inline int dot(const row&, const row&, const row&) { return 3; }
inline int copy(const row&) { return 4; }

TEST_CASE("Strata's overloads without an executor leave calls of a user's functions alone") {
  row a({3});
  CHECK(eval(a, 0.5) == 1);
  CHECK(assign(a, std::vector<double>()) == 2);
  CHECK(dot(a, a, a) == 3);
  CHECK(copy(a) == 4);
}

}  // namespace users_own

template <class T>
struct add_step {
  STRATA_HD void operator()(int& x, T step) const { x += step; }
};

TEST_CASE("a generic function on the CPU may start loops on the GPU") {
  st::array<int, 1, st::device> x({2});
  st::foreach(st::serial, holding<st::host>({1, 2}), [&](const auto& step) -> bool {
    st::foreach(x, step, add_step<int>{});
    return true;
  });
  st::foreach(st::cpu.threads(1), holding<st::host>({short{4}}),
              [&](const auto& step) -> void { st::foreach(x, step, add_step<short>{}); });
  CHECK(elements(x) == ints{7, 7});
}

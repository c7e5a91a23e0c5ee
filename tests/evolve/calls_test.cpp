// evolve as users call it: its operands, its errors, and how it goes with streams and graphs.
#include <strata/evolve.hpp>

#include "../support/matrix.hpp"

namespace {

struct triple {
  short a, b, c;
};

/// Moves every value one cell towards the start of the last axis.
struct shift_left {
  template <class U>
  STRATA_HD void operator()(U& u) const {
    u = u(1);
  }
};

struct add_first_to_second {
  template <class A, class B>
  STRATA_HD void operator()(A& a, B& b) const {
    b += a(0, 0);
  }
};

template <class Executor>
void rotate(const Executor& on, index_t steps, st::view<int, 1, st::device> u) {
  st::evolve(on, steps, st::edge::wrap, u, st::stage<0, 1>(shift_left{}));
}

}  // namespace

TEST_CASE("evolve: a staggered scheme agrees with a foreach for each stage") {
  // This is large enough for the GPU to march through.
  const st::shape shape = st::has_gpu() ? st::shape{1300, 1501} : st::shape{40, 51};
  const auto start = st::eval(st::sin(counting<st::device, float>(shape)));
  auto e = st::eval(start), hx = st::eval(start * 2), hy = st::eval(-start);
  const auto speed =
      st::eval(0.25f + 0.1f * st::cos(counting<st::device, float>(st::shape{shape[1]})));
  auto want_e = st::eval(e), want_hx = st::eval(hx), want_hy = st::eval(hy);

  st::evolve(11, e, hx, hy, speed.as_const(),
             st::stage<0, 1>(STRATA_FN((auto& z, auto& x, auto& y, auto&) {
               x = x(0, 0) - 0.5f * (z(1, 0) - z(0, 0));
               y = y(0, 0) + 0.5f * (z(0, 1) - z(0, 0));
             })),
             st::stage<1, 0>(STRATA_FN((auto& z, auto& x, auto& y, auto& c) {
               z = z(0, 0) + c(0, 0) * (y(0, 0) - y(0, -1) - x(0, 0) + x(-1, 0));
             })));

  const st::range low(0, -1), high(1, st::none);
  for (int step = 0; step != 11; ++step) {
    want_hx.slice(low, low) -= 0.5f * (want_e.slice(high, low) - want_e.slice(low, low));
    want_hy.slice(low, low) += 0.5f * (want_e.slice(low, high) - want_e.slice(low, low));
    want_e.slice(high, high) +=
        speed.slice(high) * (want_hy.slice(high, high) - want_hy.slice(high, low) -
                             want_hx.slice(high, high) + want_hx.slice(low, high));
  }
  CHECK(st::max(st::abs(e - want_e) + st::abs(hx - want_hx) + st::abs(hy - want_hy)) < 1e-4f);
}

TEST_CASE("evolve: a stage sees only values that the fields really have, and real indices") {
  const st::shape shape = st::has_gpu() ? st::shape{1400, 1203} : st::shape{70, 93};
  st::array<int, 2, st::device> age(shape);
  st::array<int, 1, st::device> faults({1});
  const auto count = faults.view();
  st::evolve(21, st::edge::wrap, age, st::indices, st::step_number,
             st::stage<1>(STRATA_FN((auto& a, st::coords<2> at, index_t step) {
               const bool is_inside =
                   at[0] >= 0 && at[0] < shape[0] && at[1] >= 0 && at[1] < shape[1];
               if (!is_inside || a(-1, -1) != step || a(1, 1) != step) st::atomic_add(count(0), 1);
               a += 1;
             })));
  CHECK(elements(faults) == ints{0});
  CHECK(st::all_of(age == 21));
}

TEST_CASE_TEMPLATE("evolve: elements of any type, and a reach longer than the axis", On,
                   EVERY_EXECUTOR) {
  auto u = holding<typename On::space>({triple{1, 2, 3}, triple{4, 5, 6}, triple{7, 8, 9}});
  st::evolve(On::executor, 2, st::edge::wrap, u,
             st::stage<0, 20000>(STRATA_FN((auto& v) { v = {v(20000).a, v(0).c, v(0).b}; })));
  ints got;
  for (const triple& t : elements(u)) got.insert(got.end(), {t.a, t.b, t.c});
  CHECK(got == ints{4, 2, 3, 7, 5, 6, 1, 8, 9});
}

TEST_CASE("evolve: wide stages on a small periodic cube compute no cell many times") {
  st::array<double, 3> u({20, 20, 20});
  index_t calls = 0;
  const auto counted = st::stage<30>([&](auto& v, auto&) {
    v = v(0, 30, 0) + 1;
    ++calls;
  });
  st::evolve(st::serial, 2, st::edge::wrap, u, st::local<double>, counted, counted);
  CHECK(calls == 4 * u.size());
  CHECK(st::all_of(u == 4));
}

TEST_CASE("evolve: offsets that depend on the data, and an offset beyond the reach") {
  auto u = holding<st::device>({1, 0, 1, -1, 0});
  const auto follow = st::stage<1>(STRATA_FN((auto& v) { v = v(v(0)); }));
  st::evolve(1, u, follow);
  CHECK(elements(u) == ints{1, 0, -1, 1, 0});
  st::fill(u, 2);
  CHECK(has(message_of<st::index_error>([&] {
              st::evolve(1, u, follow);
              st::sync();
            }),
            "the offset 2 on axis 0"));
}

TEST_CASE("evolve: refused calls change nothing, and neither do zero steps") {
  auto a = counting<st::device>(st::shape{4, 6});
  auto b = counting<st::device>(st::shape{4, 6});
  const auto add = [](index_t steps, st::view<const int, 2, st::device> from,
                      st::view<int, 2, st::device> to) {
    st::evolve(steps, st::edge::constant(0), from, to, st::stage<0>(add_first_to_second{}));
  };
  const auto add_written = [](st::view<int, 2, st::device> from, st::view<int, 2, st::device> to,
                              double beyond) {
    st::evolve(1, st::edge::constant(beyond), from, to, st::stage<0>(add_first_to_second{}));
  };
  const st::range left(0, 3), middle(2, 5);
  CHECK(has(message_of<st::index_error>([&] { add(-1, a, b); }),
            "evolve: the number of steps is -1"));
  CHECK(
      has(message_of<st::shape_error>([&] { add(0, a.transposed(), b); }), "operand 1 has shape"));
  CHECK(has(message_of<st::shape_error>([&] { add_written(a.slice(st::range(0, 1)), b, 0); }),
            "operand 2 is written"));
  CHECK(has(message_of<st::overlap_error>([&] { add(1, b, b); }), "operand 1 may overlap"));
  CHECK_THROWS_AS(add(1, b.slice(st::all, left), b.slice(st::all, middle)), st::overlap_error);
  CHECK_THROWS_AS(add_written(b.slice(st::all, left), b.slice(st::all, middle), 0),
                  st::overlap_error);
  CHECK(has(message_of<st::error>([&] { add_written(a, b, 0.5); }), "evolve"));
  add(0, a, b);
  add(3, a.slice(st::range(0, 0)), b.slice(st::range(0, 0)));
  CHECK(elements(b) == elements(a));

  // Fields may lie in one array if they share no element.
  add(2, b.slice(st::all, st::range(0, 6, 2)), b.slice(st::all, st::range(1, 6, 2)));
  CHECK(elements(b.slice(1)) == ints{6, 19, 8, 25, 10, 31});
}

TEST_CASE("evolve: streams, graphs, waiting and profiles") {
  auto u = counting<st::device>(st::shape{5});
  const st::stream s;
  rotate(s, 3, u);
  s.sync();
  CHECK(elements(u) == ints{3, 4, 0, 1, 2});

  const st::graph seven_steps([&](st::stream& recording) { rotate(recording, 7, u); });
  CHECK(elements(u) == ints{3, 4, 0, 1, 2});
  seven_steps.launch();
  seven_steps.launch();
  CHECK(elements(u) == ints{2, 3, 4, 0, 1});

  auto seen_by_host = counting<st::pinned>(st::shape{5});
  st::evolve(st::gpu, 1, st::edge::wrap, seen_by_host, st::stage<0, 1>(shift_left{}));
  CHECK(seen_by_host(0) == 1);

  const st::profile measured;
  rotate(st::gpu, 100, u);
  const std::string report = measured.report();
  CHECK(has(report, "evolve"));
  CHECK(std::ranges::count(report, '\n') == 2);
}

TEST_CASE("evolve: reals have the same bits whatever the threads and the depth") {
  const auto start = st::eval(st::sin(counting<st::host, float>(st::shape{150, 333})));
  const auto smooth = st::stage<1>([](auto& u) {
    u = 0.3f * u(0, 0) + 0.1f * u(-1, 0) + 0.2f * u(1, 0) + 0.15f * u(0, -1) + 0.25f * u(0, 1);
  });
  auto one = st::eval(start);
  auto many = st::eval(start);
  st::evolve(st::cpu.threads(1), 40, st::edge::reflect, one, smooth);
  for (int call = 0; call != 5; ++call)
    st::evolve(st::cpu.threads(5), 8, st::edge::reflect, many, smooth);
  CHECK(elements(one) == elements(many));
}

// Offsets outside a window's reach, and axes that a radius shrank.
#include "../support/matrix.hpp"

namespace {

struct two_to_the_right {
  template <class Window>
  STRATA_HD void operator()(int& out, const Window& w) const {
    out = w(0, -1) + w(0, 2);
  }
};

/// Reads far beyond a small array, at constant offsets.
template <index_t Down, index_t Right>
struct far_away {
  template <class T, class Window>
  STRATA_HD void operator()(T& out, const Window& w) const {
    out = w(Down, Right);
  }
};

/// Reads at the offsets that it was given, but only around the element that holds `where`.
struct offset_at_one_place {
  index_t down, right;
  int where;
  template <class Window>
  STRATA_HD int operator()(const Window& w) const {
    return w(0, 0) == where ? w(down, right) : 0;
  }
};

struct search_for_a_negative {
  template <class Window>
  STRATA_HD index_t operator()(const Window& w) const {
    index_t steps = 0;
    while (w(steps) >= 0) ++steps;
    return steps;
  }
};

/// The message of the index_error that a call, or the wait after it, throws.
template <class Call>
std::string stray_message(const Call& call) {
  return message_of<st::index_error>([&] {
    call();
    st::sync();
  });
}

std::string stray_text(index_t offset, int axis, index_t end) {
  return "window: the offset " + std::to_string(offset) + " on axis " + std::to_string(axis) +
         " of the window is outside its reach, which " + (offset < 0 ? "starts" : "ends") + " at " +
         std::to_string(end);
}

}  // namespace

TEST_CASE_TEMPLATE("a constant offset outside the radius throws", On, EVERY_EXECUTOR) {
  using space = typename On::space;
  for (const index_t n : {3, 700}) {
    const auto a = counting<space>(st::shape{n, n});
    st::array<int, 2, space> out({n - 2, n - 2});
    const auto run = [&](const auto& to, const auto& radius) {
      st::foreach(On::executor, to, st::windows(a, radius), two_to_the_right{});
    };
    CHECK(stray_message([&] { run(out.view(), 1); }) == stray_text(2, 1, 1));
    CHECK(stray_message([&] { run(out.transposed(), 1); }) == stray_text(2, 1, 1));
    CHECK(stray_message([&] { run(out.view(), st::reach{0, 2}); }) == stray_text(-1, 1, 0));
    if (n == 3) continue;
    // The error was thrown once, and later calls work.
    run(out.slice(st::all, st::range(1, st::none)), st::reach{st::shape{1, 1}, st::shape{1, 2}});
    CHECK(out.at(0, 1) == 2 * n + 3);
  }
}

// These loops are large enough for the GPU's pencils, with rows that are aligned and that are not.
TEST_CASE_TEMPLATE("a far constant offset throws, and reads nothing there", T, std::uint8_t, int) {
  for (const index_t n : {1504, 1505}) {
    const st::array<T, 2, st::device> a({n, n});
    st::array<T, 2, st::device> out({n, n});
    const st::range inner(1, -1);
    const auto message = [&](const auto& f) {
      return stray_message([&] { st::foreach(out.slice(inner, inner), st::windows(a, 1), f); });
    };
    CHECK(message(far_away<-70000, 0>{}) == stray_text(-70000, 0, -1));
    CHECK(message(far_away<1, 90000000>{}) == stray_text(90000000, 1, 1));
  }
}

TEST_CASE_TEMPLATE("an offset that one call computes is checked", On, EVERY_EXECUTOR) {
  const auto a = counting<typename On::space>(st::shape{40, 300});
  const st::reach uneven{st::shape{1, 0}, st::shape{6, 2}};
  // The first element has edges, and the second has none.
  for (const int where : {0, 20 * 300 + 150}) {
    const auto sum_at = [&](index_t down, index_t right) {
      return st::reduce(On::executor, 0, st::plus, st::windows(a, uneven, st::edge::wrap),
                        offset_at_one_place{down, right, where});
    };
    CHECK(sum_at(6, 2) == where + 6 * 300 + 2);
    CHECK(stray_message([&] { sum_at(0, 3); }) == stray_text(3, 1, 2));
    CHECK(stray_message([&] { sum_at(-2, 0); }) == stray_text(-2, 0, -1));
    CHECK(stray_message([&] { sum_at(7, 0); }) == stray_text(7, 0, 6));
    CHECK(stray_message([&] { sum_at(0, -1000000); }) == stray_text(-1000000, 1, 0));
    CHECK_THROWS_AS(sum_at(std::numeric_limits<index_t>::min(), 0), st::index_error);
    CHECK_THROWS_AS(sum_at(0, index_t{1} << 32), st::index_error);
  }
}

TEST_CASE_TEMPLATE("offsets are checked in a map, and only if they are used", On, on_gpu, on_cpu) {
  const auto a = counting<typename On::space>(st::shape{2, 3, 3});
  const auto evaluated = [&](int where) {
    const auto windows = st::windows(a, st::axes{2, 0}, 1, st::edge::constant(7));
    return elements(st::eval(On::executor, st::map(windows, offset_at_one_place{0, 2, where})));
  };
  CHECK(evaluated(-1) == ints(18, 0));
  CHECK(message_of<st::index_error>([&] { evaluated(17); }) == stray_text(2, 1, 1));
}

TEST_CASE_TEMPLATE("a search that leaves the reach ends", On, on_gpu, on_cpu) {
  for (const index_t n : {100, 300000}) {
    const auto a = counting<typename On::space>(st::shape{n});
    CHECK_THROWS_AS(
        st::reduce(On::executor, index_t{0}, st::plus, st::windows(a, 1), search_for_a_negative{}),
        st::index_error);
  }
}

TEST_CASE("a stray offset on a stream is thrown by a wait for that stream") {
  const auto a = counting<st::device>(st::shape{9, 9});
  st::array<int, 2, st::device> out({7, 7});
  st::stream guilty;
  const st::stream innocent;
  CHECK_THROWS_AS(
      {
        st::foreach(guilty, out, st::windows(a, 1), two_to_the_right{});
        CHECK_NOTHROW(innocent.sync());
        guilty.sync();
      },
      st::index_error);
  const st::graph step(
      [&](st::stream& s) { st::foreach(s, out, st::windows(a, 1), two_to_the_right{}); });
  CHECK(stray_message([&] { step.launch(guilty); }) == stray_text(2, 1, 1));
  CHECK_NOTHROW(st::sync());
}

TEST_CASE("an axis that a radius shrank does not broadcast") {
  const auto p = counting(st::shape{3, 4});
  st::array<int, 2> two({2, 4}, 5);
  const auto centre = [](const auto& w) { return w(0); };
  const auto shrunk = st::windows(p, st::axes{0}, 1);
  const auto into_two = [&](const auto& windows) {
    st::foreach(st::serial, two, windows, [](int& y, const auto& w) { y = w(0); });
  };
  CHECK(message_of<st::shape_error>([&] { into_two(shrunk); }) ==
        "foreach: operand 2 has shape (1, 4), which does not broadcast to (2, 4) because the "
        "radius of a window shrank its axis 0");
  CHECK_THROWS_AS(into_two(st::windows(p, st::axes{0}, st::reach{0, 2})), st::shape_error);
  CHECK_THROWS_AS(st::map(shrunk, centre) + two, st::shape_error);
  CHECK_THROWS_AS(st::assign(st::serial, two, 2 * st::map(shrunk, centre)), st::shape_error);
  CHECK_THROWS_AS(
      st::reduce(st::serial, 0, st::plus, two, shrunk, [](int y, const auto&) { return y; }),
      st::shape_error);
  CHECK(elements(two) == ints(8, 5));

  // An axis that was 1 already still broadcasts.
  const auto row = counting(st::shape{1, 6});
  into_two(st::windows(row, st::axes{1}, 1));
  CHECK(elements(two) == ints{1, 2, 3, 4, 1, 2, 3, 4});
}

TEST_CASE("an edge's constant must fit the elements") {
  const st::array<int, 1> whole({4});
  const st::array<unsigned char, 1> bytes({4});
  const st::array<float, 1> reals({4});
  CHECK_THROWS_AS(st::windows(whole, 1, st::edge::constant(no_number)), st::error);
  CHECK_THROWS_AS(st::windows(whole, 1, st::edge::constant(0.5)), st::error);
  CHECK_THROWS_AS(st::windows(bytes, 1, st::edge::constant(300)), st::error);
  CHECK_THROWS_AS(st::windows(bytes, 1, st::edge::constant(-1.0)), st::error);
  CHECK_THROWS_AS(st::windows(reals, 1, st::edge::constant(1e300)), st::error);
  CHECK_NOTHROW(st::windows(bytes, 1, st::edge::constant(255.0)));
  CHECK_NOTHROW(st::windows(reals, 1, st::edge::constant(0.1)));
  CHECK_NOTHROW(st::windows(reals, 1, st::edge::constant(no_number)));
}

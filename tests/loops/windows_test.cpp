// windows: the forms of a radius, the edge rules and what is refused.
#include "../support/padding.hpp"

struct two_before_and_after {
  template <class Window>
  STRATA_HD int operator()(const Window& w) const {
    return 10 * w(-2) + w(2);
  }
};

struct at_offset {
  index_t offset;
  template <class Window>
  STRATA_HD int operator()(const Window& w) const {
    return w(offset);
  }
};

struct difference {
  template <class Window>
  STRATA_HD void operator()(int& out, const Window& w) const {
    out = w(1, 0) - w(0, -1);
  }
};

struct unequal_differences {
  template <class Window>
  STRATA_HD void operator()(int& out, const Window& w) const {
    out = 100 * (w(1, 0) - w(0, 0)) + w(0, 0) - w(0, -1);
  }
};

TEST_CASE_TEMPLATE("edge rules are those of numpy.pad", On, EVERY_EXECUTOR) {
  const auto a = holding<typename On::space>({1, 2, 3, 4});
  const auto seen = [&](const auto& edge) {
    return elements(
        st::eval(On::executor, st::map(st::windows(a, 2, edge), two_before_and_after{})));
  };
  CHECK(seen(st::edge::wrap) == ints{33, 44, 11, 22});
  CHECK(seen(st::edge::nearest) == ints{13, 14, 14, 24});
  CHECK(seen(st::edge::reflect) == ints{33, 24, 13, 22});
  CHECK(seen(st::edge::symmetric) == ints{23, 14, 14, 23});
  CHECK(seen(st::edge::constant(9)) == ints{93, 94, 19, 29});
  CHECK(st::sum(On::executor, st::map(st::windows(a, 2, st::edge::wrap), two_before_and_after{})) ==
        110);
}

TEST_CASE_TEMPLATE("a radius may be longer than its axis", On, on_gpu, on_cpu) {
  const auto a = holding<typename On::space>({1, 2, 3});
  const auto seen = [&](index_t offset, const auto& edge) {
    const auto windows = st::windows(a, std::abs(offset), edge);
    return elements(st::eval(On::executor, st::map(windows, at_offset{offset})));
  };
  // These are the first and the last three elements that numpy.pad gives.
  CHECK(seen(-7, st::edge::wrap) == ints{3, 1, 2});
  CHECK(seen(-7, st::edge::reflect) == ints{2, 3, 2});
  CHECK(seen(-7, st::edge::symmetric) == ints{1, 1, 2});
  CHECK(seen(10, st::edge::symmetric) == ints{2, 1, 1});
  CHECK(seen(10, st::edge::nearest) == ints{3, 3, 3});
  for (const auto m : {padding::mode::wrap, padding::mode::reflect, padding::mode::symmetric}) {
    for (const index_t offset : {1 << 20, -(1 << 20), (1 << 20) - 1, -999'996}) {
      ints wanted;
      for (index_t i = 0; i != 3; ++i) wanted.push_back(1 + int(source_of(i + offset, 3, m)));
      CHECK(seen(offset, rule_for(m)) == wanted);
    }
  }
}

TEST_CASE_TEMPLATE("each axis may have its own edge rule", On, on_gpu, on_cpu) {
  padding::for_each_mix(60, 12, [](const padding::trial& t, const auto& rules) {
    const auto a = counting<typename On::space>(t.extents);
    const auto windows = st::windows(a, t.along, st::reach{t.f.before, t.f.after}, rules);
    const auto got = st::eval(On::executor, st::map(windows, t.f));
    REQUIRE(got.shape() == t.centres);
    REQUIRE(elements(got) == t.wanted());
  });
}

TEST_CASE_TEMPLATE("an axis with edge::none shrinks", On, EVERY_EXECUTOR) {
  using space = typename On::space;
  const auto a = counting<space>(st::shape{3, 3});
  const auto windows = st::windows(a, 1, st::edge::each(st::edge::constant(20), st::edge::none));
  st::array<int, 2, space> out({3, 1});
  st::foreach(On::executor, out, windows, difference{});
  CHECK(elements(out) == ints{4, 4, 14});
  const padding::digest above{{1, 0}, {0, 0}};
  CHECK(st::reduce(On::executor, 0, st::plus, windows, above) == 31 * (29 + 10 + 13) + 39);
  st::array<int, 2, space> wide({3, 3});
  CHECK_THROWS_AS(st::foreach(On::executor, wide, windows, difference{}), st::shape_error);

  st::array<int, 2, space> one({1, 1});
  st::foreach(On::executor, one, st::windows(a, 1, st::edge::none), difference{});
  CHECK(elements(one) == ints{4});
}

TEST_CASE_TEMPLATE("every form of radius shrinks the shape", On, EVERY_EXECUTOR) {
  using space = typename On::space;
  const auto a = counting<space>(st::shape{4, 6});
  const auto gives = [&](st::shape<2> shape, const auto& windows) {
    st::array<int, 2, space> out(shape);
    st::foreach(On::executor, out, windows, difference{});
    return elements(out) == ints(out.size(), 7);
  };
  CHECK(gives({2, 4}, st::windows(a, 1)));
  CHECK(gives({2, 2}, st::windows(a, st::shape{1, 2})));
  CHECK(gives({1, 3}, st::windows(a, st::reach{1, 2})));
  CHECK(gives({3, 5}, st::windows(a, st::reach{st::shape{0, 1}, st::shape{1, 0}})));
  CHECK(gives({0, 2}, st::windows(a, 2)));
  CHECK(gives({4, 2}, st::windows(counting<space>(st::shape{6, 6}), st::shape{1, 2})));
}

TEST_CASE_TEMPLATE("only the axes named have offsets, in their order", On, on_gpu, on_cpu) {
  using space = typename On::space;
  const auto a = counting<space>(st::shape{3, 2, 4});
  st::array<int, 3, space> out({1, 2, 2});
  st::foreach(On::executor, out, st::windows(a, st::axes{-1, 0}, 1), unequal_differences{});
  CHECK(elements(out) == ints(4, 108));  // the first offset moves by 1, and the second by 8
  st::foreach(On::executor, out, st::windows(a, st::axes{0, -1}, 1), unequal_differences{});
  CHECK(elements(out) == ints(4, 801));
}

TEST_CASE_TEMPLATE("a box reads neighbours through a captured view", On, on_gpu, on_cpu) {
  const auto a = counting<typename On::space>(st::shape{40, 300});
  st::array<int, 2, typename On::space> b(a.shape());
  const auto in = a.view();
  const auto out = b.view();
  st::foreach(On::executor, st::box(st::coords{1, 1}, st::coords{39, 299}),
              STRATA_FN((st::coords<2> i) { out(i) += in(i[0] + 1, i[1]) - in(i[0], i[1] - 1); }));
  ints wanted(b.size());
  for (int i = 1; i < 39; ++i) std::fill_n(&wanted[i * 300 + 1], 298, 301);
  CHECK(elements(b) == wanted);
}

TEST_CASE("a bad radius or axis is named") {
  const st::array<int, 2> a({3, 8});
  CHECK(message_of<st::shape_error>([&] { st::windows(a, 2); }) ==
        "windows: a reach of 2 before and 2 after is too large for axis 0 of shape (3, 8)");
  CHECK_THROWS_AS(st::windows(a, (1 << 20) + 1, st::edge::wrap), st::shape_error);
  CHECK_THROWS_AS(st::windows(a, ~0UL, st::edge::constant(0)), st::shape_error);
  CHECK_THROWS_AS(st::windows(a, 2, st::edge::each(st::edge::none, st::edge::wrap)),
                  st::shape_error);
  CHECK_THROWS_AS(st::windows(a, 1, st::edge::each(st::edge::wrap, st::edge::constant(0.5))),
                  st::error);
  CHECK_THROWS_AS(st::windows(a, ~0UL), st::shape_error);
  CHECK(has(message_of<st::shape_error>([&] { st::windows(a, -1); }), "is negative"));
  CHECK(message_of<st::index_error>([&] { st::windows(a, st::axes{1, -1}, 1); }) ==
        "windows: axes (1, -1) repeat axis 1");
}

// Operands that share memory.
#include <set>

#include "../property/layouts.hpp"
#include "../support/matrix.hpp"

namespace {

struct write_both {
  STRATA_HD void operator()(int& a, int& b) const { a = b = -1; }
};

struct write_first {
  STRATA_HD void operator()(int& y, const int& x) const {
    y = 100;
    y += x;
  }
};

}  // namespace

TEST_CASE_TEMPLATE("all reads come before all writes", On, EVERY_EXECUTOR) {
  auto square = counting<typename On::space>(st::shape{2, 2});
  st::foreach(On::executor, square, square.transposed(), add_to{});
  CHECK(elements(square) == ints{0, 3, 3, 6});

  auto a = counting<typename On::space>(st::shape{5});
  st::foreach(On::executor, a.slice(st::range(1, st::none)), a.slice(st::range(0, -1)), set_to{});
  CHECK(elements(a) == ints{0, 0, 1, 2, 3});
  st::foreach(On::executor, a, a, write_first{});
  CHECK(elements(a) == ints{100, 100, 101, 102, 103});

  // A column is too sparse for its whole span to be copied.
  auto wide = counting<typename On::space>(st::shape{3, 50});
  st::foreach(On::executor, wide.slice(st::all, 0).flipped(0), wide.slice(st::all, 0), set_to{});
  CHECK(elements(wide.slice(st::all, 0)) == ints{100, 50, 0});
}

TEST_CASE_TEMPLATE("outputs that overlap are refused, interleaved ones not", On, EVERY_EXECUTOR) {
  auto a = counting<typename On::space>(st::shape{4});
  const st::view<int, 1, typename On::space> repeated(a.data(), {4}, {0});
  CHECK_THROWS_AS(st::foreach(On::executor, repeated, a, set_to{}), st::overlap_error);
  CHECK(message_of<st::overlap_error>([&] { st::foreach(On::executor, a, a, write_both{}); }) ==
        "foreach: operands 1 and 2 are both written, and overlap");
  CHECK(elements(a) == ints{0, 1, 2, 3});
  st::foreach(On::executor, a.slice(st::range(0, 4, 2)), a.slice(st::range(1, 4, 2)), write_both{});
  CHECK(elements(a) == ints{-1, -1, -1, -1});
}

TEST_CASE("a halo and its source, and even and odd columns, are not copied") {
  st::array<int, 3> a({300, 301, 303}, st::uninitialized);
  const auto copied = [](st::view<int, 3> written, st::view<int, 3> read) {
    st::detail::track tracks[2] = {};
    st::detail::describe<3>(tracks[0], written, st::detail::access::write);
    st::detail::describe<3>(tracks[1], read, st::detail::access::read);
    const auto [k, j, i] = read.shape();
    return st::detail::check_overlap("test", {3, {i, j, k}, tracks, 2});
  };
  const auto columns = [&](st::range r) { return a.slice(st::ellipsis, r); };
  CHECK(!copied(columns({0, -1, 2}), columns({1, st::none, 2})));
  CHECK(!copied(columns({0, 2}), columns({-4, -2})));
  CHECK(!copied(a, a));
  CHECK(copied(columns({0, 2}), columns({1, 3})));
}

TEST_CASE("overlap is decided as by listing every address") {
  st::array<int, 1> memory({2000});
  int refused = 0;
  for (int seed = 0; seed < 3000; ++seed) {
    CAPTURE(seed);
    property::dice d(seed);
    const st::shape shape{d.between(1, 4), d.between(1, 4), d.between(1, 4)};
    const auto random_view = [&] {
      return st::view<int, 3>(memory.data() + d.between(990, 1010), shape,
                              {d.between(-60, 60), d.between(-20, 20), d.between(-9, 9)});
    };
    const auto a = random_view();
    const auto b = random_view();
    std::set<const int*> addresses;
    for (const int& x : a) addresses.insert(&x);
    for (const int& x : b) addresses.insert(&x);
    const bool thrown =
        message_of<st::overlap_error>([&] { st::foreach(a, b, write_both{}); }) != "nothing thrown";
    REQUIRE(thrown == (std::ssize(addresses) != 2 * a.size()));
    refused += thrown ? 1 : 0;
  }
  CHECK((refused > 300 && refused < 2700));
}

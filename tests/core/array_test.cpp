// Arrays in every space, and copies between them.
#include <complex>

#include "../property/layouts.hpp"
#include "../support/matrix.hpp"

static_assert(!std::is_copy_constructible_v<st::array<int, 1>>);
static_assert(std::is_nothrow_move_constructible_v<st::array<int, 1>>);

TEST_CASE_TEMPLATE("arrays start as zeros, as a value or empty, and move", Space, EVERY_SPACE) {
  const int n = 3;
  st::array<int, 1, Space> zeros({n});
  CHECK(elements(zeros) == ints{0, 0, 0});
  CHECK(elements(st::array<int, 1, Space>({n}, 7)) == ints{7, 7, 7});
  CHECK(st::array<int, 0, Space>().at() == 0);
  CHECK(st::array<int, 0, Space>({}).at() == 0);
  CHECK(st::array<int, 2, Space>().empty());
  CHECK(st::array<int, 2, Space>({2, n}, st::uninitialized).strides() == st::coords{3, 1});

  st::fill(zeros.slice(st::range(0, 3, 2)), 4);
  const st::array<int, 1, Space> moved = std::move(zeros);
  CHECK(elements(moved) == ints{4, 0, 4});
  CHECK(moved.at(2) == 4);
  CHECK_THROWS_AS(moved.at(3), st::index_error);
}

TEST_CASE_TEMPLATE("impossible shapes are refused, and the library goes on", Space, EVERY_SPACE) {
  using grid = st::array<char, 2, Space>;
  const index_t huge = index_t{1} << 40;
  CHECK_THROWS_AS(grid({3, -1}), st::shape_error);
  CHECK_THROWS_AS(grid({huge, huge}), st::shape_error);
  CHECK_THROWS_AS((st::array<double, 2, Space>({huge, 1 << 22})), st::memory_error);
  // Too much managed memory can hang a card, so only its guard is tested.
  if constexpr (std::is_same_v<Space, st::managed>) {
    CHECK(has(message_of<st::memory_error>([] { st::detail::check_managed_fits("array", 9, 8); }),
              "tiered"));
  } else {
    CHECK(has(message_of<st::memory_error>([&] { grid({huge, 1024}); }), "1125899906842624 bytes"));
  }
  CHECK(grid({2, 2}).at(1, 1) == 0);
}

namespace {

template <class To, class From>
void copy_random_layouts() {
  for (int seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    property::dice d(seed);
    const auto shape = property::random_shape(d, 3);
    const int mess = seed % 3 * 15;
    const auto to = property::random_layout(d, shape, mess, false);
    const auto from = property::random_layout(d, shape, mess, true);
    st::array<int, 1, To> target({to.parent_size}, -1);
    auto source = counting<From>(st::shape{from.parent_size});
    st::copy(property::view_in<int, 3, To>(target.data(), to),
             property::view_in<int, 3, From>(source.data(), from));
    ints wanted(to.parent_size, -1);
    property::for_each_index(shape, [&](const auto& i) { wanted[to.at(i)] = int(from.at(i)); });
    REQUIRE(elements(target) == wanted);
  }
}

}  // namespace

TEST_CASE_TEMPLATE("copies go between any spaces with any strides", To, EVERY_SPACE) {
  copy_random_layouts<To, st::host>();
  copy_random_layouts<To, st::pinned>();
  copy_random_layouts<To, st::managed>();
  copy_random_layouts<To, st::device>();
}

TEST_CASE("a strided transfer larger than its pinned buffer goes in pieces") {
  const auto source = counting(st::shape{3, 1801, 1803});
  const auto slice = source.slice(st::all, st::range(1, -1), st::range(1, -1));
  st::array<int, 3, st::device> card(source.shape());
  const auto interior = card.slice(st::all, st::range(1, -1), st::range(1, -1));
  st::copy(interior, slice.flipped(1));
  const auto back = st::to<st::host>(interior.flipped(1));
  CHECK(std::equal(back.begin(), back.end(), slice.begin()));
  CHECK(card.at(2, 1800, 5) == 0);
}

TEST_CASE_TEMPLATE("copy broadcasts, allows overlap and refuses other shapes", On, EVERY_EXECUTOR) {
  auto a = counting<typename On::space>(st::shape{1, 2, 3});
  st::copy(On::executor, a, a.flipped(-1));
  CHECK(elements(a) == ints{2, 1, 0, 5, 4, 3});
  st::copy(On::executor, a, counting(st::shape{3}));
  CHECK(elements(a) == ints{0, 1, 2, 0, 1, 2});
  CHECK_THROWS_AS(st::copy(On::executor, a, counting(st::shape{2})), st::shape_error);
  st::copy(On::executor, a.slice(0, 0), counting(st::shape{1, 1, 3}));
  CHECK_THROWS_AS(st::copy(On::executor, a.slice(0, 0), counting(st::shape{2, 3})),
                  st::shape_error);
  st::fill(On::executor, a.slice(0, 1), 9);
  CHECK(elements(a) == ints{0, 1, 2, 9, 9, 9});
}

TEST_CASE("std::complex elements are filled and copied on the GPU, and computed on the CPU") {
  using z = std::complex<float>;
  const st::array<z, 1, st::device> card({5}, z(1, 2));
  auto back = st::to<st::host>(card.flipped(0));
  st::foreach(back, [](z& x) { x *= x; });
  CHECK(back(4) == z(-3, 4));
  st::foreach(back, z(0, 1), [](z& x, z factor) { x *= factor; });
  CHECK(back(4) == z(-4, -3));
}

TEST_CASE("managed memory seen from both sides may overlap in a copy") {
  auto a = counting<st::managed>(st::shape{5});
  const st::view<int, 1, st::device> to = a.slice(st::range(1, 5));
  const st::view<int, 1, st::host> from = a.slice(st::range(0, 4));
  st::copy(to, from);
  CHECK(elements(a) == ints{0, 0, 1, 2, 3});
}

// lanes, subviews, scratch, st::seq and the atomics.
#include <random>

#include "../support/matrix.hpp"

struct median_of {
  template <class Lane, class Scratch>
  STRATA_HD void operator()(float& median, const Lane& lane, const Scratch& s) const {
    for (index_t i = 0; i < lane.size(); ++i) s(i) = lane(i);
    median = st::seq::nth_element(s, s.size() / 2);
  }
};

struct sort_and_find {
  template <class Lane>
  STRATA_HD void operator()(const Lane& lane, index_t& below_ten) const {
    st::seq::sort(lane);
    below_ten = st::seq::lower_bound(lane, 10);
  }
};

struct count_up {
  template <class Lane>
  STRATA_HD void operator()(const Lane& lane, st::coords<1> at) const {
    for (index_t i = 0; i < lane.size(); ++i) lane(i) = static_cast<int>(10 * at[0] + i);
  }
};

struct trace {
  template <class Matrix>
  STRATA_HD int operator()(const Matrix& m) const {
    int sum = 0;
    for (const int x : m.diagonal()) sum += x;
    return sum;
  }
};

template <class T, class Space>
struct scatter {
  st::view<T, 1, Space> sums, least, greatest;
  STRATA_HD void operator()(index_t i) const {
    st::atomic_add(sums(i % 3), 1);
    st::atomic_min(least(i % 3), static_cast<T>(100 - i % 91));
    st::atomic_max(greatest(i % 3), static_cast<T>(i % 91));
  }
};

TEST_CASE_TEMPLATE("each lane is sorted, searched and selected from", On, EVERY_EXECUTOR) {
  using space = typename On::space;
  for (const index_t length : {1, 17, 300, 5000}) {
    const index_t count = 70;
    std::mt19937 random(length);
    floats values(count * length);
    for (float& x : values) x = random() % 50 == 0 ? no_number : float(random() % 40);
    auto a = holding<space>(st::shape{count, length}, values);
    st::array<float, 1, space> medians({count});
    st::array<index_t, 1, space> places({count});
    st::foreach(On::executor, medians, st::lanes(a.as_const(), -1), st::scratch<float>(length),
                median_of{});
    st::foreach(On::executor, st::lanes(a, 1), places, sort_and_find{});

    floats wanted_medians;
    longs wanted_places;
    for (auto row = values.begin(); row != values.end(); row += length) {
      const auto numbers_end = std::partition(row, row + length, [](float x) { return x == x; });
      std::sort(row, numbers_end);
      wanted_medians.push_back(row[length / 2]);
      wanted_places.push_back(std::lower_bound(row, numbers_end, 10) - row);
    }
    CHECK(same_numbers(elements(a), values));
    CHECK(same_numbers(elements(medians), wanted_medians));
    CHECK(elements(places) == wanted_places);
  }
}

TEST_CASE("seq sorts the orders that are worst for a quicksort") {
  const int n = 20000;
  for (int pattern = 0; pattern < 4; ++pattern) {
    ints values(n);
    for (int i = 0; i < n; ++i) {
      const int choices[] = {i, n - i, std::min(i, n - i), i % 2 == 0 ? i : n / 2 + i};
      values[i] = choices[pattern];
    }
    auto a = holding<st::host>(st::shape{n}, values);
    st::seq::sort(a.view());
    std::ranges::sort(values);
    CHECK(elements(a) == values);
    CHECK_THROWS_AS(st::seq::nth_element(a.view(), n), st::index_error);
  }
}

TEST_CASE_TEMPLATE("discarded lanes are written, and empty ones called", On, EVERY_EXECUTOR) {
  st::array<int, 2, typename On::space> a({3, 2});
  st::foreach(On::executor, st::discard(st::lanes(a, 0)), st::indices, count_up{});
  CHECK(elements(a) == ints{0, 10, 1, 11, 2, 12});
  const st::array<int, 3, typename On::space> none({4, 0, 0});
  CHECK(st::count_nonzero(On::executor,
                          st::map(st::subviews(none, st::axes{1, 2}), trace{}) == 0) == 4);
}

TEST_CASE_TEMPLATE("sub-views are reduced", On, EVERY_EXECUTOR) {
  const auto a = counting<typename On::space>(st::shape{2, 3, 2});
  CHECK(st::reduce(On::executor, 0, st::plus, st::subviews(a, st::axes{0, 2}), trace{}) == 33);
}

TEST_CASE_TEMPLATE("scratch does not grow with the loop", On, on_gpu, on_cpu) {
  using space = typename On::space;
  const auto one = holding<space>({3.0f});
  st::array<float, 1, space> out({1 << 20});
  // A mebibyte for each call would be a tebibyte in all.
  st::foreach(On::executor, out, st::lanes(one, 0), st::scratch<float>(1 << 18),
              STRATA_FN((float& y, auto lane, auto s) {
                s(s.size() - 1) = lane(0);
                y = s(s.size() - 1);
              }));
  CHECK(elements(out) == floats(1 << 20, 3));
}

TEST_CASE("bad parts are refused") {
  st::array<int, 2> a({3, 3});
  CHECK(message_of<st::index_error>([&] { st::lanes(a, 2); }) ==
        "lanes: axis 2 is out of range for rank 2");
  CHECK_THROWS_AS(st::subviews(a, st::axes{0, -2}), st::index_error);
  CHECK_THROWS_AS(st::scratch<int>(-1), st::shape_error);
  CHECK_THROWS_AS(st::scratch<int>(index_t{1} << 50), st::memory_error);
  CHECK_THROWS_AS(st::foreach(st::lanes(a, 0), st::lanes(a, 1), [](auto, auto) {}),
                  st::overlap_error);
}

TEST_CASE_TEMPLATE("atomics lose no update", T, std::uint8_t, short, int, index_t, float, double) {
  const auto check = [](const auto& on, auto space) {
    st::array<T, 2, decltype(space)> a({3, 3}, 50);
    st::foreach(on, st::box(st::shape{30000}),
                scatter<T, decltype(space)>{a.slice(0), a.slice(1), a.slice(2)});
    const auto sum = static_cast<T>(10050);
    CHECK(elements(a) == std::vector<T>{sum, sum, sum, 10, 10, 10, 90, 90, 90});
  };
  check(on_gpu::executor, st::device{});
  check(on_cpu::executor, st::host{});
}

TEST_CASE("atomics return the old value, and keep a NaN") {
  float x = 2;
  CHECK(st::atomic_add(x, 1) == 2);
  CHECK(st::atomic_max(x, no_number) == 3);
  st::atomic_min(x, 0);
  CHECK(x != x);
}

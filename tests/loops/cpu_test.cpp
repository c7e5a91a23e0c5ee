// What only the CPU executors do: order, early exit, exceptions, threads, nesting, and the
// ways in which they cut up stencils.
#include <algorithm>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "../support/padding.hpp"

TEST_CASE("serial goes in C order and stops when told to") {
  const auto a = counting(st::shape{2, 3});
  ints seen;
  const auto until = [&](int last) {
    return st::foreach(st::serial, a.transposed().flipped(0), [&](int x) {
      seen.push_back(x);
      return x != last;
    });
  };
  CHECK(!until(4));
  CHECK(seen == ints{2, 5, 1, 4});
  CHECK(until(-1));
}

TEST_CASE("one exception reaches the caller, and the next call works") {
  auto a = counting(st::shape{200000});
  const auto throwing = [](int x) {
    if (x == 5 || x == 199990) throw std::domain_error("bad element");
  };
  CHECK_THROWS_AS(st::foreach(st::cpu.threads(4), a, throwing), std::domain_error);
  CHECK_THROWS_AS(st::foreach(st::serial, a, throwing), std::domain_error);
  st::foreach(a, increment{});
  CHECK(a(199999) == 200000);
}

TEST_CASE("functions that cannot be copied, and plain functions") {
  auto a = counting(st::shape{3});
  st::foreach(a, [p = std::make_unique<int>(2)](int& x) { x *= *p; });
  st::foreach(a, +[](int& x) { ++x; });
  CHECK(elements(a) == ints{1, 3, 5});
}

namespace {

class census {
 public:
  void note() {
    const std::lock_guard lock(mutex_);
    threads_.insert(std::this_thread::get_id());
  }
  std::size_t count() const { return threads_.size(); }

 private:
  std::mutex mutex_;
  std::set<std::thread::id> threads_;
};

}  // namespace

TEST_CASE("small loops take no threads unless asked") {
  census unasked;
  st::foreach(st::cpu, st::box(st::shape{1000}), [&](index_t) { unasked.note(); });
  CHECK(unasked.count() == 1);
  CHECK_THROWS_AS(st::cpu.threads(0), st::index_error);
#ifdef _OPENMP
  census asked;
  st::foreach(st::cpu.threads(3), st::box(st::shape{6}), [&](index_t) { asked.note(); });
  CHECK(asked.count() == 3);
#endif
}

#ifdef _OPENMP
TEST_CASE("foreach inside foreach or an OpenMP region starts no more threads") {
  omp_set_max_active_levels(4);
  st::array<int, 2> a({4, 50000});
  census all;
  const auto add_to_row = [&](index_t i) {
    st::foreach(st::cpu.threads(4), a.slice(i), st::indices, [&](int& x, index_t j) {
      if (j % 1000 == 0) all.note();
      ++x;
    });
  };
  st::foreach(st::cpu.threads(2), st::box(st::shape{4}), add_to_row);
#pragma omp parallel for num_threads(2)
  for (int i = 0; i < 4; ++i) add_to_row(i);
  CHECK(std::count(a.begin(), a.end(), 2) == a.size());
  CHECK(all.count() <= 3);
}
#endif

TEST_CASE("rows and columns along edges follow their rules, in either direction") {
  padding::for_each_mix(25, 90, [](const padding::trial& t, const auto& rules) {
    const ints wanted = t.wanted();
    const auto forwards = counting(t.extents);
    const auto mirrored = st::to<st::host>(forwards.flipped(1));
    const st::reach radius{t.f.before, t.f.after};
    for (const auto& v : {forwards.view(), mirrored.flipped(1)}) {
      const auto digests = st::map(st::windows(v, t.along, radius, rules), t.f);
      REQUIRE(elements(st::eval(digests)) == wanted);
    }
  });
}

TEST_CASE("reductions over windows with edges give the sums of plain loops") {
  std::mt19937 random(1);
  for (int round = 0; round != 60; ++round) {
    CAPTURE(round);
    const padding::trial t(random, 200, padding::mode::wrap, padding::mode::wrap);
    const ints each = t.wanted();
    longs of_rows(t.centres[0]);
    longs of_columns(t.centres[1]);
    for (index_t i = 0; i != std::ssize(each); ++i) {
      of_rows[i / t.centres[1]] += each[i];
      of_columns[i % t.centres[1]] += each[i];
    }
    const auto a = counting(t.extents);
    const auto rules = st::edge::each(rule_for(t.modes[0]), rule_for(t.modes[1]));
    const auto digests =
        st::map(st::windows(a, t.along, st::reach{t.f.before, t.f.after}, rules), t.f);
    REQUIRE(elements(st::sum(digests, 0)) == of_columns);
    REQUIRE(elements(st::sum(digests, 1)) == of_rows);
    REQUIRE(st::sum(digests) == std::accumulate(each.begin(), each.end(), index_t{0}));
  }
}

TEST_CASE("an offset beyond the radius throws on every edge") {
  const auto a = counting(st::shape{20, 30});
  st::array<int, 2> out(a.shape());
  for (const int where : {0, 15, 10 * 30, 10 * 30 + 29, 19 * 30 + 15}) {
    for (const int offset : {-50, -2, 2, 50}) {
      const auto stray = [=](int& y, const auto& w) {
        y = w(0, 0) == where ? w(offset, offset) : 0;
      };
      CHECK_THROWS_AS(st::foreach(out, st::windows(a, 1, st::edge::wrap), stray), st::index_error);
    }
  }
}

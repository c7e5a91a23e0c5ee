// The algorithms on tiered arrays: their results, their memory, and what they read.
#include <malloc.h>

#include <cstring>
#include <random>
#include <strata/algorithm.hpp>

#include "../support/tiered.hpp"

namespace {

/// Numbers that round when they are added, among both zeros and with ties.
st::array<float, 3> scattered_numbers(st::shape<3> shape, unsigned distinct) {
  st::array<float, 3> a(shape);
  std::mt19937 random(distinct);
  for (float& x : a) x = random() % 50 == 0 ? -0.0f : float(random() % distinct) / 7 - 20;
  return a;
}

template <class Space, class T, int N>
auto tiered_copy(const st::cache& cache, const st::array<T, N>& a, st::shape<N> chunks) {
  auto copy = cache.temporary<T, N, Space>(a.shape(), {.chunks = chunks});
  st::copy(copy, a);
  return copy;
}

template <class A, class B>
bool same_shape_and_bits(const A& a, const B& b) {
  const auto x = elements(a);
  const auto y = elements(b);
  return a.shape() == b.shape() &&
         (x.empty() || std::memcmp(x.data(), y.data(), x.size() * sizeof x[0]) == 0);
}

st::array<index_t, 2> scattered_indices(st::shape<2> shape, index_t extent) {
  st::array<index_t, 2> a(shape);
  std::mt19937 random(extent);
  for (index_t& i : a) i = index_t(random() % (2 * extent)) - extent;
  return a;
}

/// Calls `check(tiered, in_memory)` with a slice of an array that is larger than the budget.
/// The chunks are planes, columns, cubes, and blocks that are larger than a slab.
template <class Space, class Check>
void for_each_chunking(const Check& check) {
  const auto numbers = scattered_numbers({42, 24, 100}, 30000);
  const auto cut = [](const auto& a) {
    return a.slice(st::range(3, st::none), st::range(st::none, 0, -1), st::range(1, st::none, 2));
  };
  const auto in_memory = st::to<Space>(cut(numbers));
  for (const st::shape<3> chunks :
       std::vector<st::shape<3>>{{1, 24, 100}, {42, 8, 7}, {9, 9, 32}, {21, 12, 100}}) {
    CAPTURE(chunks);
    const st::cache cache = cache_of(chunks[0] == 21 ? 300_KiB : 150_KiB);
    check(cut(tiered_copy<Space>(cache, numbers, chunks)), in_memory, cache);
    CHECK(within_budgets(cache));
  }
}

struct sum_of_neighbours {
  template <class Window>
  STRATA_HD float operator()(const Window& w) const {
    return w(-1) + w(1);
  }
};

}  // namespace

TEST_CASE_TEMPLATE("take gives the same from and by tiered arrays", Space, TIERED_SPACES) {
  for_each_chunking<Space>([](const auto& a, const auto& wanted, const st::cache& cache) {
    for (int axis = 0; axis < 3; ++axis) {
      const auto which = st::to<Space>(scattered_indices({2, 3}, a.extent(axis)));
      CHECK(same_shape_and_bits(st::take(a, which, axis), st::take(wanted, which, axis)));
    }
    // These are more than the budget can sort at once.
    const auto many = scattered_indices({70, 100}, a.size());
    const auto tiered = tiered_copy<Space>(cache, many, {30, 30});
    const auto taken = st::take(wanted, st::to<Space>(many));
    CHECK(same_shape_and_bits(st::take(a, tiered), taken));
    CHECK(same_shape_and_bits(st::take(wanted, tiered), taken));
    const auto columns = scattered_indices({3, 5}, a.extent(1));
    CHECK(same_shape_and_bits(st::take(wanted, tiered_copy<Space>(cache, columns, {2, 2}), 1),
                              st::take(wanted, st::to<Space>(columns), 1)));
    CHECK(has(message_of<st::index_error>([&] { st::take(a.slice(st::range(0, 0)), tiered); }),
              "is out of range for axis 0 of shape (0,)"));
  });
}

TEST_CASE_TEMPLATE("extract keeps C order in any chunks", Space, TIERED_SPACES) {
  for_each_chunking<Space>([](const auto& a, const auto& wanted, const st::cache& cache) {
    const auto chosen = st::extract(wanted > 900.0f, wanted);
    CHECK(same_shape_and_bits(st::extract(a > 900.0f, a), chosen));
    CHECK(st::extract(a > infinite, a).empty());
    CHECK(st::extract(a.slice(st::range(0, 0)) > 0.0f, a.slice(st::range(0, 0))).empty());
    // Conditions with other chunks, and with another shape.
    const auto on_host = st::to<st::host>(wanted);
    CHECK(same_shape_and_bits(
        st::extract(tiered_copy<Space>(cache, on_host, {39, 3, 20}) > 900.0f, a), chosen));
    const auto reshaped = st::to<st::host>(on_host.reshaped(st::shape{25, 46, 39}));
    CHECK(same_shape_and_bits(
        st::extract(tiered_copy<Space>(cache, reshaped, {25, 9, 9}) > 900.0f, a), chosen));
  });
}

TEST_CASE_TEMPLATE("extract goes in bands if it has too many rows", Space, TIERED_SPACES) {
  const auto numbers = scattered_numbers({90, 40, 12}, 1000);
  const auto wanted = st::to<Space>(numbers);
  const auto a = tiered_copy<Space>(cache_of(100_KiB), numbers, {50, 40, 1});
  CHECK(same_shape_and_bits(st::extract(a > 0.0f, a), st::extract(wanted > 0.0f, wanted)));
}

TEST_CASE_TEMPLATE("tiered arrays are sorted and summed as others are", Space, TIERED_SPACES) {
  for_each_chunking<Space>([](const auto& a, const auto& wanted, const st::cache&) {
    CHECK(same_shape_and_bits(st::unique(a), st::unique(wanted)));
    CHECK(st::unique(a.slice(st::range(0, 0))).empty());
    CHECK(same_shape_and_bits(st::cumsum(a), st::cumsum(wanted)));
    CHECK(same_shape_and_bits(st::histogram(a, 9, 0, 900), st::histogram(wanted, 9, 0, 900)));
    auto sorted = st::to<Space>(wanted);
    for (int axis = 0; axis < 3; ++axis) {
      CHECK(same_shape_and_bits(st::cumsum(a, axis), st::cumsum(sorted, axis)));
      CHECK(same_shape_and_bits(st::argsort(a, axis), st::argsort(sorted, axis)));
      st::sort(a, axis);
      st::sort(sorted, axis);
      CHECK(same_shape_and_bits(a, sorted));
    }
  });
}

TEST_CASE_TEMPLATE("many bins of a tiered array are counted in the result", Space, TIERED_SPACES) {
  const auto numbers = scattered_numbers({4, 5, 100}, 500);
  const auto a = tiered_copy<Space>(cache_of(100_KiB), numbers, {1, 2, 100});
  CHECK(same_shape_and_bits(st::histogram(a, 2000, 0, 9),
                            st::histogram(st::to<Space>(numbers), 2000, 0, 9)));
}

TEST_CASE_TEMPLATE("algorithms take expressions with tiered leaves", Space, TIERED_SPACES) {
  const auto numbers = scattered_numbers({20, 30, 40}, 500);
  const auto wanted = st::to<Space>(numbers);
  const st::cache cache = cache_of(100_KiB);
  const auto a = tiered_copy<Space>(cache, numbers, {1, 30, 40});
  const auto other_chunks = tiered_copy<Space>(cache, numbers, {20, 4, 8});
  const auto which = st::to<Space>(scattered_indices({1, 4}, 20));
  const auto row = wanted.slice(0, 0);
  const auto check = [&](const auto& e) {
    CHECK(same_shape_and_bits(st::take(e, which, 0), st::take(st::eval(e), which, 0)));
  };
  check(a * row + a.slice(st::range(0, 1)));
  check(a * row + other_chunks);
  check(st::map(st::windows(a, st::axes{0}, 1, st::edge::wrap), sum_of_neighbours{}));
}

TEST_CASE_TEMPLATE("searchsorted reads a part of a long tiered array", Space, TIERED_SPACES) {
  st::array<int, 1> numbers({400000});
  for (int i = 0; i < numbers.size(); ++i) numbers(i) = i / 30000 == 5 ? 150000 : i / 3 * 3;
  const st::cache cache = cache_of(100_KiB);
  const auto sorted = tiered_copy<Space>(cache, numbers, {1000});
  const ints values{-1, 0, 1, 12498, 12499, 12501, 150000, 150001, 399999, 400000};
  longs places;
  for (const int x : values)
    places.push_back(std::ranges::lower_bound(numbers, x) - numbers.begin());
  CHECK(elements(st::searchsorted(sorted, holding<Space>(st::shape{10}, values))) == places);
  const index_t before = cache.stats().bytes_read;
  CHECK(elements(st::searchsorted(sorted, holding<Space>({300001}))) == longs{300003});
  CHECK(cache.stats().bytes_read - before < 100_KiB);
}

TEST_CASE_TEMPLATE("algorithms read the chunks that they need, once", Space, TIERED_SPACES) {
  const auto numbers = scattered_numbers({40, 50, 100}, 500);
  const index_t all = numbers.size() * 4;
  const auto days = st::to<Space>(scattered_indices({1, 4}, 40));
  for (const st::shape<3> chunks : std::vector<st::shape<3>>{{1, 50, 100}, {40, 5, 10}}) {
    const st::cache cache = cache_of(200_KiB);
    const auto a = tiered_copy<Space>(cache, numbers, chunks);
    index_t before = cache.stats().bytes_read;
    const auto bytes_read = [&](const auto&) {
      const index_t now = cache.stats().bytes_read;
      return now - std::exchange(before, now);
    };
    CHECK(bytes_read(st::take(a, days, 0)) <= (chunks[0] == 1 ? all / 10 : all));
    CHECK(bytes_read(st::take(a, days)) <= all / 10);
    CHECK(bytes_read(st::unique(a)) <= all);
    CHECK(bytes_read(st::argsort(a, 0)) <= all);
    CHECK(bytes_read(st::extract(a > 0.0f, a)) <= 3 * all);
  }
}

TEST_CASE_TEMPLATE("a lane that cannot be sorted names the budget", Space, TIERED_SPACES) {
  const auto numbers = scattered_numbers({1, 1, 50000}, 500);
  const auto check = [&](const auto& call) {
    const st::cache small = cache_of(100_KiB);
    const auto a = tiered_copy<Space>(small, numbers, {1, 1, 1000});
    const index_t before = small.stats().bytes_read;
    const std::string text = message_of<st::memory_error>([&] { call(a); });
    REQUIRE(has(text, "sort: sorting a lane of 50000 elements needs a "));
    CHECK(small.stats().bytes_read == before);
    const index_t enough = std::stol(text.substr(text.find("at least ") + 9));
    CHECK_NOTHROW(call(tiered_copy<Space>(cache_of(enough), numbers, {1, 1, 1000})));
  };
  check([](const auto& a) { st::argsort(a); });
  check([](const auto& a) { st::sort(a); });
}

#ifndef __CUDACC__
TEST_CASE("a result that is larger than the memory is refused") {
  const auto huge = cache_of(1_MiB).temporary<float, 3>({1 << 15, 1 << 15, 1 << 15});
  CHECK(has(message_of<st::memory_error>([&] { st::cumsum(huge, 0); }),
            "cumsum: the result of shape (32768, 32768, 32768) needs 140737488355328 bytes"));
}

namespace {

/// A line of /proc/self/status, in bytes.
index_t resident_bytes(const char* key) {
  return std::stol(st::detail::read_proc_field("/proc/self/status", key).c_str()) * 1024;
}

/// Makes the peak of the resident memory start again from now. False if that cannot be done.
bool restart_peak_memory() {
#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define UNDER_CLANG_SANITIZER
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(UNDER_CLANG_SANITIZER)
  return false;
#else
  malloc_trim(0);
  return !(std::ofstream("/proc/self/clear_refs") << 5 << std::flush).fail();
#endif
}

}  // namespace

TEST_CASE("algorithms need only the budget and their result") {
  if (!restart_peak_memory()) {
    MESSAGE("skipped: the peak of the resident memory cannot be measured here");
    return;
  }
  const st::cache cache = cache_of(1_MiB);
  const auto a = cache.temporary<float, 3>({96, 128, 256}, {.chunks = {1, 64, 256}});  // 12 MiB
  st::copy(a, scattered_numbers({1, 128, 256}, 500));
  const auto days = scattered_indices({1, 10}, 96);
  const auto bytes_beyond_result = [](const auto& call) {
    restart_peak_memory();
    const index_t before = resident_bytes("VmRSS");
    const auto result = call();
    return resident_bytes("VmHWM") - before - result.size() * index_t{sizeof *result.data()};
  };
  // This leaves room for huge pages, and for code that is run for the first time.
  const index_t limit = 6_MiB;
  CHECK(bytes_beyond_result([&] { return st::take(a, days, 0); }) < limit);
  CHECK(bytes_beyond_result([&] { return st::take(a, days); }) < limit);
  CHECK(bytes_beyond_result([&] { return st::extract(a > 40.0f, a); }) < limit);
  CHECK(bytes_beyond_result([&] { return st::unique(a); }) < limit);
  CHECK(bytes_beyond_result([&] { return st::cumsum(a, 0); }) < limit);
  CHECK(bytes_beyond_result([&] { return st::argsort(a, 0); }) < limit);
}
#endif

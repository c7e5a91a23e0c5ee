// The statistics of tiered arrays against plain loops, under budgets that cut them in many ways.
#include "../support/tiered.hpp"
#include "reference.hpp"

namespace statistics {

struct tiered_trial {
  explicit tiered_trial(int seed) : d(seed) {
    for (float& x : values) x = d.chance(5) ? no_number : float(d.between(-40, 200)) / 4;
  }

  template <class Space>
  st::tiered_array<float, 3, Space> stored() {
    const st::shape chunks{d.one_of({1, 7, 90}), d.one_of({5, 20}), d.one_of({8, 33})};
    const auto a = cache.temporary<float, 3, Space>({90, 20, 33}, {.chunks = chunks});
    st::copy(a, holding<st::host>(a.shape(), values));
    return a;
  }

  std::vector<members> members_by(const ints& axes, const ints& labels, int groups) const {
    return grouped(shape, axes, labels, groups, [&](const extents& i) {
      return weighted_value{values[(i[0] * 20 + i[1]) * 33 + i[2]], double(i[2] + 1)};
    });
  }

  dice d;
  const extents shape{90, 20, 33};
  floats values = floats(90 * 20 * 33);
  st::cache cache = cache_of(d.one_of({600_KiB, 4_MiB}));
};

TEST_CASE_TEMPLATE("tiered groups", Space, TIERED_SPACES) {
  floats w(33);
  std::iota(w.begin(), w.end(), 1);
  const auto weights = holding<Space>(st::shape{33}, w);
  for (int seed = 0; seed < 10; ++seed) {
    CAPTURE(seed);
    tiered_trial t(seed);
    const auto a = t.stored<Space>();
    const auto groups = int(t.d.one_of({3, 60}));
    const ints months = random_labels(t.d, 90, groups);
    CHECK(are_close(elements(st::max(a, st::by(months, groups, 0))),
                    each(t.members_by({0}, months, groups), greatest)));
    const ints regions = random_labels(t.d, 20 * 33, groups);
    CHECK(are_close(
        elements(st::nanmean(a, st::by(regions, groups, st::axes{1, 2}), st::weights(weights))),
        each(t.members_by({1, 2}, regions, groups), weighted_nanmean)));
    CHECK(within_budgets(t.cache));
  }
}

TEST_CASE_TEMPLATE("tiered quantiles", Space, TIERED_SPACES) {
  for (int seed = 0; seed < 8; ++seed) {
    CAPTURE(seed);
    tiered_trial t(seed);
    const int axis = seed % 2 * 2;
    const doubles wanted = each(t.members_by({axis}, ints(t.shape[axis]), 1),
                                [](const members& lane) { return quantile_of(lane, 0.9, true); });
    CHECK(are_close(elements(st::nanquantile(t.stored<Space>(), 0.9, axis)), wanted));
    CHECK(within_budgets(t.cache));
  }
}

TEST_CASE_TEMPLATE("a lane may be longer than the budget", Space, TIERED_SPACES) {
  const st::cache cache = cache_of(64_KiB);
  const auto a = cache.temporary<float, 3, Space>({2, 300, 100});
  const auto values = counting<st::host, float>(a.shape());
  st::copy(a, values.flipped(1));
  CHECK(st::nanquantile(a, 0.5) == 29999.5);
  CHECK(within_budgets(cache));
}

TEST_CASE_TEMPLATE("tiered sums by groups have the same bits whatever the cache holds", Space,
                   TIERED_SPACES) {
  const st::cache cache = cache_of(128_KiB);
  dice d(3);
  doubles values(400 * 100);
  for (double& x : values) x = 1 / double(d.between(1, 1000));
  const auto a = cache.temporary<double, 2, Space>({400, 100}, {.chunks = {3, 100}});
  st::copy(a, holding<st::host>(a.shape(), values));
  const auto by = st::by(random_labels(d, 400, 2), 2, 0);
  const doubles first = elements(st::sum(a, by));
  for (const index_t row : {5, 390, 200}) {
    CHECK(a.at(row, 0) == values[row * 100]);
    CHECK(elements(st::sum(a, by)) == first);
  }
}

TEST_CASE_TEMPLATE("taken reads tiered arrays, and serves beside them", Space, TIERED_SPACES) {
  const st::cache cache = cache_of(1_MiB);
  const auto a = counting_in<Space>(cache, st::shape{3, 4}, {2, 3});
  const auto out = cache.temporary<int, 2, Space>({3, 4}, {.chunks = {1, 2}});
  const auto in_memory = st::to<Space>(a);
  st::assign(out, st::taken(a, ints{2, 2, 0}, 0) - st::taken(in_memory, ints{0, 0, 0, -1}, 1));
  CHECK(elements(out) == ints{8, 9, 10, 8, 4, 5, 6, 4, -8, -7, -6, -8});
}

}  // namespace statistics

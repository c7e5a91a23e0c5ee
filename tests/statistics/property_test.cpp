// Groups and quantiles against plain loops, on random shapes, strides, axes and labels.
#include "reference.hpp"

namespace statistics {

template <int K>
st::axes<K> as_axes(const ints& list) {
  auto named = st::detail::every_axis<K>();
  for (int k = 0; k != K; ++k) named[k] = list[k];
  return named;
}

inline ints random_axes(dice& d, int rank, int count) {
  ints all(rank);
  std::iota(all.begin(), all.end(), 0);
  d.shuffle(all);
  all.resize(count);
  return all;
}

inline index_t size_along(const extents& shape, const ints& axes) {
  index_t size = 1;
  for (const int k : axes) size *= shape[k];
  return size;
}

template <int N, int K>
void try_groups(int seeds) {
  for (int seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    dice d(seed);
    const extents shape = property::random_shape(d, N);
    const ints axes = random_axes(d, N, K);
    const auto groups = int(d.one_of({0, 1, 3, 12, 40}));
    const ints labels = random_labels(d, size_along(shape, axes), groups);
    const random_operand x(d, shape, int(d.one_of({0, 1, 60})), false);
    const random_operand w(d, shape, 0, true);
    const auto all = grouped(shape, axes, labels, groups, [&](const extents& index) {
      return weighted_value{x.at(index), w.at(index)};
    });
    const doubles means = each(all, weighted_nanmean);
    const doubles maxima = each(all, greatest);
    const auto by = st::by(labels, groups, as_axes<K>(axes));
    on_every_back_end(seed, [&](const auto& on, auto space) {
      const auto values = x.template in<N, decltype(space)>();
      const auto weights = w.template in<N, decltype(space)>();
      REQUIRE(are_close(
          elements(st::nanmean(on, values.elements, by, st::weights(weights.elements))), means));
      if constexpr (K == 1) REQUIRE(are_close(elements(st::max(on, values.elements, by)), maxima));
    });
  }
}

TEST_CASE("groups along one axis of three") { try_groups<3, 1>(60); }
TEST_CASE("groups along two axes of three") { try_groups<3, 2>(60); }
TEST_CASE("groups along all axes") { try_groups<2, 2>(20); }

/// Slanted patches on a map, with some left out and, for some seeds, a margin that is left out.
inline ints patchy_labels(dice& d, index_t rows, index_t columns, int groups) {
  const index_t height = d.between(1, 12);
  const index_t width = d.between(1, 70);
  const index_t slant = d.between(1, 9);
  const index_t margin = d.chance(30) ? d.between(0, 40) : 0;
  ints of_patch((rows + columns) * columns);
  for (int& label : of_patch) label = int(d.between(-1, groups - 1));
  ints labels;
  property::for_each_index({rows, columns}, [&](const extents& at) {
    const bool is_margin = at[1] < margin - at[0] || at[1] >= columns - margin + at[0] % 20;
    labels.push_back(
        is_margin ? -1 : of_patch[(at[0] + at[1] / slant) / height * columns + at[1] / width]);
  });
  return labels;
}

TEST_CASE("regions of a map, with weights for each cell or for each row") {
  for (int seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    dice d(seed);
    const extents shape{d.one_of({1, 5, 9}), d.between(2, 40), d.one_of({17, 64, 100, 550})};
    const auto groups = int(d.one_of({1, 7, 60}));
    const ints labels = patchy_labels(d, shape[1], shape[2], groups);
    const index_t weights_in_row = d.chance(50) ? 1 : shape[2];
    floats x(shape[0] * shape[1] * shape[2]);
    floats w(shape[1] * weights_in_row);
    for (float& value : x) value = d.chance(2) ? no_number : float(d.between(-40, 200));
    for (float& weight : w) weight = float(d.between(1, 8));
    const doubles means =
        each(grouped(shape, {1, 2}, labels, groups,
                     [&](const extents& at) {
                       return weighted_value{x[(at[0] * shape[1] + at[1]) * shape[2] + at[2]],
                                             w[at[1] * weights_in_row + at[2] % weights_in_row]};
                     }),
             weighted_nanmean);
    on_every_back_end(seed, [&]<class Space>(const auto& on, Space) {
      const auto values = holding<Space>(st::shape{shape[0], shape[1], shape[2]}, x);
      const auto weights = holding<Space>(st::shape{shape[1], weights_in_row}, w);
      const auto by = st::by(labels, groups, st::axes{1, 2});
      REQUIRE(are_close(elements(st::nanmean(on, values.view(), by, st::weights(weights.view()))),
                        means));
    });
  }
}

TEST_CASE("the accumulators of many groups on the CPU do not grow with the operand") {
  namespace sd = st::detail;
  constexpr int groups = 8000, accumulator_size = 32;
  constexpr index_t results = 1000;
  ints labels(groups * 70);
  for (index_t i = 0; i < std::ssize(labels); ++i) labels[i] = int(i % groups);
  sd::track tracks[] = {sd::count_from(0), sd::count_from(0)};
  sd::loop l{2, {results, std::ssize(labels)}, tracks, 2};
  sd::position_track(l).stride[1] = 1;
  sd::result_track(l).stride[0] = 1;
  const sd::cpu_group_plan plan =
      sd::cpu_group_planner(l, {labels.data(), groups}, nullptr, accumulator_size,
                            sd::default_cpu_group_tuning)
          .plan(2);
  CHECK(plan.splits == 1);
  CHECK(plan.shares_one_row);
}

template <int K>
void try_quantiles(int seeds) {
  for (int seed = 0; seed < seeds; ++seed) {
    CAPTURE(seed);
    dice d(seed);
    const extents shape = property::random_shape(d, 3);
    const ints axes = random_axes(d, 3, K);
    random_operand x(d, shape, int(d.one_of({0, 0, 1, 90, 100})), false);
    // Values of all sizes and both signs, or values with many ties.
    for (float& value : x.parent)
      value *= seed % 3 == 0 ? std::ldexp(1.0F, int(d.between(-30, 30))) : 1;
    const double q = d.chance(50) ? double(d.between(0, 4)) / 4 : double(d.between(0, 1000)) / 1000;
    const bool skips_nan = d.chance(70);
    const doubles wanted =
        each(grouped(shape, axes, ints(size_along(shape, axes)), 1,
                     [&](const extents& index) { return weighted_value{x.at(index), 1}; }),
             [&](const members& lane) { return quantile_of(lane, q, skips_nan); });
    on_every_back_end(seed, [&](const auto& on, auto space) {
      const auto values = x.template in<3, decltype(space)>();
      const auto over = as_axes<K>(axes);
      REQUIRE(are_close(elements(skips_nan ? st::nanquantile(on, values.elements, q, over)
                                           : st::quantile(on, values.elements, q, over)),
                        wanted));
    });
  }
}

TEST_CASE("quantiles along one axis") { try_quantiles<1>(50); }
TEST_CASE("quantiles along two axes") { try_quantiles<2>(40); }

}  // namespace statistics

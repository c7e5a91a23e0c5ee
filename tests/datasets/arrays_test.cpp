// Data sets with arrays in every space: written from them, and read back into them.
#include "support.hpp"

TEST_CASE_TEMPLATE("a data set gives back what was written", Space, TIERED_SPACES) {
  const workspace here;
  const st::cache cache = cache_of(256_KiB);
  const st::shape shape{40, 30, 50};
  const auto values = counting<Space, float>(shape);
  for (const std::string& suffix : dataset_suffixes(here)) {
    CAPTURE(suffix);
    const fs::path path = here / ("run" + suffix);
    st::dataset_writer out(cache, path);
    const auto filled =
        out.create<float, 3, Space>("filled", {"t", "y", "x"}, shape, {.chunks = {3, 16, 50}});
    st::copy(filled, values);
    filled += 1;
    out.add("view", {"x", "y", "t"}, values.transposed(), {.attributes = {{"levels", {1.5, 2.5}}}});
    out.add("expression", {"t", "y", "x"}, filled - 1);
    out.add("tiered", {"t", "y", "x"}, filled);
    for (int step = 0; step < 40; ++step)
      out.append("appended", {"step", "y", "x"}, values.slice(step));
    CHECK(!fs::exists(path));
    out.commit();
    CHECK(st::max(filled) == 60000);

    const st::dataset in(cache, path);
    CHECK(in.variables() ==
          std::vector<std::string>{"appended", "expression", "filled", "tiered", "view"});
    const st::variable_info about = in.info("filled");
    CHECK((about.shape == longs{40, 30, 50} && about.chunks == longs{3, 16, 50} &&
           about.dtype == "float32"));
    CHECK(in.info("view").dimensions == std::vector<std::string>{"x", "y", "t"});
    CHECK(in.info("view").attributes.get<doubles>("levels") == doubles{1.5, 2.5});
    CHECK(elements(in.open<float, 3, Space>("view").transposed()) == elements(values));
    for (const char* name : {"expression", "appended"})
      CHECK(elements(in.load<float, 3, Space>(name)) == elements(values));
    for (const char* name : {"filled", "tiered"})
      CHECK(elements(in.open<float, 3, Space>(name)) == elements(filled));
    CHECK(within_budgets(cache));
  }
}

TEST_CASE_TEMPLATE("files with chunks that do not line up are joined", Space, TIERED_SPACES) {
  const workspace here;
  const st::cache cache = cache_of(128_KiB);
  const auto values = counting<st::host, float>(st::shape{70, 20, 30});
  for (const std::string& suffix : dataset_suffixes(here)) {
    std::vector<fs::path> paths;
    for (const auto& [first, end] : {std::pair{31, 59}, {0, 31}, {60, 70}, {59, 60}, {70, 70}}) {
      st::dataset_writer out(cache, paths.emplace_back(here / (std::to_string(first) + suffix)));
      ints days(end - first);
      std::iota(days.begin(), days.end(), 0);
      const std::map<int, std::string> origins{
          {0, "1-1"}, {31, "2-1"}, {59, "3-1"}, {60, "3-2"}, {70, "3-12"}};
      out.add("time", {"time"}, days,
              {.attributes = {{"units", "days since 2001-" + origins.at(first)}}});
      out.add("v", {"time", "y", "x"}, values.slice(st::range(first, end)),
              {.chunks = {8, 10 + first % 7, 30}});
      out.commit();
    }
    const st::dataset in(cache, paths);
    const auto v = in.open<float, 3, Space>("v");
    CHECK(elements(v) == elements(values));
    CHECK(elements(v.transposed()) == elements(values.transposed()));
    CHECK(in.dates("time").at(59) == st::date{2001, 3, 1, 0, 0, 0, 60});
    CHECK(in.load<int, 1>("time")(69) == 69);
    CHECK(within_budgets(cache));
  }
}

// Profiles and labels.
#include <map>
#include <memory>
#include <sstream>
#include <strata/algorithm.hpp>

#include "../support/matrix.hpp"

namespace {

/// The calls and bytes of each "label operation", having checked the row's other figures.
std::map<std::string, longs> rows_of(const st::profile& p) {
  std::istringstream text(p.report());
  std::string label;
  std::getline(text, label);
  std::map<std::string, longs> rows;
  std::string call;
  longs counts(2);
  for (double seconds = 0, gbps = 0;
       text >> label >> call >> counts[0] >> seconds >> counts[1] >> gbps;) {
    CHECK(seconds > 0);
    CHECK(gbps == doctest::Approx(double(counts[1]) / seconds * 1e-9).epsilon(0.2));
    rows[label.append(" ").append(call)] = counts;
  }
  return rows;
}

}  // namespace

TEST_CASE("a profile counts each call once, under its labels") {
  const index_t n = 1 << 20;
  const st::stream s;
  st::array<int, 1, st::device> a({n});
  st::array<int, 1> here({n});
  const st::graph twice([&](st::stream& on) {
    st::foreach(on, a, increment{});
    st::foreach(on, a, increment{});
  });
  const st::profile p;
  auto replaced = std::make_unique<st::label>("one");
  replaced = std::make_unique<st::label>("two");
  here += here;
  replaced.reset();
  st::foreach(here, increment{});
  {
    const st::label outer(std::string("step"));
    for (int i = 0; i < 200; ++i) st::foreach(s, a, a.slice(st::range(0, 1)) * 0, add_to{});
    const st::label inner("advect");
    st::copy(a, here);
    twice.launch(s);
  }
  const st::profile late;
  CHECK(st::var(a) == 0);
  st::sort(s, a.slice(st::range(0, 10000)));
  const auto rows = rows_of(p);
  CHECK(rows.size() == 7);
  CHECK(rows.at("two operator+=") == longs{1, 4 * n});
  CHECK(rows.at("- foreach") == longs{1, 4 * n});
  CHECK(rows.at("step foreach") == longs{200, 200 * (4 * n + 4)});
  CHECK(rows.at("step/advect copy") == longs{1, 8 * n});
  CHECK(rows.at("step/advect graph") == longs{1, 8 * n});
  CHECK(rows.at("- var") == longs{1, 8 * n});
  CHECK(rows.at("- sort")[0] == 1);
  CHECK(rows_of(late).size() == 2);
}

// Large loops whose last axis has only a few elements, such as the channels of an image.
#include "../support/matrix.hpp"

namespace {

/// Checks `pixels += values`, where `values` broadcasts, against a plain loop.
template <class On, class Values>
void check_adding(const st::shape<3>& shape, const Values& values) {
  auto pixels = counting<typename On::space, std::uint8_t>(shape);
  st::foreach(On::executor, pixels, values, STRATA_FN((std::uint8_t& x, std::uint8_t y) {
                x = static_cast<std::uint8_t>(x + y);
              }));
  const auto added = st::to<st::host>(values);
  const auto got = elements(pixels);
  index_t wrong = 0;
  for (index_t k = 0; k != pixels.size(); ++k) {
    const index_t at[] = {k / (shape[1] * shape[2]), k / shape[2], k};
    const auto y = added(at[0] % added.extent(0), at[1] % added.extent(1), at[2] % added.extent(2));
    wrong += got[k] != static_cast<std::uint8_t>(k + y) ? 1 : 0;
  }
  CHECK(wrong == 0);
}

}  // namespace

TEST_CASE_TEMPLATE("a few values are added to the channels of many pixels", On, on_gpu, on_cpu) {
  const auto values = [](st::shape<3> shape) {
    return counting<typename On::space, std::uint8_t>(shape);
  };
  // Rows are joined 1024 at a time here, so the first shape leaves some over and the second none.
  check_adding<On>({421, 423, 3}, values({1, 1, 3}));
  const auto five = values({1, 1, 5});
  check_adding<On>({256, 512, 5}, five.flipped(2));
  // Each image has values of its own, and then each pixel.
  check_adding<On>({2, 100003, 3}, values({2, 1, 3}));
  check_adding<On>({421, 423, 3}, values({421, 423, 1}));
}

TEST_CASE("a graph replays a loop over channels with the current values") {
  st::array<int, 2, st::device> pixels({200001, 3});
  auto values = counting<st::device>(st::shape{3});
  const st::graph step([&](st::stream& s) { st::assign(s, pixels, pixels + values); });
  step.launch();
  values *= 10;
  step.launch();
  CHECK(elements(st::sum(pixels, 0)) == longs{0, 11L * 200001, 22L * 200001});
}

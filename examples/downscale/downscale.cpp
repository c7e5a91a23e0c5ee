// Spreads a coarse water level over a fine elevation grid, then gathers the greatest depth and the
// number of wet cells on a coarser grid. One source for both back ends.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <strata/strata.hpp>

namespace st = strata;

constexpr st::index_t rows = 1000, columns = 1500;
constexpr st::index_t model_cell = 50, summary_cell = 64;  // in fine cells

template <class Space>
struct terrain {
  st::array<float, 2, Space> level, ground;
  // The level's cell that drains each fine one, counted from 1; 0 over the sea.
  st::array<std::int16_t, 2, Space> x, y;
};

template <class Space>
struct flood {
  st::array<float, 2, Space> depth{{rows, columns}};
  st::array<float, 2, Space> deepest{
      {(rows - 1) / summary_cell + 1, (columns - 1) / summary_cell + 1}};
  st::array<int, 2, Space> wet{deepest.shape()};
};

void downscale(flood<st::device>& out, const terrain<st::device>& in) {
  const auto level = in.level.view();
  st::foreach(st::discard(out.depth), in.x, in.y, in.ground,
              STRATA_FN((float& depth, std::int16_t x, std::int16_t y, float ground) {
                depth = x > 0 ? std::max(0.0f, level(y - 1, x - 1) - ground) : -1;
              }));

  const auto deepest = out.deepest.view();
  const auto wet = out.wet.view();
  st::foreach(out.depth, st::indices, STRATA_FN((float depth, st::coords<2> at) {
                if (depth <= 0) return;
                const st::coords<2> cell{at[0] / summary_cell, at[1] / summary_cell};
                st::atomic_max(deepest(cell), depth);
                st::atomic_add(wet(cell), 1);
              }));
}

void downscale_serially(flood<st::host>& out, const terrain<st::host>& in) {
  for (st::index_t i = 0; i < rows; ++i) {
    for (st::index_t j = 0; j < columns; ++j) {
      float& depth = out.depth(i, j) = -1;
      if (in.x(i, j) > 0)
        depth = std::max(0.0f, in.level(in.y(i, j) - 1, in.x(i, j) - 1) - in.ground(i, j));
      float& deepest = out.deepest(i / summary_cell, j / summary_cell);
      deepest = std::max(deepest, depth);
      out.wet(i / summary_cell, j / summary_cell) += depth > 0 ? 1 : 0;
    }
  }
}

/// Rolling hills that fall to the sea in the west, in catchments with slanted borders.
terrain<st::host> make_terrain() {
  const st::shape fine{rows, columns};
  terrain<st::host> t{
      st::array<float, 2>({(rows + columns) / model_cell, (rows + columns) / model_cell}),
      st::array<float, 2>(fine), st::array<std::int16_t, 2>(fine),
      st::array<std::int16_t, 2>(fine)};
  st::foreach(t.level, st::indices, [](float& level, st::coords<2> at) {
    level = float(at[1]) / 2 + std::sin(float(at[0]));
  });
  st::foreach(t.ground, t.x, t.y, st::indices,
              [](float& ground, std::int16_t& x, std::int16_t& y, st::coords<2> at) {
                const auto [i, j] = at;
                ground = float(j) / 100 + 3 * std::sin(float(i) / 37) * std::cos(float(j) / 23);
                x = static_cast<std::int16_t>(ground < 0 ? 0 : 1 + (j + i / 7) / model_cell);
                y = static_cast<std::int16_t>(1 + (i + j / 9) / model_cell);
              });
  return t;
}

int main() try {
  const terrain<st::host> t = make_terrain();
  flood<st::device> got;
  downscale(got, {st::to<st::device>(t.level), st::to<st::device>(t.ground),
                  st::to<st::device>(t.x), st::to<st::device>(t.y)});

  flood<st::host> wanted;
  downscale_serially(wanted, t);
  const bool right = std::ranges::equal(st::to<st::host>(got.depth), wanted.depth) &&
                     std::ranges::equal(st::to<st::host>(got.deepest), wanted.deepest) &&
                     std::ranges::equal(st::to<st::host>(got.wet), wanted.wet);
  std::cout << st::sum(got.wet) << " wet cells, at most " << st::max(got.deepest)
            << " deep, computed on the " << (st::has_gpu() ? "GPU" : "CPU") << ": "
            << (right ? "right" : "WRONG") << '\n';
  return right ? 0 : 1;
} catch (const std::exception& e) {
  std::cerr << "downscale: " << e.what() << '\n';
  return 1;
}

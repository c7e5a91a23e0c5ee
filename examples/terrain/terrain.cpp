// Reads a 2-D elevation grid, and writes its slope and a shaded picture. One source for both back
// ends.
#include <cmath>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <strata/npy.hpp>

namespace st = strata;

template <class T>
using grid = st::array<T, 2, st::device>;

/// Central differences of the interior cells, from four shifted slices of the same heights.
void survey(const grid<float>& height, float cell, grid<float>& slope, grid<std::uint8_t>& shade) {
  const st::range before(0, -2);
  const st::range middle(1, -1);
  const st::range after(2, st::none);
  st::foreach(
      st::discard(slope), st::discard(shade), height.slice(before, middle),
      height.slice(after, middle), height.slice(middle, before), height.slice(middle, after),
      STRATA_FN(
          (float& steepness, std::uint8_t& grey, float north, float south, float west, float east) {
            const float dx = (east - west) / (2 * cell);
            const float dy = (south - north) / (2 * cell);
            steepness = std::sqrt(dx * dx + dy * dy);
            // The sun is in the north-west, 45 degrees up. Cells with no data come out black.
            const float light = (0.5f * (dx + dy) + 0.7071f) / std::sqrt(1 + steepness * steepness);
            grey = static_cast<std::uint8_t>(light > 0 ? 255 * light : 0);
          }));
}

void save_picture(const std::string& path, const grid<std::uint8_t>& shade) {
  const auto pixels = st::to<st::host>(shade);
  std::ofstream out(path, std::ios::binary);
  out << "P5\n" << pixels.extent(1) << ' ' << pixels.extent(0) << "\n255\n";
  out.write(reinterpret_cast<const char*>(pixels.data()), pixels.size());
  if (!out.flush()) throw std::runtime_error("cannot write " + path);
}

float cell_size(const std::string& text) {
  char* end = nullptr;
  const float size = std::strtof(text.c_str(), &end);
  if (*end != '\0' || !std::isfinite(size) || size <= 0) {
    throw std::runtime_error("the cell size is " + text + ", but must be a positive number");
  }
  return size;
}

int main(int argc, char** argv) try {
  if (argc != 4 && argc != 5) {
    std::cerr << "Usage: terrain ELEVATION.npy SLOPE.npy PICTURE.pgm [CELL_SIZE]\n"
                 "CELL_SIZE is the grid's spacing in the unit of its heights; the default is 1.\n";
    return 2;
  }
  const float cell = argc == 5 ? cell_size(argv[4]) : 1;
  const auto same = [&](int a, int b) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(argv[a])) ==
           std::filesystem::weakly_canonical(std::filesystem::absolute(argv[b]));
  };
  if (same(1, 2) || same(1, 3) || same(2, 3))
    throw std::runtime_error("the three files must differ");

  const auto height = st::npy::load<float, 2, st::device>(argv[1], {.convert = true});
  const auto [rows, columns] = height.shape();
  if (rows < 3 || columns < 3) {
    throw std::runtime_error("a slope needs at least 3 by 3 cells, but the grid has " +
                             std::to_string(rows) + " by " + std::to_string(columns));
  }
  grid<float> slope({rows - 2, columns - 2}, st::uninitialized);
  grid<std::uint8_t> shade(slope.shape(), st::uninitialized);
  survey(height, cell, slope, shade);
  st::npy::save(argv[2], slope);
  save_picture(argv[3], shade);
  std::cout << "Slope of " << slope.shape() << " cells, computed on the "
            << (st::has_gpu() ? "GPU" : "CPU") << '\n';
  return 0;
} catch (const std::exception& e) {
  std::cerr << "terrain: " << e.what() << '\n';
  return 1;
}

// Rain falls on a terrain, and runs down into its valleys. One source for both back ends.
//
// This is the local-inertial scheme of Bates, Horritt and Fewtrell (2010, Journal of Hydrology
// 387). The program runs it with `evolve` and again with `foreach`, and compares the two.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <strata/evolve.hpp>
#include <strata/npy.hpp>

namespace st = strata;
using st::index_t;
using grid = st::array<float, 2, st::device>;

/// The scheme, in metres and seconds. The edges of the map are walls.
struct model {
  static constexpr float gravity = 9.81f, roughness = 0.05f, dry = 1e-4f;
  static constexpr float rain = 0.1f / 3600;  // for the first half of the run
  static constexpr float deepest = 40;        // the time step is stable up to this depth

  /// The next flow through the face between two cells, for each metre of its width. With no branch
  /// and with Strata's `exp` and `log`, the CPU computes many faces at once.
  STRATA_HD float flow(bool is_open, float last, float depth0, float depth1, float bed0,
                       float bed1) const {
    const float depth = std::max(depth0 + bed0, depth1 + bed1) - std::max(bed0, bed1);
    const float drop = depth0 - depth1 + (bed0 - bed1);
    const float friction =
        roughness * roughness * std::abs(last) * st::exp(-7.0f / 3 * st::log(depth + dry));
    const float next = (last + gravity * rate * depth * drop) / (1 + gravity * dt * friction);
    // No face may take more than a quarter of a cell's water, and a wall takes none.
    const float most = float(is_open) * drain;
    return std::min(std::max(next, -most * depth1), most * depth0);
  }

  // Each of these takes the fields as windows around one cell.

  STRATA_HD float east(const auto& h, const auto& z, float last, st::coords<2> at) const {
    const bool is_open = int(at[1]) + 1 < int(shape[1]);
    return flow(is_open, last, h(0, 0), h(0, 1), z(0, 0), z(0, 1));
  }
  STRATA_HD float south(const auto& h, const auto& z, float last, st::coords<2> at) const {
    const bool is_open = int(at[0]) + 1 < int(shape[0]);
    return flow(is_open, last, h(0, 0), h(1, 0), z(0, 0), z(1, 0));
  }
  STRATA_HD float rise(const auto& qx, const auto& qy, index_t step) const {
    const float inflow = qx(0, -1) - qx(0, 0) + qy(-1, 0) - qy(0, 0);
    return rate * inflow + (step < steps / 2 ? dt * rain : 0);
  }

  st::shape<2> shape;
  index_t steps;
  float cell;
  float dt = 0.6f * cell / std::sqrt(gravity * deepest);
  float rate = dt / cell, drain = 0.25f / rate;
};

/// The depth, and the flows through each cell's east and south faces.
struct water {
  explicit water(st::shape<2> shape) : h(shape), qx(shape), qy(shape) {}
  grid h, qx, qy;
};

void with_evolve(model m, water& w, const grid& bed) {
  st::evolve(m.steps, st::edge::constant(0), w.h, w.qx, w.qy, bed, st::indices, st::step_number,
             st::stage<0, 1>(STRATA_FN((auto& h, auto& qx, auto& qy, auto& z, auto at, index_t) {
               qx = m.east(h, z, qx(0, 0), at);
               qy = m.south(h, z, qy(0, 0), at);
             })),
             st::stage<1, 0>(STRATA_FN((auto& h, auto& qx, auto& qy, auto&, auto, index_t step) {
               h += m.rise(qx, qy, step);
             })));
}

void with_foreach(model m, water& w, const grid& bed) {
  const auto ahead = [](const grid& a) {
    return st::windows(a, st::reach{0, 1}, st::edge::constant(0));
  };
  const auto behind = [](const grid& a) {
    return st::windows(a, st::reach{1, 0}, st::edge::constant(0));
  };
  for (index_t step = 0; step < m.steps; ++step) {
    st::foreach(w.qx, w.qy, ahead(w.h), ahead(bed), st::indices,
                STRATA_FN((float& qx, float& qy, const auto& h, const auto& z, st::coords<2> at) {
                  qx = m.east(h, z, qx, at);
                  qy = m.south(h, z, qy, at);
                }));
    st::foreach(
        w.h, behind(w.qx), behind(w.qy),
        STRATA_FN((float& h, const auto& qx, const auto& qy) { h += m.rise(qx, qy, step); }));
  }
}

/// Runs the model from dry land, and prints the time that it took.
water timed(const char* name, void (*run)(model, water&, const grid&), model m, const grid& bed) {
  water w(m.shape);
  run({m.shape, 1, m.cell}, w, bed);  // loads the kernels; one step has no rain
  st::sync();
  const auto start = std::chrono::steady_clock::now();
  run(m, w, bed);
  st::sync();
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::cout << name << " took " << seconds.count() << " s\n";
  return w;
}

/// The terrain with `factor` times as many cells along each axis, by linear interpolation.
grid refined(const grid& coarse, index_t factor) {
  const auto z = coarse.view();
  grid fine({(z.extent(0) - 1) * factor, (z.extent(1) - 1) * factor});
  st::foreach(fine, st::indices, STRATA_FN((float& height, st::coords<2> at) {
                const index_t j = at[0] / factor;
                const index_t i = at[1] / factor;
                const float y = float(at[0] % factor) / float(factor);
                const float x = float(at[1] % factor) / float(factor);
                height = (1 - y) * ((1 - x) * z(j, i) + x * z(j, i + 1)) +
                         y * ((1 - x) * z(j + 1, i) + x * z(j + 1, i + 1));
              }));
  return fine;
}

/// Writes the shaded land in grey, and the water in a blue that deepens with it.
void save_picture(const std::string& path, const grid& depth, const grid& bed, float cell) {
  struct pixel {
    unsigned char red, green, blue;
  };
  const auto h = st::to<st::host>(depth);
  const auto z = st::to<st::host>(bed);
  st::array<pixel, 2> picture(h.shape());
  st::foreach(
      picture, h, st::windows(z, 1, st::edge::nearest), [=](pixel& p, float d, const auto& land) {
        const float lit = (land(1, 0) - land(-1, 0) + land(0, 1) - land(0, -1)) / (2 * cell);
        const float grey = std::fmin(std::fmax(200 + 90 * lit, 0.0f), 255.0f);
        const float wet = d / (d + 0.25f);
        const auto mixed = [&](float blue) {
          return static_cast<unsigned char>(grey + wet * (blue - grey));
        };
        p = {mixed(0), mixed(150 / (1 + d / 4)), mixed(120 + 120 / (1 + d / 8))};
      });
  std::ofstream out(path, std::ios::binary);
  out << "P6\n" << picture.extent(1) << ' ' << picture.extent(0) << "\n255\n";
  out.write(reinterpret_cast<const char*>(picture.data()), 3 * picture.size());
  if (!out.flush()) throw std::runtime_error("cannot write " + path);
}

index_t count_from(const std::string& name, const std::string& text, index_t least, index_t most) {
  char* end = nullptr;
  const index_t count = std::strtol(text.c_str(), &end, 10);
  if (*end != '\0' || count < least || count > most) {
    throw std::runtime_error(name + " is " + text + ", but must be a whole number from " +
                             std::to_string(least) + " to " + std::to_string(most));
  }
  return count;
}

int main(int argc, char** argv) try {
  if (argc < 3 || argc > 5) {
    std::cerr << "Usage: flood ELEVATION.npy PICTURE.ppm [STEPS [REFINEMENT]]\n"
                 "The heights are in metres, and 90 m apart. REFINEMENT divides that spacing.\n";
    return 2;
  }
  const index_t steps = argc > 3 ? count_from("STEPS", argv[3], 2, 100'000'000) : 2000;
  const index_t factor = argc > 4 ? count_from("REFINEMENT", argv[4], 1, 64) : 1;
  if (std::error_code unknown; std::filesystem::equivalent(argv[1], argv[2], unknown))
    throw std::runtime_error("the picture would overwrite the terrain");
  const auto terrain = st::npy::load<float, 2, st::device>(argv[1], {.convert = true});
  if (terrain.extent(0) < 2 || terrain.extent(1) < 2 || !st::all_of(st::isfinite(terrain)))
    throw std::runtime_error("the terrain needs at least 2 by 2 heights, and no gaps");

  const grid bed = refined(terrain, factor);
  const model m{bed.shape(), steps, 90.0f / float(factor)};
  std::cout << steps << " steps of " << m.dt << " s on " << m.shape << " cells, on the "
            << (st::has_gpu() ? "GPU" : "CPU") << '\n';
  const water fast = timed("evolve ", with_evolve, m, bed);
  const water plain = timed("foreach", with_foreach, m, bed);
  save_picture(argv[2], fast.h, bed, m.cell);

  const index_t rainy_steps = steps / 2;
  const double fallen = double(model::rain) * m.dt * double(rainy_steps);
  const double lost = std::abs(st::mean(fast.h) / fallen - 1);
  const double difference = st::mean(st::abs(fast.h - plain.h)) / fallen;
  std::cout << fallen << " m of rain fell, and the deepest water is " << st::max(fast.h) << " m\n"
            << "The share of the water lost is " << lost << ", and the two runs differ by "
            << difference << " of it\n";
  if (st::max(fast.h) > model::deepest)
    throw std::runtime_error("the water is too deep for the time step");
  if (!(lost < 1e-3)) throw std::runtime_error("water was not conserved");
  if (!(difference < 1e-2)) throw std::runtime_error("evolve and foreach disagree");
  return 0;
} catch (const std::exception& e) {
  std::cerr << "flood: " << e.what() << '\n';
  return 1;
}

#include <iostream>
#include <strata/strata.hpp>
namespace st = strata;

int main() {
  st::array<float, 2, st::device> x({4096, 4096}, 1.0f), y({4096, 4096});
  const float a = 0.4f;
  st::foreach(y, x.transposed(), STRATA_FN((float& out, float in) { out += a * in; }));
  std::cout << y.slice(0, st::range(0, 3)) << '\n';  // [0.4 0.4 0.4]
}

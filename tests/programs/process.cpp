// Behaviour that shows only in a whole process. With no argument it uses a global device array and
// returns; with one it indexes out of range in a function on the gpu executor.
#define STRATA_CHECKS
#include <iostream>
#include <strata/strata.hpp>

namespace st = strata;

st::array<int, 1, st::device> global;

int main(int argc, char**) try {
  global = st::array<int, 1, st::device>({4});
  const auto v = global.view();
  const st::label scope("sevens");
  const st::stream s;
  st::foreach(s, st::box(st::shape{3 + argc}), STRATA_FN((st::index_t i) { v(i) = 7; }));
  st::sync();
  std::cout << (st::has_gpu() ? "gpu " : "cpu ") << global << '\n';
  return 0;
} catch (const st::error& e) {
  std::cout << e.what() << '\n';
  return 3;
}

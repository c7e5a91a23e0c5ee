// The half with loops, in Strata's terms and in nvector's.
#include <strata/tiered.hpp>

#include "nvector.h"

namespace st = strata;

float count_up(const st::tiered_array<float, 2, st::device>& a) {
  st::foreach(a, st::indices,
              STRATA_FN((float& x, st::coords<2> at) { x = std::max(x, float(at[1])); }));
  const nvector::Vector<float, 1, cudatools::vector<float>> v(2, 3);
  return v(2);
}

// The C++ half of a program that shares a tiered array with kernels.cpp, which nvcc may compile.
#include <iostream>
#include <strata/tiered.hpp>

namespace st = strata;

float count_up(const st::tiered_array<float, 2, st::device>& a);

int main() {
  const st::cache cache({.device = 1 << 20, .pinned = 1 << 20, .host = 1 << 20});
  const auto a = cache.temporary<float, 2, st::device>({1024, 1024});
  std::cout << STRATA_VERSION_MAJOR << '.' << STRATA_VERSION_MINOR << '.' << STRATA_VERSION_PATCH
            << ' ' << count_up(a) << ' ' << a.at(3, 4) << '\n';
}

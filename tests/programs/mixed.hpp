// Shared by a .cu file and a .cpp file of one program.
#pragma once

#include <strata/strata.hpp>

namespace st = strata;
using card = st::array<int, 1, st::device>;

/// One inline function that both files compile.
inline int last_of_doubled() {
  st::array<int, 1> a({8}, 3);
  st::foreach(a, STRATA_FN((int& x) { x *= 2; }));
  return st::to<st::device>(a).at(7);
}

/// Whether a copy that needs a kernel works, through the same templates in both files.
static bool copies_repeats() {
  card a({8});
  try {
    st::copy(a.slice(st::range(0, 8, 2)), st::to<st::device>(st::array<int, 1>({1}, 5)));
  } catch (const st::device_error&) {
    return false;
  }
  return a.at(6) == 5 && a.at(7) == 0;
}

bool cuda_file_works();
bool cuda_file_has_gpu();
void add_one(st::view<int, 1, st::device> v);

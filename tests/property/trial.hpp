// One random loop, run by Strata and by a plain loop, with every byte of every parent compared.
#pragma once

#include <cstring>

#include "layouts.hpp"
#include "probes.hpp"

namespace property {

namespace st = strata;
using bytes = std::vector<unsigned char>;

template <class Unit, int Count>
struct record {
  Unit parts[Count];
};

template <class T>
STRATA_HD std::uint64_t digest(const T& value) {
  return static_cast<std::uint64_t>(value);
}
template <class Unit, int Count>
STRATA_HD std::uint64_t digest(const record<Unit, Count>& value) {
  std::uint64_t sum = 0;
  for (const Unit part : value.parts) sum = sum * 31 + part;
  return sum;
}

template <class T>
STRATA_HD void assign(T& to, std::uint64_t bits) {
  to = static_cast<T>(std::is_same_v<T, bool> ? bits % 2 : bits);
}
template <class Unit, int Count>
STRATA_HD void assign(record<Unit, Count>& to, std::uint64_t bits) {
  for (Unit& part : to.parts) part = static_cast<Unit>(bits = bits * 5 + 1);
}

/// Reads what it writes, and writes only sometimes.
struct update {
  static constexpr bool discards = false;
  static constexpr bool two_outputs = false;
  template <class X, class Y, class Z>
  STRATA_HD void operator()(X& x, const Y& y, const Z& z) const {
    if (digest(y) % 4 != 0) assign(x, digest(x) + 3 * digest(y) + 7 * digest(z));
  }
};

struct overwrite {
  static constexpr bool discards = true;
  static constexpr bool two_outputs = false;
  template <class X, class Y, class Z>
  STRATA_HD void operator()(X& x, const Y& y, const Z& z) const {
    assign(x, 3 * digest(y) + 7 * digest(z));
  }
};

struct spread {
  static constexpr bool discards = true;
  static constexpr bool two_outputs = true;
  template <class X, class Y, class Z, int N>
  STRATA_HD void operator()(X& x, Y& y, const Z& z, const st::coords<N>& at) const {
    std::uint64_t where = 0;
    for (const index_t i : at) where = where * 101 + static_cast<std::uint64_t>(i);
    assign(x, where + digest(y));
    assign(y, digest(y) + digest(z));
  }
};

/// The memory of three operands, some of which may share a parent.
struct scene {
  extents shape;
  layout layouts[3];
  int parent_of[3] = {0, 1, 2};
  bytes parents[3];
  index_t misalignment[3] = {};
};

struct element_info {
  index_t size, alignment;
  bool is_bool;
};

inline scene random_scene(dice& d, int rank, const element_info (&types)[3], bool two_outputs) {
  scene s;
  s.shape = random_shape(d, rank);
  const int mess = static_cast<int>(d.one_of({0, 10, 25, 25, 50}));
  index_t sizes[3] = {};
  for (int k = 0; k < 3; ++k) {
    const bool written = k == 0 || (k == 1 && two_outputs);
    s.layouts[k] = random_layout(d, s.shape, mess, !written);
    if (!written && types[k].size == types[0].size && d.chance(15)) {
      s.parent_of[k] = 0;
      if (d.chance(30)) s.layouts[k] = s.layouts[0];
    }
    if (d.chance(mess)) s.misalignment[k] = d.between(1, 7) * types[k].alignment;
    const int p = s.parent_of[k];
    sizes[p] = std::max(sizes[p], s.misalignment[p] + s.layouts[k].parent_size * types[k].size);
  }
  for (int p = 0; p < 3; ++p) {
    s.parents[p].resize(sizes[p]);
    std::uint64_t state = d.bits();
    for (unsigned char& byte : s.parents[p]) {
      state = state * 6364136223846793005U + 1;
      byte = static_cast<unsigned char>(state >> (types[p].is_bool ? 63 : 56));
    }
  }
  return s;
}

template <class F, int N, class X, class Y, class Z>
struct trial {
  static scene make(dice& d) {
    return random_scene(d, N,
                        {{sizeof(X), alignof(X), std::is_same_v<X, bool>},
                         {sizeof(Y), alignof(Y), std::is_same_v<Y, bool>},
                         {sizeof(Z), alignof(Z), std::is_same_v<Z, bool>}},
                        F::two_outputs);
  }

  /// The scene after a plain loop that reads only old values.
  static scene expected(const scene& before) {
    scene after = before;
    for_each_index(before.shape, [&](const extents& index) {
      const auto offset = [&](int k, index_t size) {
        return before.misalignment[before.parent_of[k]] + before.layouts[k].at(index) * size;
      };
      X x;
      Y y;
      Z z;
      std::memcpy(&x, &before.parents[0][offset(0, sizeof x)], sizeof x);
      std::memcpy(&y, &before.parents[before.parent_of[1]][offset(1, sizeof y)], sizeof y);
      std::memcpy(&z, &before.parents[before.parent_of[2]][offset(2, sizeof z)], sizeof z);
      if constexpr (F::two_outputs) {
        st::coords<N> at;
        for (int k = 0; k != N; ++k) at[k] = index[k];
        F{}(x, y, z, at);
        std::memcpy(&after.parents[1][offset(1, sizeof y)], &y, sizeof y);
      } else {
        F{}(x, y, z);
      }
      std::memcpy(&after.parents[0][offset(0, sizeof x)], &x, sizeof x);
    });
    return after;
  }

  /// `loop` gets the executor and the operands.
  template <class Space, class Executor, class Loop>
  static bool agrees(const Executor& on, const scene& before, const scene& after,
                     const Loop& loop) {
    st::array<unsigned char, 1, Space> memory[3];
    for (int p = 0; p < 3; ++p) {
      const bytes& parent = before.parents[p];
      memory[p] = st::to<Space>(st::view<const unsigned char, 1>(parent.data(), {parent.size()}));
    }
    const auto base = [&](int k) {
      return memory[before.parent_of[k]].data() + before.misalignment[before.parent_of[k]];
    };
    const auto x = view_in<X, N, Space>(base(0), before.layouts[0]);
    const auto y = view_in<Y, N, Space>(base(1), before.layouts[1]);
    const auto z = view_in<Z, N, Space>(base(2), before.layouts[2]);
    if constexpr (F::two_outputs) {
      loop(on, st::discard(x), y, z, st::indices);
    } else if constexpr (F::discards) {
      loop(on, st::discard(x), y, z);
    } else {
      loop(on, x, y, z);
    }
    bool same = true;
    for (int p = 0; p < 3; ++p) {
      bytes got(after.parents[p].size());
      st::copy(st::view<unsigned char, 1>(got.data(), {got.size()}), memory[p]);
      same = same && got == after.parents[p];
    }
    return same;
  }

  /// Runs random loops on every back end, and checks that they took all the paths named.
  static void run(int count, const paths& on_cpu, const paths& on_gpu) {
    probe_everywhere(count, on_cpu, on_gpu, [](dice& d) {
      const scene before = make(d);
      return [before, after = expected(before)](const auto& on, auto space) {
        return agrees<decltype(space)>(
            on, before, after, [](const auto&... arguments) { st::foreach(arguments..., F{}); });
      };
    });
  }
};

inline const paths every_cpu_path = {"strided", "dense", "gathered", "transposed"};
inline const paths every_gpu_path = {"aligned",        "rows",           "transpose",
                                     "general",        "ragged patches", "channel patches",
                                     "shared outputs", "split"};

inline paths operator+(paths set, const char* path) {
  set.insert(path);
  return set;
}

}  // namespace property

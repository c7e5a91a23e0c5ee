// Compares windows that have edge rules with plain loops. Tests of arrays in memory and of tiered
// arrays share it.
#pragma once

#include <array>
#include <random>

#include "matrix.hpp"

namespace padding {

enum class mode { wrap, nearest, reflect, symmetric, none, constant };

/// The index that `i` stands for on an axis of n elements, found one mirror or period at a time.
inline index_t source_of(index_t i, index_t n, mode m) {
  if (m == mode::nearest || n == 1) return std::clamp<index_t>(i, 0, n - 1);
  const index_t repeats_end = m == mode::symmetric ? 1 : 0;
  while (i < 0 || i >= n) {
    if (m == mode::wrap) {
      i += i < 0 ? n : -n;
    } else {
      i = i < 0 ? -i - repeats_end : 2 * n - 2 + repeats_end - i;
    }
  }
  return i;
}

inline auto rule_for(mode m) {
  return std::array{st::edge::wrap, st::edge::nearest, st::edge::reflect,
                    st::edge::symmetric}[static_cast<int>(m)];
}

/// A number that depends on every element of a window with two axes, and on their order.
struct digest {
  st::shape<2> before, after;
  template <class Window>
  STRATA_HD int operator()(const Window& w) const {
    int result = 0;
    for (index_t j = -before[0]; j <= after[0]; ++j) {
      for (index_t i = -before[1]; i <= after[1]; ++i) result = (31 * result + w(j, i) + 9) % 9973;
    }
    return result;
  }
};

/// Random windows on a counting array. Their first offset is along the array's last axis, so the
/// order of the rules is not that of the axes. Everything but `extents` is in the offsets' order.
struct trial {
  static constexpr st::axes<2> along{1, 0};
  static constexpr int constants[2] = {-3, -7};

  /// A mode of `wrap` stands for any rule that maps indices. No extent is above `longest`.
  trial(std::mt19937& random, index_t longest, mode first, mode second) : modes{first, second} {
    const auto below = [&](index_t n) { return static_cast<index_t>(random() % n); };
    for (int k = 0; k != 2; ++k) {
      if (modes[k] == mode::wrap) modes[k] = static_cast<mode>(below(4));
      const index_t n = extents[1 - k] = 1 + below(below(3) == 0 ? 4 : longest);
      const bool shrinks = modes[k] == mode::none;
      const index_t limit = below(3) != 0 ? 4 : n < 8 ? 15 : 7;
      f.before[k] = below(shrinks ? std::min(n, limit) : limit);
      f.after[k] = below(shrinks ? std::min(n - f.before[k], limit) : limit);
      centres[1 - k] = shrinks ? n - f.before[k] - f.after[k] : n;
    }
  }

  /// The digest of each window, in C order.
  ints wanted() const {
    ints result;
    for (index_t row = 0; row < centres[0]; ++row) {
      for (index_t column = 0; column < centres[1]; ++column)
        result.push_back(f([&](index_t j, index_t i) { return padded({column + j, row + i}); }));
    }
    return result;
  }

  mode modes[2];
  st::shape<2> extents, centres;
  digest f{};

 private:
  int padded(std::array<index_t, 2> at) const {
    for (int k = 0; k != 2; ++k) {
      const index_t n = extents[1 - k];
      if (modes[k] == mode::none) at[k] += f.before[k];
      if (at[k] >= 0 && at[k] < n) continue;
      if (modes[k] == mode::constant) return constants[k];
      at[k] = source_of(at[k], n, modes[k]);
    }
    return static_cast<int>(at[1] * extents[1] + at[0]);
  }
};

/// Calls `check(trial, rules)` for some trials of each mix of the kinds of rule.
template <class Check>
void for_each_mix(int count, index_t longest, const Check& check) {
  using st::edge::constant;
  using st::edge::each;
  std::mt19937 random(count);
  for (int round = 0; round != count; ++round) {
    CAPTURE(round);
    const trial maps(random, longest, mode::wrap, mode::wrap);
    check(maps, each(rule_for(maps.modes[0]), rule_for(maps.modes[1])));
    const trial shrinks(random, longest, mode::none, mode::wrap);
    check(shrinks, each(st::edge::none, rule_for(shrinks.modes[1])));
    const trial mixed(random, longest, mode::wrap, mode::constant);
    check(mixed, each(rule_for(mixed.modes[0]), constant(trial::constants[1])));
    check(trial(random, longest, mode::constant, mode::constant),
          each(constant(trial::constants[0]), constant(1.0 * trial::constants[1])));
  }
}

}  // namespace padding

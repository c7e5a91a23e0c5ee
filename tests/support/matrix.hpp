// What tests share: the executors and spaces that one test body runs over, and arrays as vectors.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <ostream>
#include <strata/strata.hpp>
#include <string>
#include <vector>

namespace st = strata;
using st::index_t;
using ints = std::vector<int>;
using longs = std::vector<index_t>;
using floats = std::vector<float>;
using doubles = std::vector<double>;
inline constexpr float no_number = std::numeric_limits<float>::quiet_NaN();
inline constexpr float infinite = std::numeric_limits<float>::infinity();

struct on_gpu {
  using space = st::device;
  static constexpr auto executor = st::gpu;
};
struct on_cpu {
  using space = st::host;
  static constexpr auto executor = st::cpu.threads(3);
};
struct on_serial {
  using space = st::host;
  static constexpr auto executor = st::serial;
};

TYPE_TO_STRING(on_gpu);
TYPE_TO_STRING(on_cpu);
TYPE_TO_STRING(on_serial);
TYPE_TO_STRING(st::host);
TYPE_TO_STRING(st::pinned);
TYPE_TO_STRING(st::managed);
TYPE_TO_STRING(st::device);

#define EVERY_EXECUTOR on_gpu, on_cpu, on_serial
#define EVERY_SPACE st::host, st::pinned, st::managed, st::device

/// The elements in C order.
template <class A>
std::vector<typename A::value_type> elements(const A& a) {
  const auto copy = st::to<st::host>(a);
  return {copy.data(), copy.data() + copy.size()};
}

/// 0, 1, 2... in C order.
template <class Space = st::host, class T = int, int N>
st::array<T, N, Space> counting(st::shape<N> shape) {
  st::array<T, N> a(shape);
  std::iota(a.data(), a.data() + a.size(), T(0));
  return st::to<Space>(a);
}

/// An array with these elements in C order.
template <class Space, class T, int N>
st::array<T, N, Space> holding(st::shape<N> shape, const std::vector<T>& values) {
  return st::to<Space>(st::view<const T, 1>(values.data(), {values.size()}).reshaped(shape));
}
template <class Space, class T>
st::array<T, 1, Space> holding(std::initializer_list<T> values) {
  return holding<Space>(st::shape{values.size()}, std::vector<T>(values));
}

/// Whether two lists are equal, with NaN equal to itself.
template <class T>
bool same_numbers(const std::vector<T>& a, const std::vector<T>& b) {
  return std::ranges::equal(a, b, [](T x, T y) { return x == y || (x != x && y != y); });
}

/// The message of the Error that `call` throws, or "nothing thrown".
template <class Error, class Call>
std::string message_of(const Call& call) {
  try {
    call();
  } catch (const Error& e) {
    return e.what();
  }
  return "nothing thrown";
}

inline bool has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

// Functions that several tests share, since each function is compiled into kernels of its own.
struct increment {
  template <class T>
  STRATA_HD void operator()(T& x) const {
    ++x;
  }
};
struct add_to {
  STRATA_HD void operator()(int& y, int x) const { y += x; }
};
struct set_to {
  STRATA_HD void operator()(int& y, int x) const { y = x; }
};
struct itself {
  template <class T>
  STRATA_HD T operator()(const T& x) const {
    return x;
  }
};

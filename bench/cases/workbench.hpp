// Makes the operands of cases. A Backend gives the space, the sizes and the measuring; see
// cpu_backend.hpp.
#pragma once

#include <cmath>
#include <strata/strata.hpp>

#include "../harness/harness.hpp"

namespace bench {

namespace st = strata;

enum class twist { none, odd, offset, reversed };

/// Random reals lie between `least` and `least + 1`. Integers are below `count`, and then wrap
/// around to fit their type.
struct value_range {
  double least = 0;
  std::uint32_t count = 1 << 24;
};

template <class T>
struct randomise {
  std::uint64_t seed;
  value_range values{};
  STRATA_HD void operator()(T& out, st::coords<1> i) const {
    std::uint64_t bits = (static_cast<std::uint64_t>(i[0]) + (seed << 40)) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9U >> 40;
    out = std::is_floating_point_v<T> ? static_cast<T>(values.least + double(bits) / (1 << 24))
                                      : static_cast<T>(bits * values.count >> 24);
  }
};

template <class T, int N, class Space>
strided<T> plain(st::view<T, N, Space> v) {
  strided<T> result{v.data()};
  for (int k = 0; k < N; ++k) result.stride[3 - N + k] = v.strides()[k];
  return result;
}

/// What the cases of one variant, on elements of type T, have in common.
template <class Backend, class T>
struct workbench {
  using space = typename Backend::space;
  template <class U, int N>
  using view = st::view<U, N, space>;

  Backend& backend;
  std::string suffix;
  twist variant;
  std::vector<st::array<unsigned char, 1, space>> memory{};

  /// An extent that gives `rank` axes as many bytes as the backend's figure does with floats.
  index_t side(index_t for_floats, int rank) const {
    const double bytes = (backend.given.quick ? 0.25 : 4.0) / sizeof(T);
    const index_t extent = std::lround(double(for_floats) * std::pow(bytes, 1.0 / rank) / 16) * 16;
    return variant == twist::odd ? extent - 3 : extent;
  }

  /// Random elements that live until the case ends. Offset arrays start 1, 2, 3... elements late.
  template <class U = T, int N>
  view<U, N> make(st::shape<N> shape, value_range values = {}) {
    const index_t offset = variant == twist::offset ? static_cast<index_t>(memory.size()) + 1 : 0;
    const index_t count = view<U, N>(nullptr, shape).size();
    memory.emplace_back(st::shape{(offset + count) * sizeof(U)}, st::uninitialized);
    const view<U, 1> flat(reinterpret_cast<U*>(memory.back().data()) + offset, {count});
    st::foreach(st::discard(flat), st::indices, randomise<U>{memory.size(), values});
    return flat.reshaped(shape);
  }

  template <int N>
  view<const T, N> twisted(view<T, N> last_input) const {
    return variant == twist::reversed ? last_input.flipped(-1) : last_input;
  }

  /// `elements` counts those of T that are read or written.
  template <int N>
  void measure(const std::string& name, problem<T> p, view<T, N> out, double elements,
               const std::function<void()>& run) {
    for (int k = 0; k < N; ++k) p.n[3 - N + k] = out.extent(k);
    p.out = plain(out);
    const T poison = std::is_floating_point_v<T> ? T(-99) : T(99);
    backend.measure(name + suffix, p, elements * sizeof(T), run, [=] { st::fill(out, poison); });
    memory.clear();
  }

  bool wants(const std::string& name) const { return backend.given.wants(name + suffix); }
};

}  // namespace bench

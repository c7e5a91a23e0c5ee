// The GPU's pencil kernels against plain loops: for elements of each size, at every alignment, in
// memory that ends with the view's last byte. AddressSanitizer checks their reads when the CPU
// plays the kernels, and compute-sanitizer does on a GPU.
#include <memory>

#include "probes.hpp"

using namespace property;

namespace property {

namespace st = strata;

/// Memory for exactly that many elements. Strata's own allocations are rounded up.
template <class T>
std::shared_ptr<T[]> exact_memory(index_t count) {
#ifdef __CUDACC__
  T* data = nullptr;
  REQUIRE(cudaMalloc(&data, count * sizeof(T)) == cudaSuccess);
  return {data, cudaFree};
#else
  return std::shared_ptr<T[]>(new T[count]);
#endif
}

/// How the rows of all operands lie.
enum class rows { aligned, ragged, any, dense };

/// Random elements in C order, or for `rows::any` in any layout.
template <class T, int N>
struct exact_operand {
  /// With `rows::aligned`, rows start `phase` elements after a multiple of 16.
  exact_operand(dice& d, const extents& shape, rows kind, index_t phase)
      : place(random_layout(d, shape, kind == rows::any ? 25 : 0, false)) {
    if (kind == rows::aligned || kind == rows::ragged) {
      place.offset = kind == rows::aligned ? phase & 15 : d.one_of({0, d.between(0, 15)});
      const index_t pitch =
          kind == rows::aligned ? sd::round_up(shape[N - 1], 16) : shape[N - 1] + d.between(0, 3);
      for (int k = N - 2; k >= 0; --k)
        place.strides[k] = k == N - 2 ? pitch : place.strides[k + 1] * shape[k + 1];
      place.parent_size = place.offset + 1;
      for (int k = 0; k < N; ++k) place.parent_size += (shape[k] - 1) * place.strides[k];
    }
    values.resize(place.parent_size);
    for (T& x : values) x = static_cast<T>(d.bits());
    memory = exact_memory<T>(place.parent_size);
    st::copy(parent(), st::view<const T, 1>(values.data(), {place.parent_size}));
  }

  T& operator[](const extents& index) { return values[place.at(index)]; }
  st::view<T, 1, st::device> parent() const { return {memory.get(), {place.parent_size}}; }
  st::view<T, N, st::device> view() const { return view_in<T, N, st::device>(memory.get(), place); }
  bool is_right() const { return std::ranges::equal(st::to<st::host>(parent()), values); }

  layout place;
  std::vector<T> values;  // what the memory should hold
  std::shared_ptr<T[]> memory;
};

/// Reads at constant offsets, which decide how many rows run together: one if Far is long, and else
/// four with three axes and two with fewer. A long offset also needs a clamp.
template <int Far>
struct uneven_star {
  static constexpr index_t before[3] = {1, 1, 2}, after[3] = {1, 2, Far};

  STRATA_ANY_SIDE
  template <class Out, class Window, class In, int N>
  STRATA_HD std::uint64_t terms(Out& out, const Window& w, In in, st::coords<N> at) const {
    std::uint64_t sum = in + std::uint64_t{out} + at[0] + 3 * at[N - 1];
    if constexpr (N == 1) {
      sum += 5UL * w(0) + 7UL * w(-2) + 11UL * w(1) + 13UL * w(Far);
    } else if constexpr (N == 2) {
      sum += 5UL * w(0, 0) + 7UL * w(-1, -2) + 11UL * w(2, 1) + 13UL * w(0, Far);
    } else {
      sum += 5UL * w(0, 0, 0) + 7UL * w(-1, -1, -2) + 11UL * w(1, 2, Far) + 13UL * w(0, 0, 1);
    }
    out = static_cast<Out>(sum);
    return sum;
  }

  template <class Out, class Window, class In, int N>
  STRATA_HD void operator()(Out& out, const Window& w, In in, st::coords<N> at) const {
    terms(out, w, in, at);
  }
};

template <int Far>
struct uneven_star_terms {
  template <class Out, class Window, class In, int N>
  STRATA_HD std::uint64_t operator()(Out& out, const Window& w, In in, st::coords<N> at) const {
    return uneven_star<Far>{}.terms(out, w, in, at);
  }
};

/// One random loop from windows of T to elements of Out.
template <class T, class Out, int N, int Far, bool Wraps, bool Reduces>
bool agrees_in_pencils(dice& d) {
  extents shape(N);
  for (index_t& extent : shape) extent = d.between(1, N == 2 ? 40 : 14);
  shape[N - 1] = N == 1 ? d.between(1, 60000) : d.one_of({d.between(1, 90), d.between(1, 900 / N)});
  st::reach<st::shape<N>, st::shape<N>> reach;
  extents grown = shape;
  for (int k = 0; k < N; ++k) {
    reach.before[k] = uneven_star<Far>::before[3 - N + k];
    reach.after[k] = uneven_star<Far>::after[3 - N + k];
    if (Wraps) grown[k] = shape[k] += reach.after[k];
    if (!Wraps) grown[k] += reach.before[k] + reach.after[k];
  }
  const auto kind = static_cast<rows>(d.one_of({0, 0, 1, 1, 2}));
  const index_t phase = d.between(0, 15);
  exact_operand<T, N> around(d, grown, kind, phase - (Wraps ? 0 : reach.before[N - 1]));
  exact_operand<T, N> in(d, shape, kind, phase);
  exact_operand<Out, N> out(d, shape, kind, phase);

  std::uint64_t sum = 0;
  extents source(N);
  for_each_index(shape, [&](const extents& index) {
    const auto window = [&](auto... offsets) {
      const index_t all[] = {offsets...};
      for (int k = 0; k < N; ++k) {
        source[k] =
            Wraps ? (index[k] + all[k] + shape[k]) % shape[k] : index[k] + all[k] + reach.before[k];
      }
      return around[source];
    };
    st::coords<N> at;
    std::ranges::copy(index, at.values);
    sum += uneven_star<Far>{}.terms(out[index], window, in[index], at);
  });

  const gpu_limits limits(d.bits() | 64);
  const gpu_probe on{{}, &limits};
  const auto windows = [&] {
    if constexpr (Wraps)
      return st::windows(around.view(), reach, st::edge::wrap);
    else
      return st::windows(around.view(), reach);
  }();
  if constexpr (Reduces) {
    if (st::reduce(on, std::uint64_t{0}, st::plus, out.view(), windows, in.view(), st::indices,
                   uneven_star_terms<Far>{}) != sum) {
      return false;
    }
  } else {
    st::foreach(on, out.view(), windows, in.view(), st::indices, uneven_star<Far>{});
  }
  return out.is_right();
}

template <class T, class Out, int N, int Far, bool Wraps, bool Reduces = false>
void try_pencils(int count) {
  paths taken;
  seen = &taken;
  for (int seed = 0; seed < count; ++seed) {
    CAPTURE(seed);
    dice d(seed);
    REQUIRE(agrees_in_pencils<T, Out, N, Far, Wraps, Reduces>(d));
  }
  seen = nullptr;
  const paths wanted = Reduces ? paths{"pencil reduction", "further pass"}
                               : paths{"aligned pencils", "unaligned pencils"};
  for (const std::string& path : wanted) CHECK_MESSAGE(taken.contains(path), path);
}

struct column_sum {
  template <class Window>
  STRATA_HD void operator()(std::uint32_t& out, const Window& w) const {
    out = w(0, -1, 0) + 3 * w(1, 1, 0);
  }
};

}  // namespace property

TEST_CASE("pencils: bricks that run in bands cover each cell once" * doctest::skip(!probes_gpu())) {
  for (const int variation : {1, 65}) {  // the stencil kernel, and then pencils
    for (const index_t columns : {132, 133}) {
      dice d(columns);
      const extents shape{11, 53, columns};
      exact_operand<std::uint32_t, 3> u(d, shape, rows::dense, 0);
      exact_operand<std::uint32_t, 3> v(d, shape, rows::dense, 0);
      for_each_index({9, 51, columns - 2}, [&](const extents& at) {
        v[{at[0] + 1, at[1] + 1, at[2] + 1}] =
            u[{at[0] + 1, at[1], at[2] + 1}] + 3 * u[{at[0] + 2, at[1] + 2, at[2] + 1}];
      });
      paths taken;
      seen = &taken;
      const gpu_limits limits(variation);
      const st::range inner(1, -1);
      st::foreach(gpu_probe{{}, &limits}, v.view().slice(inner, inner, inner),
                  st::windows(u.view(), 1), column_sum{});
      seen = nullptr;
      CHECK(v.is_right());
      CHECK(taken.contains("bands"));
    }
  }
}

// With no reach along them, the rows merge into one axis of the loop, whatever their length.
TEST_CASE("pencils: a window across rows that the loop has merged" * doctest::skip(!probes_gpu())) {
  const gpu_limits limits(65);
  for (const index_t columns : {64, 65}) {
    dice d(columns);
    const extents shape{12, 8, columns};
    exact_operand<std::uint32_t, 3> u(d, shape, rows::dense, 0);
    exact_operand<std::uint32_t, 3> v(d, shape, rows::dense, 0);
    for_each_index({10, 6, columns}, [&](const extents& at) {
      v[{at[0] + 1, at[1] + 1, at[2]}] =
          u[{at[0] + 1, at[1], at[2]}] + 3 * u[{at[0] + 2, at[1] + 2, at[2]}];
    });
    paths taken;
    seen = &taken;
    const st::range inner(1, -1);
    st::foreach(gpu_probe{{}, &limits}, v.view().slice(inner, inner),
                st::windows(u.view(), st::shape{1, 1, 0}), column_sum{});
    seen = nullptr;
    CHECK(v.is_right());
    CHECK(taken.contains("aligned pencils") == (columns % 4 == 0));
  }
}

TEST_CASE("pencils: elements of each size" * doctest::skip(!probes_gpu())) {
  try_pencils<std::uint8_t, std::uint8_t, 3, 3, false>(80);
  try_pencils<std::uint16_t, std::uint16_t, 3, 21, false>(60);
  try_pencils<std::uint32_t, std::uint32_t, 3, 3, false>(40);
  try_pencils<std::uint64_t, std::uint64_t, 3, 21, false>(40);
}

TEST_CASE("pencils: fewer axes, edge rules and mixed sizes" * doctest::skip(!probes_gpu())) {
  try_pencils<std::uint8_t, std::uint16_t, 2, 21, true>(60);
  try_pencils<std::uint16_t, std::uint64_t, 2, 3, false>(40);
  try_pencils<std::uint8_t, std::uint8_t, 1, 21, true>(30);
  try_pencils<std::uint32_t, std::uint32_t, 1, 4, false>(30);
}

TEST_CASE("pencils: reductions" * doctest::skip(!probes_gpu())) {
  try_pencils<std::uint8_t, std::uint8_t, 2, 3, false, true>(40);
  try_pencils<std::uint32_t, std::uint32_t, 3, 21, true, true>(30);
}

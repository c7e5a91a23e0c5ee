// Compares random loops on tiered arrays, with random chunks, stores, budgets and faults, against
// plain loops.
#include <atomic>
#include <random>

#include "../support/tiered.hpp"

namespace {

using model = st::view<int, 3>;
using place = st::coords<3>;

struct blend {
  STRATA_HD void operator()(int& y, int x, int z, place i) const {
    y = (3 * y + x + 5 * z + int(i[0] + 2 * i[1] + 7 * i[2])) % 1000;
  }
};

/// Reads the corners of a window, which are in other chunks first.
struct corners {
  place before, after;
  template <class Window>
  STRATA_HD void operator()(int& y, const Window& w) const {
    y = (w(-before[0], -before[1], -before[2]) + 2 * w(after[0], after[1], after[2]) +
         3 * w(-before[0], 0, after[2]) + 5 * w(0, 0, 0)) %
        1000;
  }
};

template <class Visit>
void for_each_place(st::shape<3> s, const Visit& visit) {
  for (index_t n = 0; n < s[0] * s[1] * s[2]; ++n)
    visit(place(n / s[2] / s[1], n / s[2] % s[1], n % s[2]));
}

template <class Space>
class trial {
  using tiered = st::tiered_array<int, 3, Space>;

  /// A tiered array, and the same in memory.
  struct twin {
    tiered got;
    model wanted;
  };

 public:
  explicit trial(unsigned seed) : random_(seed), faulty_(seed % 3 == 0) {
    for (int k = 0; k < 3; ++k) extents_[k] = 1 + below(seed % 5 == 0 ? 24 : 9);
    st::shape<3> chunks[3];
    index_t largest = 0;
    for (auto& own : chunks) {
      for (int k = 0; k < 3; ++k)
        own[k] = seed % 7 == 0 && seed % 5 != 0 ? 1 : 1 + below(extents_[k] + 1);
      largest = std::max(largest, 4 * own[0] * own[1] * own[2]);
    }
    const index_t least = 3 * largest + 1024;
    cache_ = st::cache({.device = least * (1 + below(3)),
                        .pinned = largest * below(4),
                        .host = (least + 3 * largest) * (1 + below(2)),
                        .directory = space_.path});
    st::detail::set_test_hook(st::detail::internals::of(cache_),
                              [this](st::detail::cache_activity what) {
                                if (until_fault_-- != 0) return;
                                if (what == st::detail::cache_activity::allocating)
                                  throw st::memory_error("injected");
                                throw st::io_error("injected");
                              });
    for (int k = 0; k < 3; ++k) {
      const bool is_small = largest > 32 || extents_[0] * extents_[1] * extents_[2] < 64;
      const index_t kind = is_small ? below(6) : 5;  // each chunk of a Zarr array is a file
      const auto codec = below(2) == 0 ? st::codec::zstd : st::codec::raw;
      files_[k] = kind == 0   ? space_ / (std::to_string(k) + ".zarr")
                  : kind == 1 ? space_ / (std::to_string(k) + ".npy")
                              : "";
      arrays_[k] = kind == 0 ? cache_.create<int, 3, Space>(
                                   files_[k], extents_, {.chunks = chunks[k], .compression = codec})
                   : kind == 1 ? cache_.create<int, 3, Space>(files_[k], extents_)
                               : cache_.temporary<int, 3, Space>(extents_, {.chunks = chunks[k]});
      models_[k] = st::array<int, 3>(extents_);
      if (below(4) == 0) continue;
      for (int& x : models_[k]) x = int(below(1000));
      st::copy(arrays_[k], models_[k]);
    }
  }

  /// Returns the number of faults.
  int run() {
    int faults = 0;
    for (int round = 0; round < 8; ++round) {
      std::ranges::shuffle(order_, random_);
      until_fault_ = faulty_ ? below(40) : -1;
      try {
        one_operation();
        if (below(4) == 0) arrays_[order_[1]].flush();
        until_fault_ = -1;
      } catch (const st::error& e) {
        REQUIRE(std::string(e.what()) == "injected");
        ++faults;
        st::copy(arrays_[order_[0]], models_[order_[0]]);  // what the loop wrote is unspecified
      }
      if (round % 3 == 1) compare();
    }
    REQUIRE(within_budgets(cache_));
    for (int k = 0; k < 3; ++k) {
      arrays_[k] = {};
      if (!files_[k].empty())
        REQUIRE(elements(cache_.open<const int, 3, Space>(files_[k])) == elements(models_[k]));
    }
    const st::cache_stats s = cache_.stats();
    REQUIRE(s.device.bytes + s.pinned.bytes + s.host.bytes == 0);
    return faults;
  }

 private:
  index_t below(index_t n) { return index_t(random_() % n); }

  void compare() {
    for (int k = 0; k < 3; ++k) REQUIRE(elements(arrays_[k]) == elements(models_[k]));
  }

  /// A random slice of one of the arrays, with those extents once its axes are permuted.
  twin random_slice(int which, st::shape<3> size) {
    st::range r[3] = {{0, 0}, {0, 0}, {0, 0}};
    for (int k = 0; k < 3; ++k) {
      const index_t n = size[k];
      const index_t whole = extents_[axes_[k]];
      const index_t step = n > 1 ? 1 + below(std::min<index_t>((whole - 1) / (n - 1), 3)) : 1;
      const index_t low = below(whole - (n - 1) * step);
      const index_t high = low + (n - 1) * step;
      r[k] =
          below(4) != 0 ? st::range(low, high + 1, step) : st::range(high, low - 1 - whole, -step);
    }
    const int k = order_[which];
    return {arrays_[k].permuted(axes_).slice(r[0], r[1], r[2]),
            models_[k].permuted(axes_).slice(r[0], r[1], r[2])};
  }

  void one_operation() {
    std::shuffle(axes_.values, axes_.values + 3, random_);
    st::shape<3> size;
    for (int k = 0; k < 3; ++k)
      size[k] = below(2) == 0 ? extents_[axes_[k]] : 1 + below(extents_[axes_[k]]);
    const index_t kind = below(8);
    CAPTURE(kind);
    const int axis = int(below(3));
    st::shape<3> flat = size;
    flat[axis] = 1;
    if (kind == 0) elementwise(random_slice(0, size), random_slice(1, below(2) == 0 ? size : flat));
    if (kind == 1) copy(random_slice(0, size), random_slice(1, below(3) != 0 ? size : flat));
    if (kind == 2 || kind == 3) stencil(random_slice(1, size));
    if (kind == 4) along_lanes(random_slice(0, size), axis);
    if (kind == 5)
      reduce(random_slice(0, below(3) == 0 ? st::shape{1, size[1], 1} : flat),
             random_slice(1, size));
    if (kind == 6) mean(random_slice(1, size), axis);
    if (kind == 7)
      digest_lanes(random_slice(0, st::shape{1, size[1], size[2]}), random_slice(1, size));
  }

  /// A mean is a reduction whose accumulators have another type than its results.
  void mean(const twin& x, int axis) {
    st::shape<3> kept = x.got.shape();
    const auto terms = double(std::exchange(kept[axis], 1));
    st::array<double, 3> wanted(kept);
    for_each_place(x.got.shape(), [&](place i) {
      place to = i;
      to[axis] = 0;
      wanted(to) += x.wanted(i);
    });
    const double total = std::accumulate(wanted.begin(), wanted.end(), 0.0);
    for (double& sum : wanted) sum /= terms;
    const doubles means = elements(st::mean(x.got, axis));
    const index_t sum = st::sum(x.got);
    REQUIRE(means == elements(wanted));
    REQUIRE(sum == total);
  }

  void elementwise(const twin& y, const twin& x) {
    const auto z = counting(y.got.shape());
    const auto xs = x.wanted.broadcast_to(z.shape());
    for_each_place(z.shape(), [&](place i) { blend{}(y.wanted(i), xs(i), z(i), i); });
    st::foreach(y.got, x.got, st::to<Space>(z), st::indices, blend{});
  }

  void copy(const twin& to, const twin& from) {
    std::ranges::copy(from.wanted.broadcast_to(to.got.shape()), to.wanted.begin());
    st::copy(to.got, from.got);
  }

  void stencil(const twin& x) {
    const st::shape<3> size = x.got.shape();
    const index_t rule = below(5);
    st::shape<3> before;
    st::shape<3> after;
    st::shape<3> out = size;
    corners f{};
    for (int k = 0; k < 3; ++k) {
      f.before[k] = before[k] = below(std::min<index_t>(rule == 0 ? size[k] : size[k] + 1, 3));
      f.after[k] = after[k] =
          below(std::min<index_t>(rule == 0 ? size[k] - before[k] : size[k] + 1, 3));
      if (rule == 0) out[k] -= before[k] + after[k];
    }
    const twin y = random_slice(0, out);
    for_each_place(out, [&](place centre) {
      f(y.wanted(centre), [&](auto... offsets) {
        place at(offsets...);
        for (int k = 0; k < 3; ++k) {
          const index_t n = size[k];
          index_t& i = at[k] += centre[k] + (rule == 0 ? before[k] : 0);
          if (rule == 4 && (i < 0 || i >= n)) return -7;
          if (rule == 1) i = (i + n) % n;
          if (rule == 2 || n == 1) i = std::clamp<index_t>(i, 0, n - 1);
          while (i < 0 || i >= n) i = i < 0 ? -i : 2 * n - 2 - i;
        }
        return x.wanted(at);
      });
    });
    const st::reach radius{before, after};
    const auto edge = rule == 1   ? st::edge::wrap
                      : rule == 2 ? st::edge::nearest
                                  : st::edge::reflect;
    if (rule == 0) return st::foreach(st::discard(y.got), st::windows(x.got, radius), f);
    if (rule < 4) return st::foreach(st::discard(y.got), st::windows(x.got, radius, edge), f);
    st::foreach(st::discard(y.got), st::windows(x.got, radius, st::edge::constant(-7)), f);
  }

  void along_lanes(const twin& x, int axis) {
    for_each_place(x.got.shape(), [&](place i) {
      place before = i;
      if (before[axis]-- > 0) x.wanted(i) = (x.wanted(i) + x.wanted(before)) % 1000;
    });
    st::foreach(st::lanes(x.got, axis), running_sum{});
  }

  void digest_lanes(const twin& y, const twin& x) {
    for_each_place(y.got.shape(), [&](place i) {
      lane_digest{}(y.wanted(i), x.wanted.slice(st::all, i[1], i[2]));
    });
    st::foreach(y.got.slice(0), st::lanes(x.got.as_const(), 0), lane_digest{});
  }

  void reduce(const twin& out, const twin& x) {
    std::ranges::fill(out.wanted, 0);
    for_each_place(x.got.shape(), [&](place i) {
      place to = i;
      for (int k = 0; k < 3; ++k) to[k] %= out.got.extent(k);
      out.wanted(to) ^= x.wanted(i);
    });
    st::reduce_into(out.got, 0, st::detail::bits_xor{}, x.got, itself{});
  }

  std::mt19937 random_;
  bool faulty_;
  workspace space_;
  std::atomic<index_t> until_fault_ = -1;
  st::cache cache_ = cache_of(0);
  st::shape<3> extents_;
  place axes_{0, 1, 2};
  std::array<int, 3> order_{0, 1, 2};  // the first is written
  fs::path files_[3];
  tiered arrays_[3];
  st::array<int, 3> models_[3];
};

}  // namespace

TEST_CASE_TEMPLATE("tiered loops give what plain loops do, whatever fails", Space, TIERED_SPACES) {
  const char* const given = std::getenv("STRATA_TEST_TRIALS");  // NOLINT(concurrency-mt-unsafe)
  const unsigned trials = given != nullptr ? std::stoi(given) : 150;
  int faults = 0;
  for (unsigned seed = 1; seed <= trials; ++seed) {
    CAPTURE(seed);
    faults += trial<Space>(seed).run();
  }
  CHECK(faults > 0);
}

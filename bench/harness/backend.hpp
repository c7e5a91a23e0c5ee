// What measuring a case has in common on both back ends.
#pragma once

#include <stdexcept>

#include "harness.hpp"

namespace bench {

/// Runs a contender on a poisoned output, and ends the run if any result is wrong.
inline void verify(const std::string& name, const contender& c, const std::function<void()>& poison,
                   const std::function<index_t()>& count_wrong) {
  poison();
  c.run();
  if (const index_t wrong = count_wrong(); wrong != 0) {
    throw std::runtime_error(name + ": " + c.name + " got " + std::to_string(wrong) + " wrong");
  }
}

/// The result of a race between Strata, the baseline and then the peers.
inline result tabulate(const std::string& name, const char* backend, const contenders& all,
                       const std::vector<double>& seconds, double bytes, double baseline_bytes) {
  result r{name, backend, seconds[0], bytes / seconds[0] * 1e-9, all[1].name, 0, {}};
  for (std::size_t k = 1; k < all.size(); ++k) {
    r.peers[all[k].name] = (k == 1 ? baseline_bytes : bytes) / seconds[k] * 1e-9;
  }
  r.ratio = r.gbps / r.peers[r.baseline];
  return r;
}

/// The time a call of Strata and of a baseline, from many calls in a row followed by `finish`. Each
/// run of a contender makes `batch` calls.
inline result race_calls(const std::string& name, const char* backend, const contenders& all,
                         index_t elements, const std::function<void()>& finish,
                         const options& given, int batch = 1) {
  const auto time_a_call = [&](const std::function<void()>& call) {
    const int calls = 5000;
    return wall_seconds([&] {
             for (int i = 0; i < calls; i += batch) call();
             finish();
           }) /
           calls;
  };
  const double bytes = 3.0 * sizeof(float) * double(elements);
  result r = tabulate(name, backend, all, race(all, time_a_call, given), bytes, bytes);
  r.is_per_call = true;
  return r;
}

template <class Problem>
inline constexpr bool has_peers =
    std::is_same_v<Problem, problem<float>> || std::is_same_v<Problem, problem<std::uint8_t>> ||
    std::is_same_v<Problem, series<float>>;

inline bool is_variant(const std::string& name) { return name.find('/') != std::string::npos; }

}  // namespace bench

// Chooses cases, and times contenders side by side.
#include "harness.hpp"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <sstream>

namespace bench {

bool options::wants(const std::string& name) const {
  std::istringstream texts(filter);
  for (std::string text; std::getline(texts, text, ',');) {
    if (!text.empty() && name.find(text) != std::string::npos) return true;
  }
  return filter.empty();
}

double wall_seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::vector<double> race(const contenders& all, const stopwatch& time, const options& given) {
  const int least_rounds = 3;
  const int most_rounds = given.quick ? 7 : 21;
  const double patience = given.quick ? 0.1 : 0.5;  // seconds after which a slow contender rests
  std::vector<std::vector<double>> times(all.size());
  for (const contender& c : all) time(c.run);
  for (int round = 0; round < most_rounds; ++round) {
    for (std::size_t k = 0; k < all.size(); ++k) {
      const double spent = std::accumulate(times[k].begin(), times[k].end(), 0.0);
      if (round < least_rounds || spent < patience) times[k].push_back(time(all[k].run));
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& t : times) {
    std::ranges::sort(t);
    medians.push_back(t[t.size() / 2]);
  }
  return medians;
}

}  // namespace bench

// Prints results as tables and as JSON.
#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iomanip>
#include <stdexcept>

#include "harness.hpp"

namespace bench {
namespace {

const result* find(const report& r, const std::string& name, const std::string& backend) {
  const auto found = std::ranges::find_if(
      r.results, [&](const result& x) { return x.name == name && x.backend == backend; });
  return found == r.results.end() ? nullptr : &*found;
}

/// A variant such as "triad/odd" also shows its ratio as a part of its case's.
void print_cells(const report& r, const result* x) {
  if (x == nullptr) {
    std::printf("%11s %7s %7s", "-", "-", "");
    return;
  }
  if (x->is_per_call) {
    std::printf("%8.3f us %7.3f ", x->seconds * 1e6, x->ratio);
  } else {
    std::printf("%11.1f %7.3f ", x->gbps, x->ratio);
  }
  const result* own = find(r, x->name.substr(0, x->name.find('/')), x->backend);
  if (own != nullptr && own != x) {
    std::printf("%7.2f", x->ratio / own->ratio);
  } else {
    std::printf("%7s", "");
  }
}

void print_cases(const report& r) {
  std::printf("\n%-29s%11s %7s %7s%11s %7s %7s %9s\n", "case", "GPU GB/s", "ratio", "of case",
              "CPU GB/s", "ratio", "of case", "speed-up");
  std::vector<std::string> names;
  for (const result& x : r.results) {
    if (std::ranges::count(names, x.name) == 0) names.push_back(x.name);
  }
  for (const std::string& name : names) {
    const result* gpu = find(r, name, "gpu");
    const result* cpu = find(r, name, "cpu");
    std::printf("%-29s", name.c_str());
    print_cells(r, gpu);
    print_cells(r, cpu);
    if (gpu != nullptr && cpu != nullptr) std::printf(" %8.1fx", gpu->gbps / cpu->gbps);
    std::printf("\n");
  }
  std::printf(
      "\nGPU ratios are to a device-to-device copy and CPU ratios to an OpenMP loop, unless a\n"
      "case has another baseline, which comes first in its line below. Larger is better.\n");
}

void print_peers(const report& r) {
  std::printf("\nBaselines and peers, in GB/s or microseconds a call:\n");
  for (const result& x : r.results) {
    if (x.name.find('/') != std::string::npos) continue;
    std::printf("%s %-19s", x.backend.c_str(), x.name.c_str());
    const bool per_call = x.is_per_call;
    const auto print = [&](const std::string& name, double gbps) {
      const double shown = per_call ? x.seconds * 1e6 * x.gbps / gbps : gbps;
      std::printf("  %s %.*f", name.c_str(), per_call ? 3 : 1, shown);
    };
    print("Strata", x.gbps);
    print(x.baseline, x.peers.at(x.baseline));
    for (const auto& [name, gbps] : x.peers) {
      if (name != x.baseline) print(name, gbps);
    }
    std::printf("\n");
  }
}

}  // namespace

void print_tables(const report& r) {
  for (const auto& [key, value] : r.machine) std::printf("%s: %s\n", key.c_str(), value.c_str());
  print_cases(r);
  print_peers(r);
}

void write_json(const report& r, const std::string& path) {
  std::ofstream out(path);
  const auto write_object = [&](const auto& members, const auto& shown) {
    const char* separator = "";
    out << '{';
    for (const auto& [key, value] : members) {
      out << separator << std::quoted(key) << ": " << shown(value);
      separator = ", ";
    }
    out << '}';
  };
  out << "{\"machine\": ";
  write_object(r.machine, [](const std::string& text) { return std::quoted(text); });
  out << ",\n \"results\": [";
  const char* separator = "\n";
  for (const result& x : r.results) {
    out << separator << "  {\"case\": " << std::quoted(x.name)
        << ", \"backend\": " << std::quoted(x.backend) << ", \"seconds\": " << x.seconds
        << ", \"gbps\": " << x.gbps << ", \"baseline\": " << std::quoted(x.baseline)
        << ", \"ratio\": " << x.ratio << ", \"peers\": ";
    write_object(x.peers, [](double gbps) { return gbps; });
    out << '}';
    separator = ",\n";
  }
  out << "\n]}\n";
  if (!out.flush()) throw std::runtime_error("cannot write " + path);
}

}  // namespace bench

// The options of a run, the timing of contenders side by side, and the results.
#pragma once

#include <map>

#include "cells.hpp"
#include "series.hpp"

namespace bench {

struct options {
  std::string filter, backend, json;
  bool sweep = false;
  bool quick = false;

  /// Whether the name contains one of the filter's texts, which commas separate.
  bool wants(const std::string& name) const;
};

/// What a case's ratio on the GPU compares with. The usual baseline is a copy.
enum class against { usual, best_peer };

struct result {
  std::string name, backend;
  double seconds, gbps;
  std::string baseline;
  double ratio;
  std::map<std::string, double> peers;  // GB/s
  bool is_per_call = false;
};

struct report {
  std::map<std::string, std::string> machine;
  std::vector<result> results;
};

/// Runs its argument and returns the seconds it took.
using stopwatch = std::function<double(const std::function<void()>&)>;

double wall_seconds(const std::function<void()>& work);

/// The median time of each contender, after a warm-up. They take turns, so that they share the
/// noise.
std::vector<double> race(const contenders& all, const stopwatch& time, const options& given);

void run_cpu_cases(const options& given, report& out);
void run_cpu_real_loops(const options& given, report& out);
void run_cpu_evolve_cases(const options& given, report& out);
void run_cpu_statistics(const options& given, report& out);
/// These do nothing if there is no GPU.
void run_gpu_statistics(const options& given, report& out);
void run_gpu_cases(const options& given, report& out);
void run_gpu_real_loops(const options& given, report& out);
void run_gpu_evolve_cases(const options& given, report& out);
void run_nvector_case(const options& given, report& out);
/// The CPU cases as nvcc compiles them.
void run_cpu_cases_from_nvcc(const options& given, report& out);

void run_cpu_tiered_cases(const options& given, report& out);
void run_gpu_tiered_cases(const options& given, report& out);

void print_tables(const report& r);
void write_json(const report& r, const std::string& path);

}  // namespace bench

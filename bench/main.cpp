// strata-bench: the command line.
#include <getopt.h>

#include <cstdio>
#include <fstream>
#include <stdexcept>

#include "harness/harness.hpp"

namespace {

constexpr const char* usage =
    "Usage: strata-bench [options]\n"
    "Times Strata beside a baseline and the peers it was built with, and checks every result.\n\n"
    "  --filter TEXT      only the cases whose name contains TEXT; commas separate several texts\n"
    "  --backend gpu|cpu  only that back end\n"
    "  --sweep            also odd extents, offset starts, a reversed axis and other element "
    "sizes\n"
    "  --quick            a sixteenth of the data and fewer timings\n"
    "  --json FILE        also write the results to FILE\n";

void run(const bench::options& given) {
  if (!given.backend.empty() && given.backend != "gpu" && given.backend != "cpu") {
    throw std::runtime_error("--backend is " + given.backend + ", but must be gpu or cpu");
  }
  if (!given.json.empty() && !std::ofstream(given.json, std::ios::app)) {
    throw std::runtime_error("cannot write " + given.json);
  }
  bench::report report;
#ifdef BENCH_CUDA
  if (given.backend != "cpu") bench::run_gpu_cases(given, report);
  if (given.backend != "cpu") bench::run_gpu_real_loops(given, report);
  if (given.backend != "cpu") bench::run_gpu_evolve_cases(given, report);
  if (given.backend != "cpu") bench::run_gpu_statistics(given, report);
#ifndef STRATA_NO_LIBRARY
  if (given.backend != "cpu") bench::run_gpu_tiered_cases(given, report);
#endif
#endif
  if (given.backend == "gpu" && !report.machine.contains("gpu")) {
    throw std::runtime_error("--backend gpu needs a build with nvcc and a usable GPU");
  }
  if (given.backend != "gpu") {
    bench::run_cpu_cases(given, report);
    bench::run_cpu_real_loops(given, report);
    bench::run_cpu_evolve_cases(given, report);
    bench::run_cpu_statistics(given, report);
#ifndef STRATA_NO_LIBRARY
    bench::run_cpu_tiered_cases(given, report);
#endif
#ifdef BENCH_CUDA
    if (given.sweep) bench::run_cpu_cases_from_nvcc(given, report);
#endif
  }
  if (report.results.empty()) throw std::runtime_error("no case's name contains " + given.filter);
  bench::print_tables(report);
  if (!given.json.empty()) bench::write_json(report, given.json);
}

}  // namespace

int main(int argc, char** argv) {
  const option known[] = {{"filter", required_argument, nullptr, 'f'},
                          {"backend", required_argument, nullptr, 'b'},
                          {"json", required_argument, nullptr, 'j'},
                          {"sweep", no_argument, nullptr, 's'},
                          {"quick", no_argument, nullptr, 'q'},
                          {"help", no_argument, nullptr, 'h'},
                          {}};
  bench::options given;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread runs yet
  for (int flag = 0; (flag = getopt_long(argc, argv, "h", known, nullptr)) != -1;) {
    switch (flag) {
      case 'f':
        given.filter = optarg;
        break;
      case 'b':
        given.backend = optarg;
        break;
      case 'j':
        given.json = optarg;
        break;
      case 's':
        given.sweep = true;
        break;
      case 'q':
        given.quick = true;
        break;
      case 'h':
        std::fputs(usage, stdout);
        return 0;
      default:
        std::fputs(usage, stderr);
        return 2;
    }
  }
  if (optind < argc) {
    std::fprintf(stderr, "strata-bench: unexpected argument %s\n%s", argv[optind], usage);
    return 2;
  }
  try {
    run(given);
  } catch (const std::exception& e) {
    std::fprintf(stderr, "strata-bench: %s\n", e.what());
    return 1;
  }
  return 0;
}

// All the cases, and the variants of the sweep.
#pragma once

#include "elementwise.hpp"
#include "series.hpp"
#include "stencil.hpp"

namespace bench {

template <class T, class Backend>
void run_cases(Backend& backend, const std::string& suffix, twist variant = twist::none) {
  elementwise_cases<Backend, T>{{backend, suffix, variant}}.all();
  stencil_cases<Backend, T>{{backend, suffix, variant}}.all();
  series_cases<Backend, T>{{backend, suffix, variant}}.all();
}

template <class Backend>
void run_sweep(Backend& backend) {
  run_cases<float>(backend, "/odd", twist::odd);
  run_cases<float>(backend, "/offset", twist::offset);
  run_cases<float>(backend, "/reversed", twist::reversed);
#ifndef BENCH_FLOAT_ONLY
  run_cases<std::uint8_t>(backend, "/1-byte");
  run_cases<std::uint16_t>(backend, "/2-byte");
  run_cases<double>(backend, "/8-byte");
#endif
}

}  // namespace bench

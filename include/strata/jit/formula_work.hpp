// formula_work: a kind of work whose function is a formula. The planners and back ends are those of
// foreach. Only the CPU's inner loops and the kernels differ: libstrata compiles them at run time.
#pragma once

#include "../array/raw_element.hpp"
#include "../gpu/backend.hpp"
#include "../io/dtype.hpp"
#include "../loop/submit.hpp"
#include "backend_api.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Takes the place of the function in a body. The generated function is empty too, so both bodies
/// have the same bytes.
struct compiled_elsewhere {};

/// The name of a type in generated source, if it has one there.
template <class T>
inline constexpr const char* spelling_of = dtype_of<T>().kind != 'c' ? nullptr
                                           : sizeof(T) == 8          ? "strata::complex<float>"
                                                                     : "strata::complex<double>";

// clang-format off
#define STRATA_SPELL(...) template <> inline constexpr const char* spelling_of<__VA_ARGS__> = #__VA_ARGS__
STRATA_SPELL(bool); STRATA_SPELL(char); STRATA_SPELL(signed char); STRATA_SPELL(unsigned char);
STRATA_SPELL(short); STRATA_SPELL(unsigned short); STRATA_SPELL(int); STRATA_SPELL(unsigned);
STRATA_SPELL(long); STRATA_SPELL(unsigned long); STRATA_SPELL(long long); STRATA_SPELL(unsigned long long);
STRATA_SPELL(float); STRATA_SPELL(double); STRATA_SPELL(long double);
STRATA_SPELL(wchar_t); STRATA_SPELL(char8_t); STRATA_SPELL(char16_t); STRATA_SPELL(char32_t);
#ifdef STRATA_CUDA
STRATA_SPELL(__half); STRATA_SPELL(__nv_bfloat16);
#endif
#undef STRATA_SPELL
// clang-format on

template <class T, access Mode>
constexpr slot_kind kind_of_slot(const element<T, Mode>*) {
  return {Mode == access::discard ? slot_kind::discarded : slot_kind::element, spelling_of<T>,
          sizeof(T), alignof(T)};
}
template <class T>
constexpr slot_kind kind_of_slot(const scalar<T>*) {
  return {slot_kind::scalar, spelling_of<T>, sizeof(T), alignof(T)};
}
template <int N>
constexpr slot_kind kind_of_slot(const position<N>*) {
  return {slot_kind::position, nullptr, N, 0};
}
constexpr slot_kind kind_of_slot(const counter*) { return {slot_kind::counter, "long", 8, 8}; }

template <class... Slots>
inline constexpr slot_kind kinds_of_slots[] = {kind_of_slot(static_cast<Slots*>(nullptr))...};

template <int Rank, class... Slots>
inline constexpr body_kind kind_of_body{kinds_of_slots<Slots...>, Rank,
                                        sizeof(body<compiled_elsewhere, Slots...>)};

/// Runs a formula. With no formula it still serves for the copies that tiered arrays need, so that
/// a call needs no kernel from nvcc.
struct formula_work : work_base {
  static constexpr bool brings_kernels = true;
  static constexpr bool joins_rows = true;

  template <class Backend, class Function, class... Slots>
  bool run(const Backend& backend, const prepared_loop& p, const Function& function,
           const arguments<Slots...>& slots) const {
    if constexpr (Backend::on_gpu || !std::is_same_v<Function, compiled_elsewhere>) {
      return foreach_work::run(backend, p, function, slots);
    } else if constexpr (Backend::ordered) {
      const auto b = make_body(function, argument_of<Slots>(slots)...);
      return run_panels_in_order({&b, on_cpu->strided, nullptr, nullptr, nullptr}, p.l);
    } else {
      const auto b = make_body(function, argument_of<Slots>(slots)...);
      const int team = threads_for(p.l, backend.threads);
      if (cursor at[b.track_capacity];
          is_one_short_row<Slots...>(p.l, team, default_cpu_tuning, at)) {
        on_cpu->dense(&b, at, p.l.extent[0], 1, false);
      } else {
        const erased_body<body<Function, Slots...>> rows(b, best_isa(), on_cpu->strided,
                                                         on_cpu->dense);
        run_panels(rows.kernel, p.l, team, default_cpu_tuning);
      }
      return true;
    }
  }

  formula* text = nullptr;
  const cpu_code* on_cpu = nullptr;  // compiled before the call is queued, unless a GPU runs it
};

#ifdef STRATA_CUDA

/// Launches the kernels that NVRTC compiles: for the user's formula, and for Strata's two functions
/// that copy.
struct formula_launcher {
  template <gpu_path Path, int Rank, class Function, class... Slots, class Params>
  void launch(const char* call, const launch_size& size, const body<Function, Slots...>& b,
              const Params& params) const {
    const void* addresses[] = {&b, &params};
    launch_formula(call, gpu_code_of(formula_for(b.function), kind_of_body<Rank, Slots...>, Path),
                   size, const_cast<void**>(addresses));
  }

  formula& formula_for(compiled_elsewhere) const { return *text; }
  static formula& formula_for(copy_bits) { return copy_bits_formula(); }
  static formula& formula_for(copy_bytes) { return copy_bytes_formula(); }

  formula* text = nullptr;
};

template <int Rank>
gpu_backend<Rank, formula_launcher> gpu_backend_for(const formula_work& work) {
  return {{work.text}};
}

#endif

}  // namespace strata::inline STRATA_ABI::detail

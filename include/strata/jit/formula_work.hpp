// Runs a loop whose function is a formula. The planner and the launches are foreach's; only the
// inner loops and the kernels come from libstrata.
#pragma once

#include "../array/raw_element.hpp"
#include "../gpu/launch.hpp"
#include "../loop/submit.hpp"
#include "backend_api.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Takes the place of the function in a body, whose bytes are then those of the generated one.
struct compiled_elsewhere {};

/// The name of a type in generated source, if it has one there.
template <class T>
inline constexpr const char* spelling_of = dtype_of<T>().kind != 'c' ? nullptr
                                           : sizeof(T) == 8          ? "strata::complex<float>"
                                                                     : "strata::complex<double>";

// clang-format off
#define STRATA_SPELL(...) template <> inline constexpr const char* spelling_of<__VA_ARGS__> = #__VA_ARGS__;
STRATA_SPELL(bool) STRATA_SPELL(char) STRATA_SPELL(signed char) STRATA_SPELL(unsigned char)
STRATA_SPELL(short) STRATA_SPELL(unsigned short) STRATA_SPELL(int) STRATA_SPELL(unsigned)
STRATA_SPELL(long) STRATA_SPELL(unsigned long) STRATA_SPELL(long long) STRATA_SPELL(unsigned long long)
STRATA_SPELL(float) STRATA_SPELL(double) STRATA_SPELL(long double)
STRATA_SPELL(wchar_t) STRATA_SPELL(char8_t) STRATA_SPELL(char16_t) STRATA_SPELL(char32_t)
#ifdef STRATA_CUDA
STRATA_SPELL(__half) STRATA_SPELL(__nv_bfloat16)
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

/// The work of a loop on that many threads, or with 0 on as many as it is worth.
struct loop_of_formula {
  const cpu_code* code;
  int threads;

  template <class... Slots>
  void operator()(const prepared_loop& j, const Slots&... slots) const {
    const auto b = make_body(compiled_elsewhere{}, slots...);
    const alias_copies copies(j.call, j.l, j.any_aliased, host_copier);
    simplify(j.l);
    const int team = team_for(j.l, threads);
    if (cursor at[b.track_capacity]; is_one_short_row<Slots...>(j.l, team, default_cpu_tuning, at))
      return code->dense(&b, at, j.l.extent[0], 1, false);
    const erased<std::remove_const_t<decltype(b)>> rows(b, best_isa(), code->strided, code->dense);
    run_panels(rows.kernel, j.l, team, default_cpu_tuning);
  }
};

#ifdef STRATA_CUDA

struct kernels_of_formula {
  template <gpu_path Path>
  const void* find(const char*) const {
    return gpu_code_of(f, kind, Path);
  }

  formula& f;
  const body_kind& kind;
};

template <int Rank, class... Slots>
void launch_formula(const char* call, formula& f, loop& l, const Slots&... slots) {
  launch_loop<Rank>(call, kernels_of_formula{f, kind_of_body<Rank, Slots...>},
                    make_body(compiled_elsewhere{}, slots...), l, default_gpu_tuning);
}

template <int Rank>
STRATA_RARE void take_by_formula(const char* call, const element_copy& mover, loop& l) {
  launch_formula<Rank>(call, moving_formula(), l, slot<0, 0, counter>{}, slot<1, 1, counter>{},
                       slot<2, 2, scalar<long>>{{{}, reinterpret_cast<long>(mover.to)}},
                       slot<3, 2, scalar<long>>{{{}, reinterpret_cast<long>(mover.from)}},
                       slot<4, 2, scalar<int>>{{{}, mover.size}});
}

#endif

/// As an executor, runs a formula in place of the function. It needs no kernel from nvcc, not even
/// for the copies that overlap and tiered arrays call for.
template <class Executor>
struct compiling : executor_base {
  static constexpr bool on_gpu = Executor::on_gpu;
  static constexpr bool ordered = Executor::ordered;

#ifdef STRATA_CUDA
  using has_own_copies = void;

  template <int Rank>
  static constexpr copier own_alias_copier{memory_kind::device, queue_copy, take_by_formula<Rank>};

  template <class B, int Rank>
  static void own_copier(const prepared_loop& j) {
    execute<Rank>(compiling<gpu_executor>{{}, current_executor(), &copying_formula()}, j,
                  compiled_elsewhere{}, slot<0, 0, element<B, access::discard>>{},
                  slot<1, 1, element<B, access::read>>{});
  }
#endif

  Executor on;
  formula* text;
};

template <int Rank, class Executor, class... Slots>
bool execute(const compiling<Executor>& how, const prepared_loop& j, compiled_elsewhere,
             const Slots&... slots) {
#ifdef STRATA_CUDA
  if constexpr (Executor::on_gpu) {
    if (gpu_in_use()) {
      loop_scope scope(how.on, j);
      const alias_copies copies(j.call, j.l, j.any_aliased, how.template own_alias_copier<Rank>);
      simplify(j.l);
      launch_formula<Rank>(j.call, *how.text, j.l, slots...);
      scope.finish(j.waits, checks_enabled);
      return true;
    }
  }
#endif
  const cpu_code& code = cpu_code_of(*how.text, kind_of_body<Rank, Slots...>, Executor::ordered);
  loop_scope scope(how.on, j);
  if constexpr (Executor::ordered) {
    const alias_copies copies(j.call, j.l, j.any_aliased, host_copier);
    merge_axes(j.l);
    const auto b = make_body(compiled_elsewhere{}, slots...);
    return run_panels_in_order({&b, code.strided, nullptr, nullptr, nullptr}, j.l);
  } else if constexpr (Executor::on_gpu) {
    stand_in(j, loop_of_formula{&code, 0}, slots...);
    scope.finish(j.waits, false);
  } else {
    loop_of_formula{&code, how.on.thread_count}(j, slots...);
  }
  return true;
}

}  // namespace strata::inline STRATA_ABI::detail

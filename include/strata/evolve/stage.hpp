// The arguments that only `evolve` takes: st::stage, st::local and st::step_number.
#pragma once

#include "../loop/foreach.hpp"
#include "../plan/evolve/domain.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

template <int Before, int After, class Function>
struct stage_of {
  static constexpr int before = Before, after = After;

  Function function;
};

template <class T>
inline constexpr bool is_stage = false;
template <int Before, int After, class Function>
inline constexpr bool is_stage<stage_of<Before, After, Function>> = true;

template <class T>
struct local_field {};

struct step_counter {};

}  // namespace detail

/// A stage of `evolve`, whose function reads at most Before cells before its own and After cells
/// after it, on every axis.
template <int Before, int After = Before, class Function>
detail::stage_of<Before, After, Function> stage(Function function) {
  static_assert(Before >= 0 && After >= 0 && Before <= detail::longest_stage_reach &&
                    After <= detail::longest_stage_reach,
                "The reach of a stage must be from 0 to 32768.");
  return {static_cast<Function&&>(function)};
}

/// An operand of `evolve`: a field that is zero when a step starts, and is never stored.
template <class T>
inline constexpr detail::local_field<T> local{};

/// An operand of `evolve` whose parameter is the number of the step, from 0 in each call.
inline constexpr detail::step_counter step_number{};

}  // namespace strata::inline STRATA_ABI

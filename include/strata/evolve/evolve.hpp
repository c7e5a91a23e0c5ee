// st::evolve: sorts its arguments, checks their types, and starts the steps where the fields are.
#pragma once

#include "operands.hpp"
#include "work.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// A Cell for checking a stage's signature. It is never made.
template <class Scheme>
struct signature_cell {
  template <int K>
  STRATA_HD typename Scheme::template element<K> read(int, int, int) const {
    __builtin_unreachable();
  }
  STRATA_HD static index_t position(int) { return 0; }
  STRATA_HD static index_t step() { return 0; }
};

template <class Scheme, int S, int K>
using signature_parameter =
    passed_as<typename Scheme::template kind<K>,
              decltype(parameter_for<S, K>(std::declval<const Scheme&>(),
                                           std::declval<const signature_cell<Scheme>&>()))>;

template <class Executor, class Scheme, int S, int... K>
constexpr bool check_stage(std::integer_sequence<int, K...>) {
  using F = host_form_t<decltype(Scheme::template stage<S>::function)>;
  using given = decltype(Scheme::template stage<S>::function);
  if constexpr (!check_function<Executor, given>()) {
  } else if constexpr (!std::is_invocable_v<const F&, signature_parameter<Scheme, S, K>...>) {
    static_assert(never<F>,
                  "Every stage needs one parameter for each operand, and that of a field must be "
                  "auto&.");
  } else if constexpr (!std::is_void_v<
                           std::invoke_result_t<const F&, signature_parameter<Scheme, S, K>...>>) {
    static_assert(never<F>, "A stage must return nothing: it sets a field by assigning, as u = x.");
  } else {
    return true;
  }
  return false;
}

template <class Executor, class... Operands>
constexpr bool check_evolve_operands() {
  using enum operand_fault;
  constexpr int rank = highest_rank<Operands...>();
  constexpr bool has_ranks = ((Operands::home == operand_home::ranks) || ...);
  if constexpr (!(Operands::is_written || ...)) {
    static_assert(never<Executor>, "evolve needs at least one array whose elements are not const.");
  } else if constexpr (rank < 1 || rank > 3) {
    static_assert(never<Executor>, "The fields of evolve must have 1, 2 or 3 axes.");
  } else if constexpr (has_ranks &&
                       ((Operands::home == operand_home::tiered ||
                         (Operands::home == operand_home::memory && Operands::is_written)) ||
                        ...)) {
    static_assert(
        never<Executor>,
        "Beside an mpi::array, any other array must be in memory and have const elements.");
  } else {
    return !refuse_first<too_few_axes,
                         ((Operands::is_written || Operands::home == operand_home::ranks) &&
                          Operands::rank < rank)...>() &&
           !refuse_first<host_memory_on_gpu,
                         (Executor::on_gpu &&
                          std::is_same_v<typename Operands::space, host>)...>() &&
           !refuse_first<device_memory_on_cpu,
                         (!Executor::on_gpu &&
                          std::is_same_v<typename Operands::space, device>)...>();
  }
  return false;
}

/// The rule as an operand keeps it. Only fields need their constants.
template <int Rank, class Operand, class Edge>
auto operand_kind_of([[maybe_unused]] const Edge& edge) {
  using T = typename Operand::value_type;
  if constexpr (operand_kind<Operand::role, T, no_edges>::is_field) {
    const auto own = edge_for<T, Rank>(edge, "evolve, whose edge constant must suit every field");
    return operand_kind<Operand::role, T, std::remove_const_t<decltype(own)>>{own};
  } else {
    return operand_kind<Operand::role, T, no_edges>{};
  }
}

inline namespace STRATA_BUILD {

template <int Depth, class Executor, class Scheme, class Edge, class... Operands>
void evolve_in_memory(const Executor& on, index_t steps, const Scheme& scheme, const Edge& edge,
                      const Operands&... operands) {
  refuse_negative_steps(steps);
  evolve_loop<Scheme::rank, sizeof...(Operands)> l(operands...);
  if (steps == 0 || l.is_empty()) return;
  const evolve_domain domain = Scheme::domain_of(l.extents(), edge);
  const evolve_work<sizeof...(Operands), Depth> work{
      {},
      {domain, domain.whole(), 0, steps, {whole_memory(operands)...}, {whole_memory(operands)...}},
      true,
      pass_count::even,
      {}};
  submit<Scheme::rank>(on, l.prepared(), work, scheme, arguments<>{});
}

template <int Depth, class Given, class Edge, int... S, class... Stages, class... Operands>
void checked_evolve(const Given& given, index_t steps, const Edge& edge,
                    const items<std::integer_sequence<int, S...>, Stages...>& stages,
                    const Operands&... operands) {
  using Executor = chosen_executor<Given, typename Operands::space...>;
  if constexpr (!check_evolve_operands<Executor, Operands...>()) {
  } else if constexpr (check_executor<Given, typename Operands::space...>()) {
    constexpr int rank = highest_rank<Operands...>();
    using kinds = list_of<decltype(operand_kind_of<rank, Operands>(edge))...>;
    using Scheme = scheme<rank, Edge, kinds, list_of<Stages...>>;
    if constexpr ((check_stage<Executor, Scheme, S>(indices_for<Operands...>()) && ...)) {
      const Scheme whole{{{operand_kind_of<rank, Operands>(edge)}...}, stages};
      const Executor on = executor_or<Executor>(given);
      // The first two are in mpi/evolve.hpp and tiered/evolve.hpp.
      if constexpr (((Operands::home == operand_home::ranks) || ...)) {
        evolve_on_ranks(number_tag<Depth>{}, on, steps, whole, edge, operands...);
      } else if constexpr (((Operands::home == operand_home::tiered) || ...)) {
        evolve_in_tiles(number_tag<Depth>{}, on, steps, whole, edge, operands...);
      } else {
        evolve_in_memory<Depth>(on, steps, whole, edge, operands...);
      }
    }
  }
}

/// Splits `args` into the operands, which are numbered K, and the stages after them.
template <int Depth, class Given, class Edge, int... K, int... S, class... Args>
void split_and_evolve(const Given& given, index_t steps, const Edge& edge,
                      std::integer_sequence<int, K...>, std::integer_sequence<int, S...>,
                      Args&... args) {
  constexpr int count = sizeof...(K);
  if constexpr (sizeof...(S) == 0 ||
                (is_stage<std::remove_cvref_t<decltype(detail::nth<K>(args...))>> || ...)) {
    static_assert(never<Given>,
                  "The last arguments of evolve must be its stages, such as st::stage<1>(f).");
  } else if constexpr (sizeof...(S) > most_stages) {
    static_assert(never<Given>, "evolve takes at most 32 stages.");
  } else if constexpr (!(evolve_argument<decltype(detail::nth<K>(args...))> && ...)) {
    static_assert(never<Given>,
                  "An operand of evolve must be an array, a view, st::local, st::indices or "
                  "st::step_number.");
  } else {
    using stages = list_of<std::remove_cvref_t<decltype(detail::nth<count + S>(args...))>...>;
    checked_evolve<Depth>(given, steps, edge, stages{{detail::nth<count + S>(args...)}...},
                          for_evolve(evolve_tag{}, detail::nth<K>(args...))...);
  }
}

template <int Depth, class Given, class Steps, class First, class... Rest>
void evolve_as_given(const Given& given, const Steps& steps, First& first, Rest&... rest) {
  constexpr int stages = (0 + ... + int{is_stage<std::remove_cv_t<Rest>>});
  constexpr auto stage_numbers = std::make_integer_sequence<int, stages>();
  if constexpr (!integer<Steps>) {
    static_assert(never<Steps>,
                  "evolve needs the number of steps, as an integer, before its operands.");
  } else if constexpr (edge_kind<std::remove_cv_t<First>>) {
    split_and_evolve<Depth>(given, saturated(steps), first,
                            std::make_integer_sequence<int, sizeof...(Rest) - stages>(),
                            stage_numbers, rest...);
  } else {
    evolve_as_given<Depth>(given, steps, edge::none, first, rest...);
  }
}

}  // namespace STRATA_BUILD
}  // namespace detail

inline namespace STRATA_BUILD {

/// `evolve([executor,] steps, [edge,] operands..., stages...)` runs the stages in order over all
/// the cells, that many times, and leaves the result in the operands. It takes several steps for
/// each pass through memory: Depth of them if that is given, and otherwise as many as pay.
///
/// Throws index_error for negative steps, and shape_error or overlap_error, before anything is
/// changed. An offset beyond a stage's reach is an index_error too.
template <int Depth = 0, class First, class... Rest>
void evolve(First&& first, Rest&&... rest) {
  static_assert(Depth >= 0, "The steps in a pass of evolve cannot be negative.");
  if constexpr (sizeof...(Rest) < (detail::executor<std::remove_cvref_t<First>> ? 2 : 1)) {
    static_assert(detail::never<First>, "evolve needs the number of steps, operands and stages.");
  } else if constexpr (detail::executor<std::remove_cvref_t<First>>) {
    detail::evolve_as_given<Depth>(first, rest...);
  } else {
    detail::evolve_as_given<Depth>(nullptr, first, rest...);
  }
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI

// elementwise: foreach, with a function that is given as text.
#pragma once

#include "../tiered/cache.hpp"
#include "formula_work.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Makes an operand of a view or a tile, which is read or written as the formula's text declares.
struct as_declared {
  template <class T, int N, class Space>
  auto operator()(const view<T, N, Space>& v) const {
    return runtime_access_operand<T, N, Space, element<std::remove_const_t<T>, access::write>>{
        {{}, v}, mode};
  }
  void describe(array_use& use, bool, bool) const { use.mode = mode; }

  access mode;
};

// The operands that a formula takes, each for a parameter of that mode.

template <class T, int N, class Space>
auto declared(const view_operand<T, N, Space, false>& o, access mode) {
  return as_declared{mode}(o.elements);
}
template <class T, int N, class Space>
auto declared(const tiered_operand<T, N, Space, as_elements<false>>& o, access mode) {
  return tiered_operand<T, N, Space, as_declared>{{}, o.elements, {mode}, o.size};
}
template <class Operand>
  requires(Operand::must_write || std::is_void_v<typename Operand::space>) &&
          (!composite<Operand>) &&
          (leaf<0, false, Operand>::template argument<Operand::rank>::kind == role::plain)
const Operand& declared(const Operand& o, access) {
  return o;
}

struct operand_facts {
  bool may_write, must_write;
  int rank;
};

/// Throws for the mismatches of operands and parameters that foreach would refuse at compile time.
inline void check_operands_of(const char* call, const formula& f,
                              std::span<const operand_facts> operands, int rank) {
  if (f.modes.size() != operands.size()) {
    fail<jit::compile_error>(call, ": there are ", std::ssize(f.modes), " parameters, but ",
                             std::ssize(operands), " operands");
  }
  for (int k = 0; k != std::ssize(operands); ++k) {
    const bool writes = f.modes[k] == access::write;
    if (writes && !operands[k].may_write) {
      fail<jit::compile_error>(call, ": parameter ", k + 1, " is written, but operand ", k + 1,
                               " has no elements that can be");
    }
    if (!writes && operands[k].must_write)
      fail<jit::compile_error>(call, ": parameter ", k + 1, " is for st::discard, so must be T&");
    if (writes && operands[k].rank != rank) {
      fail<shape_error>(call, ": operand ", k + 1, " is written and has ", operands[k].rank,
                        " axes, but the loop has ", rank);
    }
  }
}

/// The counterpart of `signature` for a formula, whose parameters are known only at run time.
template <int Rank>
struct formula_signature {
  static constexpr int rank = Rank;

  /// The operands from `declared` carry their own mode of access, so this has no effect.
  template <int, class>
  static constexpr bool writes() {
    return false;
  }

  template <int J, class>
  bool is_written() const {
    return f.modes[J] == access::write;
  }

  /// In a loop of one axis, throws index_error if parameter J cannot hold every index that it gets.
  template <int J, class Operand>
  void check_value(const char* call, index_t count, const Operand& operand) const {
    if constexpr (std::is_same_v<typename Operand::template parameter<Rank>, const coords<1>>) {
      index_t first = 0;
      if constexpr (requires { operand.box.offset[0]; }) first = operand.box.offset[0];
      const auto [least, greatest] = f.limits[J];
      if (count == 0 || (first >= least && first + (count - 1) <= greatest)) return;
      fail<index_error>(call, ": the indices run from ", first, " to ", first + (count - 1),
                        ", but parameter ", J + 1, " holds only ", least, " to ", greatest,
                        "; declare it as long");
    }
  }

  const formula& f;
};

template <int Rank, class... Slots>
const body_kind& kind_of_arguments(const arguments<Slots...>*) {
  return kind_of_body<Rank, Slots...>;
}

inline namespace STRATA_BUILD {

/// Runs a formula over the operands that `declared` gives.
template <int Rank, class Executor, class... Operands>
bool run_declared(const char* call, const Executor& on, formula& f, const Operands&... operands) {
  using S = formula_signature<Rank>;
  auto shaped = prepare_loop(call, S{f}, operands...);
  if (shaped.size == 0) return true;
  formula_work work{{}, &f};
  if (!Executor::on_gpu || !gpu_in_use()) {
    using slots =
        decltype(bind_leaves<Rank>(leaves_of<S>(indices_for<Operands...>(), operands...), nullptr));
    work.on_cpu =
        &cpu_code_of(f, kind_of_arguments<Rank>(static_cast<slots*>(nullptr)), Executor::ordered);
  }
  return run_loop<S>(shaped, on, work, compiled_elsewhere{}, operands...);
}

/// Checks the operands of a formula, and runs it. `on` is an executor, or nullptr for the default.
template <class Given, int... I, class... Operands>
bool run_formula([[maybe_unused]] const Given& on, formula& f, std::integer_sequence<int, I...>,
                 const Operands&... operands) {
  using chosen = chosen_executor<Given, typename Operands::space...>;
  constexpr int rank = highest_rank<Operands...>();
  if constexpr (!(requires { detail::declared(operands, access::read); } && ...)) {
    static_assert(never<Given>,
                  "jit::elementwise takes arrays, views, tiered arrays, numbers, st::discard, "
                  "st::indices and st::box.");
  } else if constexpr (!executor<Given> && (std::is_void_v<typename Operands::space> && ...)) {
    static_assert(never<Given>, "A loop with no array needs an executor, such as st::gpu.");
  } else if constexpr (((Operands::fixed != nullptr && Operands::rank != rank) || ...)) {
    static_assert(never<Given>, "A written operand or a box must have as many axes as the loop.");
  } else if constexpr (check_spaces<chosen, typename Operands::space...>()) {
    constexpr const char* call = "jit::elementwise";
    static constexpr operand_facts facts[] = {
        {!std::is_const_v<typename Operands::template parameter<rank>>, Operands::must_write,
         Operands::rank}...};
    check_operands_of(call, f, facts, rank);
    return detail::run_declared<rank>(call, executor_or<chosen>(on), f,
                                      detail::declared(operands, f.modes[I])...);
  }
  return true;
}

template <class Given, class... Args>
bool call_formula(const Given& on, const ref_ptr<formula>& f, Args&... args) {
  if constexpr (check_operands<Args&...>()) {
    return detail::run_formula(on, *f, indices_for<Args...>(), as_operand(args)...);
  } else {
    return false;
  }
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail

namespace strata::jit::inline STRATA_ABI {

/// A function for foreach, given as C++ text and compiled when a call first needs it. Copies share
/// the compiled code, and any threads may call it at once.
class elementwise {
 public:
  /// As in `elementwise("float& y, float x", "y += x;")`. Throws compile_error if the parameters
  /// cannot be told apart; other mistakes show in a call.
  elementwise(std::string parameters, std::string body, options settings = {})
      : own_(detail::make_formula(std::move(parameters), std::move(body), std::move(settings))) {}

  /// `([executor,] operands...)`, with the rules and errors of foreach, and compile_error. On
  /// `serial` it returns false if the body did.
  template <class First, class... Rest>
  auto operator()(First&& first, Rest&&... rest) const {
    using first_type = std::remove_cvref_t<First>;
    if constexpr (std::is_same_v<first_type, detail::serial_executor>) {
      return detail::call_formula(first, own_, rest...);
    } else if constexpr (detail::executor<first_type>) {
      detail::call_formula(first, own_, rest...);
    } else {
      detail::call_formula(nullptr, own_, first, rest...);
    }
  }

  // With no moves, none is ever left empty.
  elementwise(const elementwise&) = default;
  elementwise& operator=(const elementwise&) = default;
  ~elementwise() = default;

 private:
  friend struct detail::internals;

  detail::ref_ptr<detail::formula> own_;
};

}  // namespace strata::jit::inline STRATA_ABI

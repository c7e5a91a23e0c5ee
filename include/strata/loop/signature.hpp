// What the types of a call say: where it runs, which operands it writes, and whether it is a
// misuse.
#pragma once

#include <utility>

#include "default_executor.hpp"
#include "parameter_types.hpp"
#include "submit.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Whether an executor can reach these spaces; if not, compilation fails with the reason.
template <class Executor, class... Spaces>
constexpr bool check_spaces() {
  constexpr bool host_on_gpu = Executor::on_gpu && is_one_of<host, Spaces...>;
  constexpr bool device_on_cpu = !Executor::on_gpu && is_one_of<device, Spaces...>;
  static_assert(!host_on_gpu,
                "A loop on the GPU cannot use host memory: move it with st::to<st::device>.");
  static_assert(!device_on_cpu,
                "A loop on the CPU cannot use device memory: move it with st::to<st::host>.");
  return !host_on_gpu && !device_on_cpu;
}

/// Whether an executor can call this kind of function; if not, compilation fails with the reason.
template <class Executor, class F>
constexpr bool check_function() {
  if constexpr (is_bare_device_lambda<F>) {
    static_assert(never<F>, "A __device__ lambda hides its signature: write it with STRATA_FN.");
  } else if constexpr (Executor::on_gpu && std::is_pointer_v<F>) {
    static_assert(never<F>,
                  "A function's address means nothing on the GPU: call it from a STRATA_FN.");
  } else if constexpr (Executor::on_gpu && is_plain_lambda<F>()) {
    static_assert(never<F>, "A plain lambda cannot run on the GPU: write it with STRATA_FN.");
  } else if constexpr (Executor::on_gpu && !std::is_copy_constructible_v<F>) {
    static_assert(
        never<F>,
        "A function for the GPU or a stream must be copyable: give it views, not arrays.");
  } else {
    return true;
  }
  return false;
}

/// Told by name from complex types that are sound on the GPU, since <complex> is slow to compile.
template <class T>
constexpr bool is_std_complex() {
  if constexpr (requires {
                  T::rank;
                  typename T::value_type;
                }) {
    return is_std_complex<typename T::value_type>();  // a window or a lane
  } else {
    return foreign_complex<T> && name_starts_with<T>("std::");
  }
}

template <class... Operands>
constexpr int highest_rank() {
  int highest = 0;
  ((highest = greater(highest, int{Operands::rank})), ...);
  return highest;
}

// Not a member: nvcc's front end misjudges a requires-expression over the enclosing class's packs.
template <class F, class... Args>
concept callable_with = requires(F& f, Args&&... args) { f(static_cast<Args&&>(args)...); };

template <class Function, class Indices, class... Operands>
struct signature;

template <class Function, int... I, class... Operands>
struct signature<Function, std::integer_sequence<int, I...>, Operands...> {
  using F = host_form_t<Function>;

  static constexpr int rank = highest_rank<Operands...>();

  template <class Operand>
  using parameter = typename Operand::template parameter<rank>;

  template <class G>
  static constexpr bool accepts = callable_with<G, parameter<Operands>&...>;

  // Only a non-const lvalue reference refuses a non-const rvalue. A const argument would do too,
  // but is a hard error inside a generic body.
  template <int J, class Operand>
  static constexpr bool writes() {
    if constexpr (std::is_const_v<parameter<Operand>>) {
      return false;
    } else {
      return !callable_with<
          const F, std::conditional_t<I == J, parameter<Operands>&&, parameter<Operands>&>...>;
    }
  }

  template <class G = F>
  using result = decltype(std::declval<const G&>()(std::declval<parameter<Operands>&>()...));

  /// Whether parameter J is declared as an integer type that `Accepts` holds for.
  template <int J, class Accepts>
  static constexpr bool takes_integer() {
    return has_integer_parameter<const F, J, Accepts, parameter<Operands>&...>();
  }

  /// Whether every element keeps its value as a parameter; if not, compilation fails with the
  /// reason. Integer numbers and indices are checked by their values instead, in ranges.hpp.
  static constexpr bool check_conversions() {
    if constexpr ((truncates<I, Operands>() || ...)) {
      static_assert(never<F>,
                    "A real element would be truncated for an integer parameter: convert it with "
                    "st::cast.");
    } else if constexpr ((narrows<I, Operands>() || ...)) {
      static_assert(never<F>,
                    "An integer element might not fit a narrower parameter: widen that, or convert "
                    "it with st::cast.");
    } else {
      return true;
    }
    return false;
  }

  template <int J, class Operand>
  static constexpr bool truncates() {
    if constexpr (real_number<std::remove_const_t<parameter<Operand>>>) {
      return takes_integer<J, any_integer>();
    } else {
      return false;
    }
  }

  template <int J, class Operand>
  static constexpr bool narrows() {
    using T = std::remove_const_t<parameter<Operand>>;
    if constexpr (std::is_integral_v<T> && !std::is_same_v<Operand, scalar_operand<T>>) {
      return takes_integer<J, narrower_than<sizeof(T)>>();
    } else {
      return false;
    }
  }

  /// Whether the call is sound; if not, compilation fails with the first reason.
  template <class Executor>
  static constexpr bool check() {
    if constexpr (!check_spaces<Executor, typename Operands::space...>()) {
      return false;
    } else if constexpr (!check_function<Executor, Function>()) {
      return false;
    } else if constexpr (Executor::on_gpu &&
                         (is_std_complex<std::remove_const_t<parameter<Operands>>>() || ...)) {
      static_assert(never<F>, "nvcc miscompiles std::complex on the GPU: use st::complex.");
    } else if constexpr (!accepts<const F>) {
      static_assert(accepts<F>,
                    "The function needs one parameter for each operand, and a T& parameter needs "
                    "elements of exactly that type that are not const.");
      static_assert(!accepts<F>, "The function must be callable as const, so not mutable.");
    } else if constexpr (((Operands::must_write && !writes<I, Operands>()) || ...)) {
      static_assert(never<F>, "The parameter for st::discard must be T& or auto&.");
    } else if constexpr (((Operands::rank != rank &&
                           (Operands::fixed != nullptr || writes<I, Operands>())) ||
                          ...)) {
      static_assert(never<F>, "A written operand or a box must have as many axes as the loop.");
    } else {
      return check_conversions();
    }
    return false;
  }
};

}  // namespace strata::inline STRATA_ABI::detail

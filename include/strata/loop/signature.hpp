// Checks the types of a loop at compile time, and finds out which operands its function writes.
//
// Each `check` function returns whether its arguments are sound. If they are not, it also fails a
// static_assert, and its caller compiles nothing more. So a mistake gives one message.
#pragma once

#include "default_executor.hpp"
#include "parameter_mismatch.hpp"
#include "parameter_ranges.hpp"
#include "submit.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class A>
concept operand_source = requires(std::remove_reference_t<A>& a) { as_operand(a); };

/// Whether these can be the operands of a loop.
template <class... Args>
constexpr bool check_operands() {
  static_assert(sizeof...(Args) > 0, "A loop needs at least one operand and then a function.");
  return !refuse_first<operand_fault::not_an_operand, !operand_source<Args>...>() &&
         sizeof...(Args) > 0;
}

inline namespace STRATA_BUILD {

/// Whether there is an executor for operands in these spaces, and this file can compile for it.
/// Given is an executor, or nullptr_t for the default one.
template <class Given, class... Spaces>
constexpr bool check_executor() {
  if constexpr (!executor<Given> && (std::is_void_v<Spaces> && ...)) {
    static_assert(never<Given>, "A loop with no array needs an executor, such as st::gpu.");
  } else if constexpr (chosen_executor<Given, Spaces...>::on_gpu && !has_kernels) {
    static_assert(never<Given>, "This call needs a GPU kernel, so compile this file with nvcc.");
  } else {
    return true;
  }
  return false;
}

}  // namespace STRATA_BUILD

/// Whether an executor can reach these spaces.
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

/// Whether an executor can call this kind of function.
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

/// Whether T is std::complex, or a window or view of it. It goes by the name, because <complex> is
/// slow to compile.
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

/// What a function makes of a loop's operands. Indices numbers them from 0.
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

  /// Whether parameter J is `T&` or `auto&`. Only such a parameter refuses a non-const rvalue. A
  /// const argument would tell as much, but is a hard error inside a generic lambda's body.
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

  /// nvcc's device pass skips the CPU's loops. This makes it compile a generic function all the
  /// same, and so the kernels of any loops that the function starts.
  static void mention_call() {
    (void)+[](const F& function, parameter<Operands>&... arguments) {
      (void)function(arguments...);
    };
  }

  // shape_loop calls these two, which the signature of a formula answers at run time.

  template <int J, class Operand>
  static constexpr bool is_written() {
    return writes<J, Operand>();
  }

  template <int J, class Operand>
  static void check_value(const char* call, index_t size, const Operand& operand) {
    check_range<signature, J>(call, size, operand);
  }

  /// Whether operand J has real elements, and its parameter is an integer.
  template <int J, class Operand>
  static constexpr bool truncates() {
    if constexpr (real_number<std::remove_const_t<parameter<Operand>>>) {
      return takes_integer<J, any_integer>();
    } else {
      return false;
    }
  }

  /// Whether operand J has integer elements that are wider than its parameter. Numbers and indices
  /// are checked by their values instead, in `check_value`.
  template <int J, class Operand>
  static constexpr bool narrows() {
    using T = std::remove_const_t<parameter<Operand>>;
    if constexpr (std::is_integral_v<T> && !std::is_same_v<Operand, scalar_operand<T>>) {
      return takes_integer<J, narrower_than<sizeof(T)>>();
    } else {
      return false;
    }
  }

  /// Whether the executor can call the function with these operands.
  template <class Executor>
  static constexpr bool check() {
    using enum operand_fault;
    constexpr operand_fault out_of_reach =
        Executor::on_gpu ? host_memory_on_gpu : device_memory_on_cpu;
    using other_side = std::conditional_t<Executor::on_gpu, host, device>;
    if constexpr (refuse_first<out_of_reach,
                               std::is_same_v<typename Operands::space, other_side>...>()) {
    } else if constexpr (!check_function<Executor, Function>()) {
    } else if constexpr (Executor::on_gpu &&
                         (is_std_complex<std::remove_const_t<parameter<Operands>>>() || ...)) {
      static_assert(never<F>, "nvcc miscompiles std::complex on the GPU: use st::complex.");
    } else if constexpr (!accepts<const F>) {
      refuse_function();
    } else if constexpr (refuse_first<discard_not_written,
                                      (Operands::must_write && !writes<I, Operands>())...>()) {
    } else if constexpr (refuse_first<too_few_axes,
                                      (Operands::rank != rank && (Operands::fixed != nullptr ||
                                                                  writes<I, Operands>()))...>()) {
    } else {
      return check_conversions();
    }
    return false;
  }

  /// Whether every element keeps its value when it becomes a parameter.
  static constexpr bool check_conversions() {
    if constexpr (refuse_first<operand_fault::truncated, truncates<I, Operands>()...>()) {
      return false;
    } else {
      return !refuse_first<operand_fault::narrowed, narrows<I, Operands>()...>();
    }
  }

  /// Fails to compile, with the reason why the function does not accept the operands.
  static constexpr void refuse_function() {
    if constexpr (accepts<F>) {
      static_assert(never<F>, "The function must be callable as const, so not mutable.");
    } else {
      refuse_call<F>(std::integer_sequence<int, I...>(), type_list<parameter<Operands>...>());
    }
  }
};

}  // namespace strata::inline STRATA_ABI::detail

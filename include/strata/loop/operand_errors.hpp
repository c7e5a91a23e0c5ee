// The compile errors that are about one operand of a loop, each of which gives that operand's
// number.
#pragma once

#include "../core/config.hpp"

namespace strata::inline STRATA_ABI::detail {

enum class operand_fault {
  none,
  not_an_operand,
  host_memory_on_gpu,
  device_memory_on_cpu,
  no_parameter,
  spare_parameter,
  window_as_number,
  const_as_written,
  wrong_parameter,
  discard_not_written,
  too_few_axes,
  truncated,
  narrowed
};

// The message of a static_assert must be a literal, so each number needs its own copy of them all.
// clang-format off
#define STRATA_OPERAND_MESSAGES(name)                                                              \
  using enum operand_fault;                                                                        \
  static_assert(Fault != not_an_operand, "An operand must be an array, a view, an expression, a "  \
      "number or one of Strata's, such as st::indices, but " name " is none of those.");           \
  static_assert(Fault != host_memory_on_gpu, "A loop on the GPU cannot use host memory: move "     \
      name " with st::to<st::device>.");                                                           \
  static_assert(Fault != device_memory_on_cpu, "A loop on the CPU cannot use device memory: move " \
      name " with st::to<st::host>.");                                                             \
  static_assert(Fault != no_parameter, "The function needs one parameter for each operand, but "   \
      "has too few: one is missing for " name " or for an operand before it.");                    \
  static_assert(Fault != spare_parameter, "The function needs one parameter for each operand, "    \
      "but has too many: the last is " name ".");                                                  \
  static_assert(Fault != window_as_number, "The parameter for " name " gets a window, not a "      \
      "number: declare it as auto w, and read elements as w(0, 0).");                              \
  static_assert(Fault != const_as_written, "A T& parameter needs elements that are not const, "    \
      "but " name " cannot be written.");                                                          \
  static_assert(Fault != wrong_parameter, "The parameter for " name " has the wrong type: a T& "   \
      "needs elements of exactly that type, and lanes and indices are best taken as auto.");       \
  static_assert(Fault != discard_not_written, "The parameter for st::discard must be T& or "       \
      "auto&, but that for " name " is not.");                                                     \
  static_assert(Fault != too_few_axes, "A written operand or a box must have as many axes as the " \
      "loop, but " name " has fewer.");                                                            \
  static_assert(Fault != truncated, "A real element of " name " would be truncated for an "        \
      "integer parameter: convert it with st::cast.");                                             \
  static_assert(Fault != narrowed, "An integer element of " name " might not fit a narrower "      \
      "parameter: widen that, or convert it with st::cast.");

/// Instantiating this fails with the message for Fault about the operand with that number, from 1.
template <int Number, operand_fault Fault>
struct operand_error {
  STRATA_OPERAND_MESSAGES("an operand after the 32nd (see Number above)")
};

#define STRATA_OPERAND(n)                    \
  template <operand_fault Fault>             \
  struct operand_error<n, Fault> {           \
    STRATA_OPERAND_MESSAGES("operand " #n)   \
  };
STRATA_OPERAND(1) STRATA_OPERAND(2) STRATA_OPERAND(3) STRATA_OPERAND(4) STRATA_OPERAND(5)
STRATA_OPERAND(6) STRATA_OPERAND(7) STRATA_OPERAND(8) STRATA_OPERAND(9) STRATA_OPERAND(10)
STRATA_OPERAND(11) STRATA_OPERAND(12) STRATA_OPERAND(13) STRATA_OPERAND(14) STRATA_OPERAND(15)
STRATA_OPERAND(16) STRATA_OPERAND(17) STRATA_OPERAND(18) STRATA_OPERAND(19) STRATA_OPERAND(20)
STRATA_OPERAND(21) STRATA_OPERAND(22) STRATA_OPERAND(23) STRATA_OPERAND(24) STRATA_OPERAND(25)
STRATA_OPERAND(26) STRATA_OPERAND(27) STRATA_OPERAND(28) STRATA_OPERAND(29) STRATA_OPERAND(30)
STRATA_OPERAND(31) STRATA_OPERAND(32)
#undef STRATA_OPERAND
#undef STRATA_OPERAND_MESSAGES

/// The number, from 1, of the first operand whose flag is set, or 0 if there is none.
template <bool... Flags>
inline constexpr int first_set = [] {
  int number = 0;
  return ((++number, Flags) || ...) ? number : 0;  // NOLINT(bugprone-inc-dec-in-conditions)
}();
// clang-format on

/// Taking this function's address fails with the same message. Compilers instantiate it after its
/// caller, which stays valid, so no other errors follow from the first.
template <int Number, operand_fault Fault>
void fail_for_operand() {
  (void)sizeof(operand_error<Number, Fault>);
}

/// Fails to compile, with the message for Fault, if one of the operands' flags is set.
template <operand_fault Fault, bool... Flags>
constexpr bool refuse_first() {
  if constexpr ((Flags || ...)) (void)&fail_for_operand<first_set<Flags...>, Fault>;
  return (Flags || ...);
}

}  // namespace strata::inline STRATA_ABI::detail

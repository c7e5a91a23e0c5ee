// Checks before a loop runs that its numbers and indices fit the function's integer parameters.
#pragma once

#include <string>

#include "../core/numeric/convert.hpp"
#include "../operands/indices.hpp"
#include "parameter_types.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Throws Error if parameter J has the range of the type Parameter, and `value` is outside it.
template <class Error, class S, int J, class Parameter, class T>
void check_fit([[maybe_unused]] const char* call, [[maybe_unused]] const char* what,
               [[maybe_unused]] T value) {
  if constexpr (S::template takes_integer<J, same_range_as<Parameter>>()) {
    if (fits_in<Parameter>(value)) return;
    fail<Error>(call, ": operand ", J + 1, what, std::to_string(value).c_str(),
                ", which does not fit its parameter of type ",
                std::is_signed_v<Parameter> ? "int" : "uint", 8 * index_t{sizeof(Parameter)});
  }
}

/// Throws Error if parameter J of the signature S is an integer that cannot hold `value`.
template <class Error, class S, int J, class T>
void check_parameter([[maybe_unused]] const char* call, [[maybe_unused]] const char* what,
                     [[maybe_unused]] T value) {
  if constexpr (S::template takes_integer<J, any_integer>()) {
    check_fit<Error, S, J, signed char>(call, what, value);
    check_fit<Error, S, J, unsigned char>(call, what, value);
    check_fit<Error, S, J, short>(call, what, value);
    check_fit<Error, S, J, unsigned short>(call, what, value);
    check_fit<Error, S, J, int>(call, what, value);
    check_fit<Error, S, J, unsigned>(call, what, value);
    check_fit<Error, S, J, long>(call, what, value);
    check_fit<Error, S, J, unsigned long>(call, what, value);
  }
}

/// Checks operand J of a loop that has `size` calls. Only at rank 1 does an index act as an
/// integer.
template <class S, int J, class Operand>
void check_range([[maybe_unused]] const char* call, [[maybe_unused]] index_t size,
                 [[maybe_unused]] const Operand& operand) {
  using T = std::remove_const_t<typename S::template parameter<Operand>>;
  [[maybe_unused]] const char* const reaches = " reaches the index ";
  if constexpr (std::is_integral_v<T> && std::is_same_v<Operand, scalar_operand<T>>) {
    check_parameter<error, S, J>(call, " is ", operand.value);
  } else if constexpr (std::is_same_v<Operand, indices_operand> && S::rank == 1) {
    if (size > 0) check_parameter<index_error, S, J>(call, reaches, size - 1);
  } else if constexpr (is_one_of<Operand, box_operand<1, true>, box_operand<1, false>>) {
    if (size == 0) return;
    check_parameter<index_error, S, J>(call, reaches, operand.box.offset[0]);
    check_parameter<index_error, S, J>(call, reaches,
                                       operand.box.offset[0] + (operand.box.shape[0] - 1));
  }
}

}  // namespace strata::inline STRATA_ABI::detail

// Translates Strata's element types and memory spaces to DLPack's. It works with DLPack's header
// from version 0.6 on.
#pragma once

#include <dlpack/dlpack.h>

#include "../io/dtype.hpp"
#include "../runtime/memory/pointer_space.hpp"

namespace strata::inline STRATA_ABI::detail {

#ifdef DLPACK_MAJOR_VERSION
using newest_tensor = DLManagedTensorVersioned;
#else
using newest_tensor = DLManagedTensor;
#endif

template <class Tensor>
concept managed_tensor = is_one_of<Tensor, DLManagedTensor, newest_tensor>;

/// A managed tensor that has a version and flags.
template <class Tensor>
concept versioned_tensor = !std::is_same_v<Tensor, DLManagedTensor>;

inline constexpr std::uint8_t dlpack_bool = 6;  // which old headers do not name
inline constexpr std::uint64_t dlpack_read_only = 1;

template <class T>
constexpr DLDataType dlpack_type() {
  constexpr bool is_bfloat = sizeof(T) == 2 && name_starts_with<T>("__nv_bfloat16");
  constexpr char kind = dtype_of<T>().kind;
  static_assert(kind != 0 || is_bfloat,
                "DLPack holds bool, integers, floating-point numbers of up to 64 bits and complex "
                "numbers.");
  const int code = is_bfloat     ? int{kDLBfloat}
                   : kind == 'b' ? int{dlpack_bool}
                   : kind == 'i' ? int{kDLInt}
                   : kind == 'u' ? int{kDLUInt}
                   : kind == 'f' ? int{kDLFloat}
                                 : int{kDLComplex};
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * sizeof(T)), 1};
}

inline std::string name_of(DLDataType type) {
  const char* const stems[] = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  std::string name = type.code <= dlpack_bool ? stems[type.code]
                                              : "code " + std::to_string(type.code) + " with bits ";
  if (type.code != dlpack_bool || type.bits != 8) name += std::to_string(type.bits);
  return type.lanes == 1 ? name : name + "x" + std::to_string(type.lanes);
}

/// DLPack's device type for each memory_kind, in the order of that enum.
inline constexpr DLDeviceType dlpack_devices[] = {kDLCPU, kDLCUDAHost, kDLCUDAManaged, kDLCUDA};

}  // namespace strata::inline STRATA_ABI::detail

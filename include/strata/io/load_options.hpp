// load_options, and the checks that a file has the rank and element type that the caller asked for.
#pragma once

#include <optional>

#include "file.hpp"
#include "npy_header.hpp"

namespace strata::inline STRATA_ABI {

/// The options of `load` and `cache.open`.
struct load_options {
  std::string variable{};  ///< Which array, in formats that hold several.
  bool convert = false;    ///< Accept another element type, if every value fits.
  /// Whether to apply the CF attributes of a Zarr or netCDF variable. If it is unset, a real type
  /// gets physical values, with NaN for missing ones, and an integer type gets the stored values
  /// unless they are packed. `true` converts and applies them for any type; `false` ignores them.
  std::optional<bool> decode_cf{};
  bool shared = false;  ///< Let other processes write other chunks of the file at the same time.
  bool accept_interrupted = false;  ///< Open a .npy file although an update of it was cut off.
};

namespace detail {

/// Throws io_error if the options name a variable. This is for files that hold one array.
inline void refuse_variable(const file_name& in, const load_options& options) {
  if (options.variable.empty()) return;
  in.refuse("holds one unnamed array, so it has no variable \"" + options.variable + "\"");
}

inline void check_rank(const file_name& in, const std::vector<index_t>& extents, int rank) {
  if (std::ssize(extents) == rank) return;
  in.refuse("has rank " + std::to_string(extents.size()) + " and shape " + shape_text(extents) +
            ", but rank " + std::to_string(rank) + " was asked for");
}

/// Refuses a file that holds `held` elements, unless the options let them be read as `type`.
inline void check_conversion(const file_name& in, dtype held, dtype type,
                             const load_options& options) {
  if (held == type) return;
  const std::string mismatch = "holds " + held.name() + ", but " + type.name() + " was asked for";
  if (held.kind == 'c' && type.kind != 'c') in.refuse(mismatch + ", which has no imaginary part");
  if (!options.convert && options.decode_cf != true)
    in.refuse(mismatch + "; {.convert = true} converts");
}

/// The element at `bytes` as text for a message. A complex one gives its larger component.
inline std::string value_text(dtype type, const char* bytes) {
  complex<double> value;
  convert_elements(type, bytes, &value, 1);
  char text[32];
  std::snprintf(text, sizeof text, "%.9g",
                std::abs(value.imag()) > std::abs(value.real()) ? value.imag() : value.real());
  return text;
}

}  // namespace detail
}  // namespace strata::inline STRATA_ABI

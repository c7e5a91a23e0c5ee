// Lets the functions for .npy files, which need no library, read the members of a .npz archive in a
// program that has libstrata.
#pragma once

#include "load_options.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Opens the member that `variable` names. It is defined in libstrata.
std::unique_ptr<byte_source> open_npz_member(const file_name& archive, const std::string& variable);

/// Null until a header that needs libstrata anyway has set it, before `main`; see
/// tiered/formats.hpp.
inline constinit decltype(&open_npz_member) npz_opener = nullptr;

inline bool is_zip_archive(const input_file& in) {
  char start[2] = {};
  if (in.size() >= 2) in.read(start, 0, 2);
  return start[0] == 'P' && start[1] == 'K';
}

/// The bytes of a .npy file, or of a member of a .npz archive. Throws io_error.
inline std::unique_ptr<byte_source> open_npy_bytes(const file_name& name,
                                                   const load_options& options) {
  auto in = std::make_unique<input_file>(name.call(), name.path());
  if (!is_zip_archive(*in)) {
    refuse_variable(name, options);
    return in;
  }
  if (npz_opener == nullptr)
    name.refuse(
        "is a .npz archive, which needs libstrata: link that, and include <strata/zarr.hpp>");
  return npz_opener(name, options.variable);
}

}  // namespace strata::inline STRATA_ABI::detail

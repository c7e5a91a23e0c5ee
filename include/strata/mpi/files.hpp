// mpi::save and mpi::load: all ranks write or read one array at once, on a file system that they
// share.
#pragma once

#include "../ranks/files.hpp"
#include "array.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// The options that differ from their defaults, for ranks to compare.
inline std::string describe_options(const load_options& given) {
  // This stops compiling when a field is added, so that none is left out.
  const auto& [variable, convert, decode_cf, is_shared, accept_interrupted] = given;
  std::string text;
  if (!variable.empty()) text += " with .variable " + variable;
  if (convert) text += " with .convert";
  if (decode_cf) text += *decode_cf ? " with .decode_cf = true" : " with .decode_cf = false";
  if (is_shared) text += " with .shared";
  if (accept_interrupted) text += " with .accept_interrupted";
  return text;
}

}  // namespace detail

namespace mpi {
inline namespace STRATA_BUILD {

/// As `zarr::save`, with all ranks writing at once and with rank 0's options. Throws io_error on
/// all ranks or none, and then leaves what was at the path.
template <detail::executor Executor, class T, int N, class Space>
void save(const Executor& on, const std::filesystem::path& path, const array<T, N, Space>& u,
          const save_options& given = {}) {
  detail::check_storable<T>();
  const detail::call_on_array all("mpi::save", u);
  all.expect_same<io_error>("the path " + path.string());
  const detail::file_request file{all.call, path, detail::file_format::zarr,
                                  detail::request_for<T, host>()};
  const shape<N> whole = u.shape();
  tiered_array<T, N> out;
  all.all_or_none([&] {
    if (all.rank != 0) return;
    out = {detail::unchecked{},
           detail::create_for_copy(
               {}, file, detail::listed(whole),
               {given.chunks, given.compression, given.dimension_names, true, given.shards})};
  });
  detail::write_together(all, on, file, out, detail::array_access::of(u).partition, 0, u.local());
  all.all_or_none([&] {
    if (all.rank == 0) detail::publish(detail::internals::of(out));
  });
}
// STRATA_DEFAULT_EXECUTOR_OVERLOAD could not forward braced options, here or for `load`.
template <class T, int N, class Space>
void save(const std::filesystem::path& path, const array<T, N, Space>& u,
          const save_options& given = {}) {
  mpi::save(detail::default_executor<Space>{}, path, u, given);
}

/// Sets the subdomains, but not their halos, from a Zarr array, a .npy file or a netCDF variable of
/// the same shape. Throws io_error on all ranks or none, and then leaves `u` as it was.
template <detail::executor Executor, class T, int N, class Space>
void load(const Executor& on, const std::filesystem::path& path, array<T, N, Space>& u,
          const load_options& given = {}) {
  const detail::call_on_array all("mpi::load", u);
  all.expect_same<io_error>("the path " + path.string() + detail::describe_options(given));
  const part<N> own = detail::array_access::of(u).bounds;
  strata::array<T, N> cells;
  all.all_or_none([&] {
    const detail::file_request file{all.call, path, detail::file_format::any,
                                    detail::request_to_read<T, host>()};
    const tiered_array<const T, N> in(detail::unchecked{},
                                      detail::open_array({}, file, N, false, given));
    if (in.shape() != u.shape()) {
      detail::file_name(all.call, path)
          .refuse(detail::message("has shape ", in.shape(), ", but the array ", u.shape()).c_str());
    }
    cells = detail::read_box(all.call, in, own);
  });
  all.all_or_none([&] { strata::copy(on, u.local(), cells); });
}

template <class T, int N, class Space>
void load(const std::filesystem::path& path, array<T, N, Space>& u,
          const load_options& given = {}) {
  mpi::load(detail::default_executor<Space>{}, path, u, given);
}

}  // namespace STRATA_BUILD
}  // namespace mpi
}  // namespace strata::inline STRATA_ABI

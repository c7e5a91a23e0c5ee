// Loads and saves NumPy's .npy files.
#pragma once

#include "element_stream.hpp"
#include "npz.hpp"
#include "open_files.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

inline npy_header read_npy_header(const file_name& name, const byte_source& in) {
  std::string start(lesser(in.size(), npy_header_limit), '\0');
  in.read(start.data(), 0, std::ssize(start));
  return with_path_in_errors(name, "", [&] { return parse_npy_header(start, in.size()); });
}

/// Throws io_error if the header marks an unfinished update, unless the options accept that.
inline void refuse_interrupted(const file_name& in, const npy_header& header,
                               const load_options& options) {
  if (header.unfinished_updates == 0 || options.accept_interrupted) return;
  in.refuse(
      "an update was cut off, or is not yet flushed, so it may hold a mix of old and new values; "
      "{.accept_interrupted = true} opens it anyway");
}

inline namespace STRATA_BUILD {
/// Fills a view with the file's elements in the order they are stored.
template <class T, int N, class Space>
void read_npy_data(const file_name& name, const byte_source& in, const npy_header& header,
                   const view<T, N, Space>& to) {
  // A stored bool may be any byte, which is not a valid C++ bool.
  const bool converts = header.type != dtype_of<T>() || std::is_same_v<T, bool>;
  const index_t batch = 1 << 16;  // elements converted at a time, so that they stay in the cache
  std::string stored(converts ? batch * header.type.size : 0, '\0');
  index_t done = 0;
  stream_elements(to, [&](T* elements, index_t count) {
    for (index_t n = 0; count > 0; elements += n, done += n, count -= n) {
      n = converts ? lesser(count, batch) : count;
      char* const bytes = converts ? stored.data() : reinterpret_cast<char*>(elements);
      in.read(bytes, header.data_offset + done * header.type.size, n * header.type.size);
      if (header.swapped) swap_bytes(header.type, bytes, n);
      const index_t fitted = converts ? convert_elements(header.type, bytes, elements, n) : n;
      if (fitted == n) continue;
      name.refuse(message("holds ",
                          value_text(header.type, bytes + fitted * header.type.size).c_str(),
                          " at place ", done + fitted, " of its data, which does not fit in ")
                      .c_str() +
                  dtype_of<T>().name());
    }
  });
}
}  // namespace STRATA_BUILD

}  // namespace detail

namespace npy {

/// The shape and element type of the array in a file.
struct file_info {
  std::vector<index_t> shape;
  std::string dtype;  ///< NumPy's name, such as "float32".
};

/// Reads only the header of a file, or of the member of a .npz archive that `options.variable`
/// names. Throws io_error with the path and the cause.
inline file_info info(const std::filesystem::path& path, const load_options& options = {}) {
  const detail::file_name name("npy::info", path);
  const detail::npy_header header =
      detail::read_npy_header(name, *detail::open_npy_bytes(name, options));
  return {header.shape, header.type.name()};
}

inline namespace STRATA_BUILD {

/// `load<T, N, Space>([executor,] path, options)` reads a file of either byte order, in C or
/// Fortran order, or with `options.variable` a member of a .npz archive. The calling thread does
/// the reading. Throws io_error if the file is damaged, has another rank, or has another element
/// type and `options.convert` is not set.
template <class T, int N, class Space = host>
array<T, N, Space> load(const detail::executor auto& on, const std::filesystem::path& path,
                        const load_options& options = {}) {
  detail::check_storable<T>();
  const detail::call_scope scope("npy::load", on);
  const detail::file_name name("npy::load", path);
  const std::unique_ptr<detail::byte_source> in = detail::open_npy_bytes(name, options);
  const detail::npy_header header = detail::read_npy_header(name, *in);
  detail::refuse_interrupted(name, header, options);
  detail::check_rank(name, header.shape, N);
  detail::check_conversion(name, header.type, detail::dtype_of<T>(), options);
  shape<N> extents;
  for (int k = 0; k != N; ++k) extents[k] = header.shape[k];
  if constexpr (std::is_same_v<Space, device> && !detail::has_kernels) {
    // This file cannot launch a kernel to transpose on the device, so the host does it.
    if (header.fortran_order)
      return strata::to<device>(detail::current_executor(), npy::load<T, N>(cpu, path, options));
  }
  array<T, N, Space> result(extents, uninitialized);
  detail::read_npy_data(name, *in, header,
                        header.fortran_order ? result.transposed() : result.view());
  in->check_unchanged();
  return result;
}

template <class T, int N, class Space = host>
array<T, N, Space> load(const std::filesystem::path& path, const load_options& options = {}) {
  return npy::load<T, N, Space>(detail::default_executor<Space>{}, path, options);
}

/// `save([executor,] path, a)` writes an array or a view from any space, in C order. The calling
/// thread does the writing. Throws io_error, for example if a tiered array has the file open, and
/// then leaves the old file.
template <detail::viewable A>
void save(const detail::executor auto& on, const std::filesystem::path& path, const A& a) {
  using T = typename A::value_type;
  detail::check_storable<T>();
  const detail::call_scope scope("npy::save", on);
  if (on.on_gpu) detail::wait_for_gpu("npy::save");
  const detail::file_name name("npy::save", path);
  detail::check_suffix(name, ".npy");
  const detail::open_path entry(name, detail::file_use::saving);
  detail::replacement_file out(name.call(), path);
  const detail::writer_lock old_file(name, path, detail::file_use::saving);
  const auto extents = a.shape();
  const std::string header =
      detail::format_npy_header(detail::dtype_of<T>(), {extents.begin(), extents.end()});
  out.append(header.data(), std::ssize(header));
  detail::stream_elements(a.as_const(), [&](const T* elements, index_t count) {
    out.append(reinterpret_cast<const char*>(elements), count * index_t{sizeof(T)});
  });
  out.commit();
}

template <detail::viewable A>
void save(const std::filesystem::path& path, const A& a) {
  npy::save(detail::default_executor<typename A::space>{}, path, a);
}

}  // namespace STRATA_BUILD
}  // namespace npy
}  // namespace strata::inline STRATA_ABI

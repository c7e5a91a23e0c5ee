// Inflates and deflates the chunks of netCDF-4 variables outside the lock on libnetcdf. HDF5 moves
// only their compressed bytes, so that all cores can work on one file.
#pragma once

#include <zlib.h>

#include "../codecs/filters.hpp"
#include "hdf5.hpp"

namespace strata::inline STRATA_ABI::detail {

inline strata_netcdf::hdf5_index as_index(const index_list& list) {
  strata_netcdf::hdf5_index index{};
  std::ranges::copy(list, index.begin());
  return index;
}

inline std::array<std::size_t, max_rank> as_sizes(const index_list& list) {
  std::array<std::size_t, max_rank> sizes{};
  std::ranges::copy(list, sizes.begin());
  return sizes;
}

/// The filters of one variable. `work` has room for one decoded chunk.
struct deflated_chunks {
  index_t stored_bound() const { return encoded_bound({byte_codec::zlib}, bytes); }

  /// `to` may be where the stored bytes are. Returns false if those are no such chunk.
  bool decode(byte_span stored, char* work, char* to) const try {
    const byte_span inflated = detail::decode({byte_codec::zlib}, stored, byte_span(work, bytes));
    if (std::ssize(inflated) != bytes) return false;
    shuffle_bytes(false, filters.shuffles ? element_size : 1, inflated, to);
    return true;
  } catch (const io_error&) {
    return false;
  }

  /// `to` has room for `stored_bound()`. Shuffled bytes have long runs but few other repeats, so
  /// looking only for runs compresses them about as well as zlib's level 1.
  byte_span encode(char* from, char* work, char* to) const {
    shuffle_bytes(true, filters.shuffles ? element_size : 1, byte_span(from, bytes), work);
    return detail::encode({.kind = byte_codec::zlib, .level = 1, .strategy = Z_RLE},
                          byte_span(work, bytes), byte_span(to, stored_bound()));
  }

  strata_netcdf::hdf5_filters filters;
  int element_size;
  index_t bytes;  // of a chunk, decoded
};

}  // namespace strata::inline STRATA_ABI::detail

// The options and statistics of caches, files and blocks, and the literals for sizes.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "../io/element_stream.hpp"
#include "../io/load_options.hpp"
#include "../support/option_values.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

template <class Number>
constexpr index_t scaled_bytes(Number count, int shift) {
  const auto unit = static_cast<Number>(1ULL << shift);
  return count >= static_cast<Number>(max_index) / unit ? max_index
                                                        : static_cast<index_t>(count * unit);
}

}  // namespace detail

/// Sizes in bytes, such as `512_MiB` and `1.5_GiB`.
namespace literals {
#define STRATA_SIZE_LITERAL(suffix, shift)                         \
  constexpr index_t operator""##suffix(unsigned long long count) { \
    return detail::scaled_bytes(count, shift);                     \
  }                                                                \
  constexpr index_t operator""##suffix(long double count) {        \
    return detail::scaled_bytes(count, shift);                     \
  }
STRATA_SIZE_LITERAL(_KiB, 10)
STRATA_SIZE_LITERAL(_MiB, 20)
STRATA_SIZE_LITERAL(_GiB, 30)
STRATA_SIZE_LITERAL(_TiB, 40)
#undef STRATA_SIZE_LITERAL
}  // namespace literals

/// The budget of each tier, in bytes. The default is this cache's share of the free memory.
struct cache_options {
  detail::byte_count device{}, pinned{}, host{};
  std::filesystem::path directory{};  ///< For spilled data; by default $TMPDIR, else /var/tmp.
};

struct tier_stats {
  index_t hits, misses;  ///< Chunks looked for in this tier.
  index_t bytes;         ///< In use now.
  index_t peak_bytes;    ///< The most held at once, with idle memory; at most the budget.
  index_t budget;
};

struct cache_stats {
  tier_stats device, pinned, host;
  index_t bytes_read, bytes_written;         ///< On disk, as stored.
  index_t bytes_uploaded, bytes_downloaded;  ///< To and from the device tier.
};

enum class codec { zstd, raw };

/// How a Zarr array is written.
struct save_options {
  detail::extent_list chunks{};  ///< By default, each axis has about equally many chunks.
  codec compression = codec::zstd;
  std::vector<std::string> dimension_names{};  ///< xarray needs one for each axis.
  detail::extent_list shards{};  ///< The extents that one file holds, a multiple of the chunks.
};

/// The options of `cache::create`: those of `save_options`, and one more.
struct create_options {
  detail::extent_list chunks{};
  codec compression = codec::zstd;
  std::vector<std::string> dimension_names{};
  bool overwrite = false;  ///< Replace an array that exists.
  detail::extent_list shards{};
};

struct temporary_options {
  detail::extent_list chunks{};
};

/// What a block leaves on disk.
enum class disk {
  temporary,  ///< Spilled under pressure; leaves nothing.
  immutable,  ///< Never written to, and so spilled at most once.
  persistent  ///< Kept in a .npy file.
};

struct block_options {
  disk policy = disk::temporary;
  std::filesystem::path path{};  ///< The .npy file of a persistent block; optional if immutable.
  bool skip_host = false;        ///< Go from the device straight to disk.
};

struct texture_options {
  bool linear = false;  ///< Interpolate, where the default takes the nearest element.
};

}  // namespace strata::inline STRATA_ABI

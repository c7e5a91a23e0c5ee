// The *filters*, which rearrange or round elements so that a compressor does better on them. Their
// input and output must not overlap. Errors are io_error without a path, which the caller adds.
#pragma once

#include "codecs.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Puts the first bytes of all elements first, then the second bytes, and so on; or undoes that.
void shuffle_bytes(bool encodes, int element_size, byte_span from, char* to);

/// Replaces each element but the first by its difference from the one before; or undoes that.
/// Returns the bytes of the result.
std::size_t run_delta(const byte_codec& c, bool encodes, byte_span from, byte_span room);

/// Rounds reals to `c.level` bits of mantissa, with ties to even. There is nothing to undo.
void round_bits(const byte_codec& c, byte_span from, char* to);

}  // namespace strata::inline STRATA_ABI::detail

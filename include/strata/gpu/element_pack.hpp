// Loads and stores the P neighbouring elements that one GPU thread holds of a view, with vector
// instructions wherever the strides and the alignment allow. Needs no standard header.
#pragma once

#include "intrinsics.hpp"
#include "pack_position.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The `pack` of an element argument. pack.hpp gives the order of the calls.
template <class Slot, int P, pack_kind Kind>
struct element_pack {
  using T = typename Slot::type;
  static constexpr int size = Slot::size;
  static constexpr int bytes = P * size;
  static constexpr int words = P > 1 ? (bytes + 3) / 4 : 1;

  /// Issues the vector loads, if the pack can be loaded that way. Nothing here waits for them.
  STRATA_DEVICE void start_loads(const auto* tracks, const auto& where) {
    if constexpr (P > 1 && Slot::mode != access::discard) {
      const auto& t = tracks[Slot::track];
      const unsigned at = where.at[Slot::track];
      if constexpr (Kind == pack_kind::whole) {
        load_vector(t.data + static_cast<int>(at), 0);
      } else {
        // A misaligned pack is cut from the two vectors that cover it.
        lowest_ = at + t.wide.bias;
        const unsigned first = lowest_ & ~unsigned{bytes - 1};
        if (is_vector_loaded(t)) load_vector(t.wide.base + first, 0);
        if (is_vector_loaded(t) && shift() != 0) load_vector(t.wide.base + first + bytes, words);
      }
    }
  }

  /// Puts the elements in order in `word_`. It shifts and reverses the vectors that `start_loads`
  /// loaded, or else loads the elements one by one, from shared or global memory.
  STRATA_DEVICE void finish_loads(const auto* tracks, const auto& where) {
    if constexpr (Slot::mode != access::discard && Kind != pack_kind::whole) {
      const auto& t = tracks[Slot::track];
      if constexpr (Kind == pack_kind::in_patch && !is_written<Slot>) {
        const auto load = [&](int j, const char* from) { load_element(j, from); };
        if (t.patch.origin >= 0) return visit_shared(t, where, load);
      }
      if (P > 1 && is_vector_loaded(t)) {
        if (shift() != 0) shift_down();
        if (is_reversed(t)) reverse();
      } else if (P > 1 && t.along == 0) {
        STRATA_UNROLL
        for (int j = 0; j < P; ++j)
          load_element(j, t.data + static_cast<int>(where.at[Slot::track]));
      } else {
        clear();
        visit_global(t, where, [&](int j, const char* element) { load_element(j, element); });
      }
    }
  }

  /// The argument for call j. Each call gets a cell of its own and not a reference into `word_`, so
  /// that masked elements do not keep the load of an output alive.
  STRATA_DEVICE decltype(auto) get(const Slot&, const auto*, const auto&, int j, bool) {
    if constexpr (Slot::mode != access::discard) extract(j);
    if constexpr (is_written<Slot>) {
      return static_cast<T&>(cells_[j].value);
    } else {
      return static_cast<const T&>(cells_[j].value);
    }
  }

  /// Stores an output: as one vector if the pack is complete, contiguous and aligned, and otherwise
  /// element by element.
  STRATA_DEVICE void store(const auto* tracks, const auto& where) {
    if constexpr (is_written<Slot>) {
      const auto& t = tracks[Slot::track];
      const unsigned at = where.at[Slot::track];
      const auto put = [&](int j, char* to) { *reinterpret_cast<T*>(to) = cells_[j].value; };
      if constexpr (Kind == pack_kind::in_patch) {
        if (t.patch.origin >= 0) return visit_shared(t, where, put);
      }
      if constexpr (Kind == pack_kind::whole) {
        store_vector(t.data + static_cast<int>(at));
      } else if (P == 1 || t.along != size) {
        visit_global(t, where, put);
      } else if (where.mask == (1U << P) - 1 && (low_bits(t.data) + at) % bytes == 0) {
        store_vector(t.data + static_cast<int>(at));
      } else {
        STRATA_UNROLL
        for (int j = 0; j < P; ++j) {
          if (where.has(j)) put(j, t.data + static_cast<int>(at) + j * size);
        }
      }
    }
  }

 private:
  STRATA_DEVICE bool is_vector_loaded(const auto& t) const { return lowest_ < t.wide.count; }
  STRATA_DEVICE unsigned shift() const { return lowest_ % bytes; }
  STRATA_DEVICE static bool is_reversed(const auto& t) { return t.along + size == 0; }

  // The next two functions add the stride from one element to the next, because the compiler would
  // keep each `j * stride` in a register of its own.

  /// Calls `visit(j, address)` for each element j that is not masked.
  template <class Visit>
  STRATA_DEVICE static void visit_global(const auto& t, const auto& where, const Visit& visit) {
    unsigned at = where.at[Slot::track];
    STRATA_UNROLL
    for (int j = 0; j < P; ++j, at += t.along) {
      if (P == 1 || where.has(j)) visit(j, t.data + static_cast<int>(at));
    }
  }

  /// Calls `visit(j, address)` for each element in shared memory, which has room for masked ones
  /// too.
  template <class Visit>
  STRATA_DEVICE static void visit_shared(const auto& t, const auto& where, const Visit& visit) {
    int at = where.shared_at[Slot::track];
    if (where.first_skewed == P || t.patch.skew == 0) {
      STRATA_UNROLL
      for (int j = 0; j < P; ++j, at += t.patch.pitch) visit(j, where.shared + at);
    } else {
      STRATA_UNROLL
      for (int j = 0; j < P; ++j, at += t.patch.pitch) {
        if (j == where.first_skewed) at += t.patch.skew;
        visit(j, where.shared + at);
      }
    }
  }

  STRATA_DEVICE void clear() {
    STRATA_UNROLL
    for (int w = 0; w < words; ++w) word_[w] = 0;
  }

  /// Copies element j from the words to its cell.
  STRATA_DEVICE void extract(int j) {
    if constexpr (P == 1) {
      cells_[0].value = single_.value;
    } else if constexpr (size >= 4) {
      memcpy_fixed<size>(&cells_[j].value, &word_[j * size / 4]);
    } else {
      const auto bits = static_cast<unsigned_t<size>>(word_[j * size / 4] >> (j * size % 4 * 8));
      memcpy_fixed<size>(&cells_[j].value, &bits);
    }
  }

  /// Puts element j into an array of words. The first element of a word overwrites the word, and
  /// the others are ORed in.
  STRATA_DEVICE static void insert(unsigned* to, int j, const T& value) {
    if constexpr (size >= 4) {
      memcpy_fixed<size>(to + j * size / 4, &value);
    } else {
      unsigned_t<size> bits;
      memcpy_fixed<size>(&bits, &value);
      const int shift = j * size % 4 * 8;
      to[j * size / 4] = (shift == 0 ? 0 : to[j * size / 4]) | static_cast<unsigned>(bits) << shift;
    }
  }

  /// Loads element j by itself.
  STRATA_DEVICE void load_element(int j, const char* from) {
    if constexpr (P == 1) {
      single_.value = *reinterpret_cast<const T*>(from);
    } else {
      cell<T> loaded;  // loaded whole; a memcpy from `from` would load byte by byte
      loaded.value = *reinterpret_cast<const T*>(from);
      insert(word_, j, loaded.value);
    }
  }

  STRATA_DEVICE void load_vector(const char* from, int first_word) {
    const gpu_vector<bytes> loaded = *reinterpret_cast<const gpu_vector<bytes>*>(from);
    STRATA_UNROLL
    for (int w = 0; w < words; ++w) word_[first_word + w] = loaded.words[w];
  }

  STRATA_DEVICE void store_vector(char* to) {
    if constexpr (P > 1) {
      unsigned results[words];
      STRATA_UNROLL
      for (int j = 0; j < P; ++j) insert(results, j, cells_[j].value);
      gpu_vector<bytes> packed;
      STRATA_UNROLL
      for (int w = 0; w < words; ++w) {
        packed.words[w] = static_cast<unsigned_t<lesser(bytes, 4)>>(results[w]);
      }
      *reinterpret_cast<gpu_vector<bytes>*>(to) = packed;
    }
  }

  /// Moves the two loaded vectors down by `shift()` bytes, so that the pack starts at word 0.
  /// Registers cannot be indexed at run time, so the words move by one bit of the shift at a time.
  STRATA_DEVICE void shift_down() {
    STRATA_UNROLL
    for (int step = words / 2; step > 0; step /= 2) {
      const bool moves = (shift() & (4 * step)) != 0;
      STRATA_UNROLL
      for (int w = 0; w < words + step; ++w) word_[w] = moves ? word_[w + step] : word_[w];
    }
    if constexpr (alignof(T) < 4) {
      STRATA_UNROLL
      for (int w = 0; w < words; ++w) {
        const unsigned long pair =
            static_cast<unsigned long>(word_[w + 1]) << (8 * lesser(bytes, 4)) | word_[w];
        word_[w] = static_cast<unsigned>(pair >> (shift() % 4 * 8));
      }
    }
  }

  /// Reverses the order of the elements, for a track that runs backwards.
  STRATA_DEVICE void reverse() {
    constexpr int element_words = (size + 3) / 4;
    STRATA_UNROLL
    for (int w = 0; w < words / 2; ++w) {
      swap_values(word_[w], word_[(words - 1 - w) ^ (element_words - 1)]);
    }
    STRATA_UNROLL
    for (int w = 0; w < words; ++w) {
      if (size == 2) word_[w] = word_[w] << 16 | word_[w] >> 16;
      if (size == 1) word_[w] = reverse_bytes(word_[w]) >> (bytes == 2 ? 16 : 0);
    }
  }

  unsigned word_[2 * words];  // the loaded bytes, with room for two vectors
  unsigned lowest_;           // offset of the pack's lowest byte in the track's `wide_range`
  cell<T> single_;            // in place of the words, if P is 1
  cell<T> cells_[P];          // what the function is given
};

}  // namespace strata::inline STRATA_ABI::detail

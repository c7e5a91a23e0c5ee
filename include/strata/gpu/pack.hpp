// A pack: the P neighbouring elements that one thread holds of an argument. Needs no standard header.
//
// Threads `fetch` all their packs before they `settle` any, so that all loads are in flight together.
// The compiler drops both for an output that the function always overwrites.
#pragma once

#include "../plan/gpu_launch.hpp"

namespace strata::inline STRATA_ABI::detail {

/// What a kernel may assume.
enum class pack_kind {
  whole,   // every pack is complete and aligned
  masked,  // nothing
  tiled    // nothing, and some tracks are in shared memory
};

/// Where one thread's pack is.
template <int Tracks>
struct place {
  unsigned at[Tracks];  // each track's offset at element 0, which may lie outside the loop
  unsigned mask;        // bit j: element j lies inside

  // Tiles only.
  char* shared[Tracks];  // element 0
  int first_skewed;      // from this element on, shared addresses have one more skew

  STRATA_DEVICE bool has(int j) const { return (mask >> j & 1U) != 0; }
};

/// The mask of a pack of P whose element 0 has index `first` on an axis of `length` elements.
template <int P>
STRATA_DEVICE unsigned mask_of(int first, int length) {
  const int begin = greater(0, lesser(-first, P));
  const int end = greater(0, lesser(length - first, P));
  return ((1U << end) - 1) & ~((1U << begin) - 1);
}

STRATA_DEVICE unsigned low_bits(const char* address) {
  return static_cast<unsigned>(reinterpret_cast<unsigned long>(address));
}

/// What one load or store moves.
template <int Bytes>
struct __attribute__((may_alias, aligned(Bytes))) chunk {
  unsigned_t<lesser(Bytes, 4)> words[(Bytes + 3) / 4];
};

/// A computed argument holds nothing.
template <class Slot, int P, pack_kind Kind>
struct pack {
  template <class Place>
  STRATA_DEVICE void fetch(const gpu_track*, const Place&) {}
  template <class Place>
  STRATA_DEVICE void settle(const gpu_track*, const Place&) {}
  template <class Place>
  STRATA_DEVICE void store(const gpu_track*, const Place&) {}

  template <class Place>
  STRATA_DEVICE auto get(const Slot& slot, const gpu_track* tracks, const Place& where, int j) {
    index_t at[Slot::tracks + 1];
    STRATA_UNROLL
    for (int k = 0; k != Slot::tracks; ++k) {
      const gpu_track& t = tracks[Slot::track + k];
      at[k] = t.start + static_cast<int>(where.at[Slot::track + k] + j * t.along);
    }
    return slot.make(at);
  }
};

template <class Slot, int P, pack_kind Kind>
  requires is_element<Slot>
struct pack<Slot, P, Kind> {
  using T = typename Slot::type;
  static constexpr int size = Slot::size;
  static constexpr int bytes = P * size;
  static constexpr int words = P > 1 ? (bytes + 3) / 4 : 1;

  template <class Place>
  STRATA_DEVICE void fetch(const gpu_track* tracks, const Place& where) {
    if constexpr (P > 1 && Slot::mode != access::discard) {
      const gpu_track& t = tracks[Slot::track];
      const unsigned at = where.at[Slot::track];
      if constexpr (Kind == pack_kind::whole) {
        load_chunk(t.data + at, 0);
      } else {
        // A misaligned pack is cut from the two chunks that cover it, if both may be read.
        const unsigned lowest = is_reversed(t) ? at - (bytes - size) : at;
        shift_ = (low_bits(t.data) + lowest) % bytes;
        const int first = static_cast<int>(lowest - shift_);
        fetched_ = (t.along == size || is_reversed(t)) && first >= t.low &&
                   first <= t.high - (shift_ == 0 ? bytes : 2 * bytes);
        if (fetched_) load_chunk(t.data + first, 0);
        if (fetched_ && shift_ != 0) load_chunk(t.data + first + bytes, words);
      }
    }
  }

  template <class Place>
  STRATA_DEVICE void settle(const gpu_track* tracks, const Place& where) {
    const gpu_track& t = tracks[Slot::track];
    if constexpr (Slot::mode == access::discard) {
      return;
    } else if constexpr (Kind == pack_kind::whole) {
      unpack();
    } else if (Kind == pack_kind::tiled && !is_written<Slot> && t.tile.origin >= 0) {
      STRATA_UNROLL
      for (int j = 0; j < P; ++j) in_[j].value = in_shared(t, where, j);
    } else if (P > 1 && fetched_) {
      if (shift_ != 0) shift_down();
      if (is_reversed(t)) reverse();
      unpack();
    } else if (P > 1 && t.along == 0) {
      const T value = in_global(t, where, 0);
      STRATA_UNROLL
      for (int j = 0; j < P; ++j) in_[j].value = value;
    } else {
      STRATA_UNROLL
      for (int j = 0; j < P; ++j) {
        if (where.has(j)) in_[j].value = in_global(t, where, j);
      }
    }
  }

  // Results go to separate cells, so that masked elements do not keep the load of an output alive.
  template <class Place>
  STRATA_DEVICE decltype(auto) get(const Slot&, const gpu_track*, const Place&, int j) {
    if constexpr (Slot::mode == access::write) out_[j].value = in_[j].value;
    if constexpr (is_written<Slot>) {
      return static_cast<T&>(out_[j].value);
    } else {
      return static_cast<const T&>(in_[j].value);
    }
  }

  template <class Place>
  STRATA_DEVICE void store(const gpu_track* tracks, const Place& where) {
    const gpu_track& t = tracks[Slot::track];
    const unsigned at = where.at[Slot::track];
    if constexpr (!is_written<Slot>) {
      return;
    } else if constexpr (Kind == pack_kind::whole) {
      store_chunk(t.data + at);
    } else if (Kind == pack_kind::tiled && t.tile.origin >= 0) {
      STRATA_UNROLL
      for (int j = 0; j < P; ++j) in_shared(t, where, j) = out_[j].value;
    } else if (P > 1 && where.mask == (1U << P) - 1 && t.along == size &&
               (low_bits(t.data) + at) % bytes == 0) {
      store_chunk(t.data + static_cast<int>(at));
    } else {
      STRATA_UNROLL
      for (int j = 0; j < P; ++j) {
        if (where.has(j)) in_global(t, where, j) = out_[j].value;
      }
    }
  }

 private:
  STRATA_DEVICE static bool is_reversed(const gpu_track& t) { return t.along + size == 0; }

  template <class Place>
  STRATA_DEVICE static T& in_global(const gpu_track& t, const Place& where, int j) {
    return *reinterpret_cast<T*>(t.data + static_cast<int>(where.at[Slot::track] + j * t.along));
  }

  template <class Place>
  STRATA_DEVICE static T& in_shared(const gpu_track& t, const Place& where, int j) {
    const int offset = j * t.tile.pitch + (j >= where.first_skewed ? t.tile.skew : 0);
    return *reinterpret_cast<T*>(where.shared[Slot::track] + offset);
  }

  STRATA_DEVICE void load_chunk(const char* from, int first_word) {
    const chunk<bytes> loaded = *reinterpret_cast<const chunk<bytes>*>(from);
    STRATA_UNROLL
    for (int w = 0; w < words; ++w) word_[first_word + w] = loaded.words[w];
  }

  STRATA_DEVICE void store_chunk(char* to) {
    if constexpr (P > 1) {
      chunk<bytes> packed{};
      STRATA_UNROLL
      for (int j = 0; j < P; ++j) {
        if constexpr (size >= 4) {
          memcpy_fixed<size>(&packed.words[j * size / 4], &out_[j].value);
        } else {
          unsigned_t<size> bits;
          memcpy_fixed<size>(&bits, &out_[j].value);
          packed.words[j * size / 4] |= static_cast<unsigned>(bits) << (j * size % 4 * 8);
        }
      }
      *reinterpret_cast<chunk<bytes>*>(to) = packed;
    }
  }

  STRATA_DEVICE void unpack() {
    if constexpr (P > 1) {
      STRATA_UNROLL
      for (int j = 0; j < P; ++j) {
        if constexpr (size >= 4) {
          memcpy_fixed<size>(&in_[j].value, &word_[j * size / 4]);
        } else {
          const auto bits = static_cast<unsigned_t<size>>(word_[j * size / 4] >> (j * size % 4 * 8));
          memcpy_fixed<size>(&in_[j].value, &bits);
        }
      }
    }
  }

  // Registers cannot be indexed at run time, so words move by one bit of the shift at a time.
  STRATA_DEVICE void shift_down() {
    STRATA_UNROLL
    for (int step = words / 2; step > 0; step /= 2) {
      const bool moves = (shift_ & (4 * step)) != 0;
      STRATA_UNROLL
      for (int w = 0; w < words + step; ++w) word_[w] = moves ? word_[w + step] : word_[w];
    }
    if constexpr (alignof(T) < 4) {
      STRATA_UNROLL
      for (int w = 0; w < words; ++w) {
        const unsigned long pair = static_cast<unsigned long>(word_[w + 1])
                                       << (8 * lesser(bytes, 4)) |
                                   word_[w];
        word_[w] = static_cast<unsigned>(pair >> (shift_ % 4 * 8));
      }
    }
  }

  STRATA_DEVICE void reverse() {
    constexpr int element_words = (size + 3) / 4;
    STRATA_UNROLL
    for (int w = 0; w < words / 2; ++w) {
      exchange(word_[w], word_[(words - 1 - w) ^ (element_words - 1)]);
    }
    STRATA_UNROLL
    for (int w = 0; w < words; ++w) {
      if (size <= 2 && bytes >= 4) word_[w] = word_[w] << 16 | word_[w] >> 16;
      if (size == 1) word_[w] = (word_[w] & 0x00ff00ffU) << 8 | (word_[w] >> 8 & 0x00ff00ffU);
    }
  }

  unsigned word_[2 * words];
  unsigned shift_;
  bool fetched_;
  cell<T> in_[P];
  cell<T> out_[P];
};

/// One pack of every argument of a body.
template <class Body, int P, pack_kind Kind>
struct packs;

template <class Function, class... Slots, int P, pack_kind Kind>
struct packs<body<Function, Slots...>, P, Kind> : pack<Slots, P, Kind>... {
  using body_type = body<Function, Slots...>;

  STRATA_DEVICE void fetch(const gpu_track* tracks) {
    (pack<Slots, P, Kind>::fetch(tracks, where), ...);
  }
  STRATA_DEVICE void settle(const gpu_track* tracks) {
    (pack<Slots, P, Kind>::settle(tracks, where), ...);
  }
  STRATA_DEVICE void apply(const body_type& b, const gpu_track* tracks) {
    STRATA_UNROLL
    for (int j = 0; j < P; ++j) {
      if (Kind != pack_kind::whole && !where.has(j)) continue;
      b.function(as_lvalue(pack<Slots, P, Kind>::get(argument_of<Slots>(b), tracks, where, j))...);
    }
    (pack<Slots, P, Kind>::store(tracks, where), ...);
  }

  place<body_type::track_capacity> where;
};

/// The track that packs are aligned on, which is `lead_of` the loop, and its element size.
struct lead_slot {
  int track = 0, size = 0;
};

template <class Function, class... Slots>
STRATA_HD constexpr lead_slot lead_of(const body<Function, Slots...>*) {
  lead_slot lead;
  ((lead = lead.size == 0 && is_written<Slots> ? lead_slot{Slots::track, Slots::size} : lead), ...);
  ((lead = lead.size == 0 && is_element<Slots> ? lead_slot{Slots::track, Slots::size} : lead), ...);
  return lead;
}

/// The elements by which the lead's position `at` follows an aligned address.
template <class Body, int Tracks>
STRATA_DEVICE int phase_at(const gpu_launch<Tracks>& launch, const unsigned* at) {
  constexpr lead_slot lead = lead_of(static_cast<const Body*>(nullptr));
  const unsigned address = low_bits(launch.tracks[lead.track].data) + at[lead.track];
  return static_cast<int>((address & launch.grid.align_mask) / lead.size);
}

}  // namespace strata::inline STRATA_ABI::detail

// A pack: the P neighbouring elements that one thread holds of an argument. Needs no standard
// header.
//
// Threads `fetch` all their packs before they `settle` any, so that all loads are in flight
// together. The compiler drops both for an output that the function always overwrites.
#pragma once

#include "../plan/gpu/kernel_params.hpp"
#include "intrinsics.hpp"

namespace strata::inline STRATA_ABI::detail {

/// What a kernel may assume about its packs.
enum class pack_kind {
  whole,    // every pack is complete and aligned
  masked,   // a pack may be misaligned, strided, or partly outside the loop
  in_patch  // like `masked`, and some tracks are in shared memory
};

/// Where one thread's packs are, in each track.
template <int Tracks>
struct pack_position {
  unsigned at[Tracks];  // each track's offset at element 0, which may lie outside the loop
  unsigned mask;        // bit j is set if element j lies within the loop

  // Only for pack_kind::in_patch.
  char* shared;
  int shared_at[Tracks];  // each track's offset in `shared` at element 0
  int first_skewed;       // from this element on, add one more `shared_layout::skew`

  STRATA_DEVICE bool has(int j) const { return (mask >> j & 1U) != 0; }
  /// The value of count track k at element j.
  STRATA_DEVICE index_t count_at(const auto* tracks, int k, int j) const {
    return tracks[k].start + static_cast<int>(at[k] + j * tracks[k].along);
  }
};

/// The mask of a pack of P whose element 0 has index `first` on an axis of `length` elements.
template <int P>
STRATA_DEVICE unsigned mask_of(int first, int length) {
  const int begin = greater(0, lesser(-first, P));
  const int end = greater(0, lesser(length - first, P));
  return ((1U << end) - 1) & ~((1U << begin) - 1);
}

/// The low 32 bits of an address, which are enough to tell its alignment.
STRATA_DEVICE unsigned low_bits(const char* address) {
  return static_cast<unsigned>(reinterpret_cast<unsigned long>(address));
}

/// Aligned bytes that one instruction loads or stores.
template <int Bytes>
struct __attribute__((may_alias, aligned(Bytes))) gpu_vector {
  unsigned_t<lesser(Bytes, 4)> words[(Bytes + 3) / 4];
};

/// Makes a computed argument for element j of a pack. `more` goes to the slot's `make`.
template <class Slot>
STRATA_DEVICE auto make_at(const Slot& slot, const auto* tracks, const auto& where, int j,
                           bool inside, auto... more) {
  index_t at[Slot::tracks + 1];
  STRATA_UNROLL
  for (int k = 0; k != Slot::tracks; ++k) at[k] = where.count_at(tracks, Slot::track + k, j);
  char* data = nullptr;
  if constexpr (Slot::kind != role::plain) {
    data = tracks[Slot::track].data;
    at[0] = static_cast<int>(where.at[Slot::track] + j * tracks[Slot::track].along);
  }
  return slot.make(data, at, inside, more...);
}

/// What one thread holds of one argument for P calls. `get` returns the argument for call j. This
/// general form is for computed arguments, which need no loads or stores.
template <class Slot, int P, pack_kind Kind>
struct pack {
  STRATA_DEVICE void start_loads(const auto*, const auto&) {}
  STRATA_DEVICE void finish_loads(const auto*, const auto&) {}
  STRATA_DEVICE void store(const auto*, const auto&) {}

  STRATA_DEVICE auto get(const Slot& slot, const auto* tracks, const auto& where, int j,
                         bool inside) {
    return make_at(slot, tracks, where, j, inside);
  }
};

/// A window's pack records the offsets that the function used. They are checked after the stores,
/// since a branch between a thread's calls would keep their loads from being in flight together.
template <class Slot, int P, pack_kind Kind>
  requires is_window<Slot>
struct pack<Slot, P, Kind> {
  STRATA_DEVICE void start_loads(const auto*, const auto&) {}
  STRATA_DEVICE void finish_loads(const auto*, const auto&) {}
  STRATA_DEVICE void store(const auto*, const auto&) {}
  STRATA_DEVICE void check() const {
    if (slot_ != nullptr) slot_->check_in_kernel(used_);
  }

  STRATA_DEVICE auto get(const Slot& slot, const auto* tracks, const auto& where, int j,
                         bool inside) {
    slot_ = &slot;
    return make_at(slot, tracks, where, j, inside, &used_);
  }

 private:
  const Slot* slot_ = nullptr;
  typename Slot::offsets_used used_{};
};

template <class Slot, int P, pack_kind Kind>
  requires is_element<Slot>
struct pack<Slot, P, Kind> {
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

/// One pack of every argument of a body, and their position. A reduction has one more track than
/// its body, and says so with Tracks.
template <class Body, int P, pack_kind Kind, int Tracks = Body::track_capacity>
struct pack_set;

template <class Function, class... Slots, int P, pack_kind Kind, int Tracks>
struct pack_set<body<Function, Slots...>, P, Kind, Tracks> : pack<Slots, P, Kind>... {
  using body_type = body<Function, Slots...>;

  STRATA_DEVICE void start_loads(const auto* tracks) {
    (pack<Slots, P, Kind>::start_loads(tracks, where), ...);
  }
  STRATA_DEVICE void finish_loads(const auto* tracks) {
    (pack<Slots, P, Kind>::finish_loads(tracks, where), ...);
  }
  /// Calls the function on element j; `inside` promises that no window meets an edge there.
  STRATA_DEVICE auto call(const body_type& b, const auto* tracks, int j, bool inside = false) {
    return b.function(
        as_lvalue(pack<Slots, P, Kind>::get(argument_of<Slots>(b), tracks, where, j, inside))...);
  }
  STRATA_DEVICE void store(const auto* tracks) {
    store_unchecked(tracks);
    check_offsets();
  }
  // The two halves of `store`, for a thread that stores several packs in a row.
  STRATA_DEVICE void store_unchecked(const auto* tracks) {
    (pack<Slots, P, Kind>::store(tracks, where), ...);
  }
  STRATA_DEVICE void check_offsets() const { (check_offsets_of<Slots>(), ...); }
  /// Calls the function on each element that is not masked, and stores the results.
  STRATA_DEVICE void call_and_store(const body_type& b, const auto* tracks) {
    STRATA_UNROLL
    for (int j = 0; j < P; ++j) {
      if (Kind == pack_kind::whole || where.has(j)) call(b, tracks, j);
    }
    store(tracks);
  }

  /// Whether no window meets an edge at element 0.
  STRATA_DEVICE bool is_inside(const body_type& b, const auto* tracks) const {
    return (is_inside(argument_of<Slots>(b), tracks, 0) && ...);
  }

  pack_position<Tracks> where;

 private:
  template <class Slot>
  STRATA_DEVICE void check_offsets_of() const {
    if constexpr (is_window<Slot>) pack<Slot, P, Kind>::check();
  }

  template <class Slot>
  STRATA_DEVICE bool is_inside(const Slot& slot, const auto* tracks, int j) const {
    bool inside = true;
    if constexpr (Slot::kind == role::edged_window) {
      STRATA_UNROLL
      for (int k = 1; k != Slot::tracks; ++k) {
        const index_t at = where.count_at(tracks, Slot::track + k, j);
        inside = inside && at >= slot.first_inside(k) && at <= slot.last_inside(k);
      }
    }
    return inside;
  }
};

/// The number and element size of the lead track, on which packs are aligned. `lead_slot_of` finds
/// at compile time the same track that `lead_track` finds for the planner.
struct lead_slot {
  int track = 0, size = 0;
};

template <class Function, class... Slots>
STRATA_HD constexpr lead_slot lead_slot_of(const body<Function, Slots...>*) {
  lead_slot lead;
  ((lead = lead.size == 0 && is_written<Slots> ? lead_slot{Slots::track, Slots::size} : lead), ...);
  ((lead = lead.size == 0 && is_element<Slots> ? lead_slot{Slots::track, Slots::size} : lead), ...);
  return lead;
}

/// The phase of a row whose tracks start at the offsets `at`: the number of elements by which the
/// lead track is past an aligned address.
template <class Body>
STRATA_DEVICE int phase_at(const auto& launch, const unsigned* at) {
  constexpr lead_slot lead = lead_slot_of(static_cast<const Body*>(nullptr));
  const unsigned address = low_bits(launch.tracks[lead.track].data) + at[lead.track];
  return static_cast<int>((address & launch.grid.align_mask) / lead.size);
}

}  // namespace strata::inline STRATA_ABI::detail

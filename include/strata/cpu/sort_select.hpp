// Sorts dense rows, and selects elements by a mask, on the CPU. Where `threads` is 0, the size of
// the work decides their number.
#pragma once

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "../runtime/memory/temp_buffer.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Calls `work(k, begin, end)` for each of `count` even pieces of `size` items, a thread for each.
template <class Work>
void for_even_pieces(index_t size, int count, const Work& work) {
  const auto bound = [&](index_t k) { return size / count * k + lesser(k, size % count); };
  parallel_for(count, count, [&](index_t first, index_t last) {
    for (index_t k = first; k < last; ++k) work(k, bound(k), bound(k + 1));
  });
}

/// Sorts rows of one length stably by their unsigned keys, with a radix sort that takes one byte at
/// a time from the lowest. Short rows go to std::sort. With Indexed it is an argsort.
template <class Key, bool Indexed>
class row_sorter {
 public:
  row_sorter(const char* call, index_t length, int threads) : length_(length), threads_(threads) {
    if (is_short()) return;
    keys_ = temp_buffer(call, memory_kind::host, length * index_t{sizeof(Key)});
    indices_ =
        temp_buffer(call, memory_kind::host, Indexed ? length * index_t{sizeof(index_t)} : 0);
    places_.resize(threads);
  }

  /// Sorts one row. With Indexed, `indices` must hold 0, 1, 2 and so on. They end up in the order
  /// of their keys, and the keys in no particular order.
  void sort(Key* keys, index_t* indices) {
    if (!is_short()) return sort_by_bytes({keys, indices});
    if constexpr (Indexed) {
      std::sort(indices, indices + length_, [keys](index_t a, index_t b) {
        return keys[a] != keys[b] ? keys[a] < keys[b] : a < b;
      });
    } else {
      std::sort(keys, keys + length_);
    }
  }

 private:
  struct row {
    Key* keys;
    index_t* indices;
  };

  bool is_short() const { return length_ < 16 * index_t{sizeof(Key)}; }

  void sort_by_bytes(row given) {
    row from = given;
    row to{reinterpret_cast<Key*>(keys_.data()), reinterpret_cast<index_t*>(indices_.data())};
    for (int shift = 0; shift < 8 * int{sizeof(Key)}; shift += 8) {
      if (!find_places(from.keys, shift)) continue;
      for_even_pieces(length_, threads_, [&](index_t k, index_t begin, index_t end) {
        auto next = places_[k];
        for (index_t i = begin; i < end; ++i) {
          const index_t place = next[from.keys[i] >> shift & 255U]++;
          to.keys[place] = from.keys[i];
          if constexpr (Indexed) to.indices[place] = from.indices[i];
        }
      });
      swap_values(from, to);
    }
    if (from.keys == given.keys) return;
    for_even_pieces(length_, threads_, [&](index_t, index_t begin, index_t end) {
      if constexpr (Indexed) {
        std::copy(from.indices + begin, from.indices + end, given.indices + begin);
      } else {
        std::copy(from.keys + begin, from.keys + end, given.keys + begin);
      }
    });
  }

  /// For each thread and each value of the byte at `shift`, finds where the thread's first key with
  /// that byte goes. Returns false if all keys have the same byte, so that the pass can be skipped.
  bool find_places(const Key* keys, int shift) {
    for_even_pieces(length_, threads_, [&](index_t k, index_t begin, index_t end) {
      std::array<index_t, 256> counts{};
      for (index_t i = begin; i < end; ++i) ++counts[keys[i] >> shift & 255U];
      places_[k] = counts;
    });
    index_t total = 0;
    for (int byte = 0; byte < 256; ++byte) {
      const index_t before = total;
      for (auto& own : places_) total += std::exchange(own[byte], total);
      if (total - before == length_) return false;
    }
    return true;
  }

  index_t length_;
  int threads_;
  temp_buffer keys_, indices_;
  std::vector<std::array<index_t, 256>> places_;
};

/// Sorts each of `rows` rows. Each thread takes whole rows if there are enough. Otherwise all
/// threads work on one row at a time.
template <bool Indexed, class Key>
void sort_rows_on_cpu(const char* call, Key* keys, index_t* indices, index_t rows, index_t length,
                      int threads) {
  const index_t cost = 8 * sizeof(Key);  // of a key, in bytes moved
  const int team = team_size(rows * length * cost, threads);
  const bool shares_rows = rows < team && length * cost >= bytes_worth_a_team;
  parallel_for(rows, shares_rows ? 1 : team, [&](index_t begin, index_t end) {
    row_sorter<Key, Indexed> sorter(call, length, shares_rows ? team : 1);
    for (index_t row = begin; row < end; ++row) {
      sorter.sort(keys + row * length, Indexed ? indices + row * length : nullptr);
    }
  });
}

/// Copies the flagged elements in order. Each thread first counts the flags of its piece, which
/// tells the later threads where to write.
template <class T>
void select_on_cpu(T* to, const T* from, const bool* flags, index_t size, int threads) {
  const int team = team_size(size * index_t{sizeof(T)}, threads);
  std::vector<index_t> places(team + 1);
  for_even_pieces(size, team, [&](index_t k, index_t begin, index_t end) {
    places[k + 1] = std::count(flags + begin, flags + end, true);
  });
  for (int k = 0; k < team; ++k) places[k + 1] += places[k];
  for_even_pieces(size, team, [&](index_t k, index_t i, index_t) {
    // With no branch on the flag: an element that is not wanted is overwritten by the next.
    for (index_t place = places[k], end = places[k + 1]; place < end; place += flags[i++]) {
      to[place] = from[i];
    }
  });
}

}  // namespace strata::inline STRATA_ABI::detail

// A set of chunk numbers, kept as pages of bits so that it stays small for arrays of many chunks.
#pragma once

#include <bitset>
#include <map>
#include <strata/core/config.hpp>

namespace strata::inline STRATA_ABI::detail {

class chunk_set {
 public:
  bool contains(index_t number) const {
    const auto found = pages_.find(number / page_size);
    return found != pages_.end() && found->second[number % page_size];
  }

  void insert(index_t number) { set(number, true); }
  void erase(index_t number) { set(number, false); }
  index_t size() const { return size_; }

  /// Calls `visit` with each number, in ascending order.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const auto& [page, bits] : pages_) {
      for (index_t k = 0; k != page_size; ++k) {
        if (bits[k]) visit(page * page_size + k);
      }
    }
  }

 private:
  static constexpr index_t page_size = 256;

  void set(index_t number, bool present) {
    if (contains(number) == present) return;
    pages_[number / page_size][number % page_size] = present;
    size_ += present ? 1 : -1;
  }

  std::map<index_t, std::bitset<page_size>> pages_;
  index_t size_ = 0;
};

}  // namespace strata::inline STRATA_ABI::detail

// Finds out whether the operands of a loop share memory, to refuse overlapping outputs and to mark
// the inputs that must be copied first.
//
// Two strided views share a byte if some choice of their indices gives the same address. That is a
// linear equation in bounded integers, which a search solves exactly unless it takes too long.
#pragma once

#include "loop.hpp"

namespace strata::inline STRATA_ABI::detail {

enum class overlap { no, yes, unknown };  // unknown: the search gave up

/// Decides whether a sum of terms `step * x`, each x a bounded integer, can be from `low` to
/// `high`.
class sum_search {
 public:
  sum_search(index_t low, index_t high) : low_(low), high_(high) {}

  /// Adds a term with `first <= x <= last`. Terms are kept with positive steps and x from 0, sorted
  /// by step, and those with equal steps are merged.
  STRATA_RARE void add(index_t step, index_t first, index_t last) {
    const index_t least = step * (step < 0 ? last : first);
    low_ -= least;
    high_ -= least;
    if (step == 0 || first == last) return;
    term added{magnitude(step), last - first, 0, 0};
    int k = 0;
    for (; k < count_ && terms_[k].step != added.step; ++k) {
      if (terms_[k].step > added.step) swap_values(terms_[k], added);
    }
    if (k == count_) {
      terms_[count_++] = added;
    } else {
      terms_[k].bound += added.bound;
    }
  }

  STRATA_RARE overlap run() {
    index_t reach = 0;
    index_t divisor = 0;
    for (int k = 0; k < count_; ++k) {
      terms_[k].reach_below = reach;
      reach += terms_[k].step * terms_[k].bound;
      for (index_t other = terms_[k].step; other != 0; swap_values(divisor, other))
        divisor %= other;
      terms_[k].divisor = divisor;
    }
    return search(count_ - 1, low_, high_);
  }

 private:
  struct term {
    index_t step, bound;  // x is from 0 to `bound`
    index_t reach_below;  // the greatest sum of the smaller terms
    index_t divisor;      // the greatest common divisor of this step and the smaller ones
  };

  // Tries each possible x for term k, and recurses on the smaller terms. The largest step goes
  // first, since in a view sliced from an array it leaves only one or two candidates.
  STRATA_RARE overlap search(int k, index_t low, index_t high) {
    if (high < 0) return overlap::no;
    if (low <= 0) return overlap::yes;
    if (k < 0) return overlap::no;
    const term& t = terms_[k];
    if (high / t.divisor * t.divisor < low) return overlap::no;
    const index_t first = divide_up(greater<index_t>(0, low - t.reach_below), t.step);
    const index_t last = lesser(t.bound, high / t.step);
    for (index_t x = first; x <= last; ++x) {
      if (--budget_ < 0) return overlap::unknown;
      const overlap found = search(k - 1, low - x * t.step, high - x * t.step);
      if (found != overlap::no) return found;
    }
    return overlap::no;
  }

  index_t low_, high_;
  term terms_[2 * max_rank];
  int count_ = 0;
  int budget_ = 100'000;  // candidates; about a millisecond
};

/// A quick first test: whether the address ranges of two regions intersect.
inline bool spans_meet(const region& a, const region& b) {
  const index_t distance = b.address - a.address;
  const span of_a = span_of(a);
  const span of_b = span_of(b);
  return distance + of_b.low < of_a.high && distance + of_b.high > of_a.low;
}

/// Whether two regions have a byte in common.
STRATA_RARE overlap overlap_between(const region& a, const region& b) {
  const index_t distance = b.address - a.address;
  sum_search search(distance - a.size + 1, distance + b.size - 1);
  for (int d = 0; d < a.rank; ++d) search.add(a.stride[d], 0, a.extent[d] - 1);
  for (int d = 0; d < b.rank; ++d) search.add(-b.stride[d], 0, b.extent[d] - 1);
  return search.run();
}

/// Whether each axis steps over all that the axes with smaller strides cover, as in any slice of an
/// array. Such a region cannot overlap itself.
inline bool has_nested_axes(const region& r) {
  for (int d = 0; d < r.rank; ++d) {
    index_t covered = r.size;
    for (int e = 0; e < r.rank; ++e) {
      if (e != d && magnitude(r.stride[e]) <= magnitude(r.stride[d])) {
        covered += magnitude(r.stride[e]) * (r.extent[e] - 1);
      }
    }
    if (r.extent[d] > 1 && magnitude(r.stride[d]) < covered) return false;
  }
  return true;
}

/// Whether two different indices of a region lead to the same element.
STRATA_RARE overlap overlap_within(const region& r) {
  // Two different indices first differ on some axis d.
  for (int d = 0; d < r.rank; ++d) {
    if (r.extent[d] == 1) continue;
    sum_search search(0, 0);
    search.add(r.stride[d], 1, r.extent[d] - 1);
    for (int e = d + 1; e < r.rank; ++e) search.add(r.stride[e], 1 - r.extent[e], r.extent[e] - 1);
    if (const overlap found = search.run(); found != overlap::no) return found;
  }
  return overlap::no;
}

/// Whether two tracks are at the same element in every call, which makes their overlap harmless.
STRATA_RARE bool same_elements(const loop& l, const track& a, const track& b) {
  bool same =
      a.whole == nullptr && b.whole == nullptr && a.address() == b.address() && a.size == b.size;
  for (int d = 0; d < l.rank; ++d) same = same && (l.extent[d] == 1 || a.stride[d] == b.stride[d]);
  return same;
}

/// Throws overlap_error unless every written element is written once. Sets `aliased` on the
/// read-only tracks that must be copied first, and returns whether there are any. The loop must not
/// be empty.
STRATA_PLAIN bool check_overlap(const char* call, const loop& l) {
  bool any_aliased = false;
  for (const track& written : l) {
    if (!written.is_written()) continue;
    const region own = memory_of(l, written);
    if (const overlap found = has_nested_axes(own) ? overlap::no : overlap_within(own);
        found != overlap::no) {
      fail<overlap_error>(call, ": operand ", written.operand, " is written, but its strides ",
                          found == overlap::yes ? "reach" : "are too tangled to rule out reaching",
                          " one element from several indices");
    }
    for (track& other : l) {
      if (!other.is_memory() || &other == &written) continue;
      const region theirs = memory_of(l, other);
      if (!spans_meet(own, theirs)) continue;
      if (other.mode == access::read) {
        if (same_elements(l, written, other)) continue;
        if (overlap_between(own, theirs) != overlap::no) any_aliased = other.aliased = true;
      } else if (&other > &written) {
        if (const overlap found = overlap_between(own, theirs); found != overlap::no) {
          fail<overlap_error>(call, ": operands ", lesser(written.operand, other.operand), " and ",
                              greater(written.operand, other.operand), " are both written, and ",
                              found == overlap::yes ? "overlap" : "could not be proved disjoint");
        }
      }
    }
  }
  return any_aliased;
}

}  // namespace strata::inline STRATA_ABI::detail

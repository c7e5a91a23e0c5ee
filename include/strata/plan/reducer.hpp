// The types that turn a loop into a reduction, for both back ends. Needs no standard header.
//
// A reduction is a loop with one more track, its last, which counts results. The axes that this
// track does not move on are the *reduced* ones, and the others are *kept*. Each call of the
// function gives one *term*. A planner may cut the reduced axes into *splits* that run in parallel.
// Each split then leaves its own accumulators, and a further pass reduces those.
#pragma once

#include "body.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Accumulator, class Result, class Op, class Finish>
struct reducer {
  using accumulator = Accumulator;
  using result = Result;

  Accumulator identity;
  Op op;          // combines two accumulators
  Finish finish;  // turns an accumulator into a result
};

/// Combines a term, or another accumulator, into an accumulator.
template <class Op, class Accumulator>
STRATA_DEVICE void accumulate_into(const Op& op, Accumulator& so_far, const Accumulator& term) {
  so_far = static_cast<Accumulator>(op(static_cast<const Accumulator&>(so_far), term));
}

/// Where one pass of a reduction stores its output.
struct reduce_target {
  char* data;
  bool finishes;       // whether it stores results, or accumulators for a further pass
  index_t split_step;  // accumulators from one split of the reduced axes to the next
};

/// Stores an accumulator for result number `at`: as that result, or as it is for a further pass.
template <class Reducer>
STRATA_DEVICE void store_reduced(const Reducer& r, const reduce_target& target, index_t at,
                                 unsigned split, const typename Reducer::accumulator& value) {
  using R = typename Reducer::result;
  if (target.finishes) {
    reinterpret_cast<R*>(target.data)[at] = static_cast<R>(r.finish(value));
  } else {
    reinterpret_cast<typename Reducer::accumulator*>(target.data)[at + split * target.split_step] =
        value;
  }
}

struct identity_function {
  template <class T>
  STRATA_HD T operator()(const T& value) const {
    return value;
  }
};

/// The function of a further pass, which reads the partial results of the pass before. Such a pass
/// reads little, so its own type tells the back ends to compile only their plainest kernel for it.
struct pass_partial : identity_function {};

template <class Accumulator>
using partial_body = body<pass_partial, slot<0, 0, element<Accumulator, access::read>>>;

/// Whether a body is that of a further pass.
template <class Body>
inline constexpr bool is_partial = false;
template <class... Slots>
inline constexpr bool is_partial<body<pass_partial, Slots...>> = true;

}  // namespace strata::inline STRATA_ABI::detail

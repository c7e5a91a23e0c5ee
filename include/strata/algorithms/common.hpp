// What the algorithms share: the types of their results and temporaries, contiguous copies of their
// inputs, and the test for an input that may not fit in memory.
#pragma once

#include "../reduce/named.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Where an algorithm keeps its temporaries: on the device for the GPU, and else on the host.
template <class Executor>
using working_space = result_space<Executor, void>;
template <class Executor, class T, int N>
using working_array = array<T, N, working_space<Executor>>;
/// The result of an algorithm whose input is X.
template <class Executor, class X, class T, int N>
using result_array = array<T, N, result_space<Executor, space_of<X>>>;

/// A tiered array or an expression with one, which may not fit in memory. For these, each algorithm
/// calls its `_tiered` version in tiered/algorithms/.
template <class X>
concept out_of_core = array_like<X> && (rank_of<X> > 0) &&
                      (tiered_leaf_count<decltype(operand_for(std::declval<X&>()))> > 0);

/// The CPU threads that an executor asks for; 0 lets the size decide.
inline int threads_of(gpu_executor) { return 0; }
inline int threads_of(cpu_executor on) { return on.thread_count; }
inline int threads_of(serial_executor) { return 1; }

/// A contiguous array or view, seen with rank 1.
template <class A>
auto flat(A& dense) {
  return view_of(dense).reshaped(shape{dense.size()});
}

inline namespace STRATA_BUILD {

/// The elements of an array, a view or an expression, contiguous and in C order. They are copied
/// only if the input does not already store them that way.
template <class Executor, class X>
class dense_input {
 public:
  dense_input(const char* call, const Executor& on, X& x) {
    check_spaces<Executor, space_of<X>>();
    if constexpr (viewable<X>) {
      elements = view_of(x);
      if (elements.is_contiguous()) return;
    }
    memory_ = decltype(memory_)({x.size()}, uninitialized);
    const auto copy = memory_.reshaped(x.shape());
    if constexpr (viewable<X>) {
      copy_views(call, on, copy, view_of(x));
    } else {
      loop_as(call, on, cast_and_assign{}, discard(copy), x);
    }
    elements = copy;
  }

  view<const value_t<X>, rank_of<X>, result_space<Executor, space_of<X>>> elements;

 private:
  result_array<Executor, X, value_t<X>, 1> memory_;
};

/// Ends an algorithm that called CUB. As foreach does, it waits for the GPU if the host could read
/// results in these spaces.
template <class... Spaces>
void wait_if_visible(const char* call) {
  call_scope(call, current_executor()).finish(host_could_see<Spaces...>(), checks_enabled);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail

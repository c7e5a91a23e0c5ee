// Tells Thrust to run its algorithms on the GPU for iterators of device and managed memory. This
// file declares the two names of Thrust's that it needs, since including Thrust's headers would add
// seconds to the compilation of every file.
#pragma once

#include "../core/iterator.hpp"

#if defined(__CUDACC__) && __has_include(<thrust/detail/config/namespace.h>)
#include <thrust/detail/config/namespace.h>

THRUST_NAMESPACE_BEGIN

template <typename>
struct iterator_system;

namespace cuda_cub {
struct tag;
}

template <class T, int N, class Space>
  requires strata::detail::is_one_of<Space, strata::device, strata::managed>
struct iterator_system<strata::detail::iterator<T, N, Space>> {
  using type = cuda_cub::tag;
};

THRUST_NAMESPACE_END
#endif

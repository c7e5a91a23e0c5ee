// nvector::foreach_aligned_gpu, which runs bare __device__ lambdas on Strata's kernels.
//
// Host code cannot see which parameters such a lambda writes, but device code can. So the kernels
// are compiled with that knowledge. The planner, which runs on the host, gets it from a small
// kernel that runs once for each lambda.
#pragma once

#include "../../runtime/memory/pointer_space.hpp"
#include "tuple_loops.hpp"

namespace strata::inline STRATA_ABI::detail::compat {

#if defined(USE_CUDA) && defined(__CUDACC__)

template <class Function, class Indices, class... T>
struct device_signature;

template <class Function, int... I, class... T>
struct device_signature<Function, std::integer_sequence<int, I...>, T...> {
  template <int K>
  static constexpr bool refuses_rvalue =
      !callable_with<const Function, std::size_t, std::conditional_t<I == K, T&&, T&>...>;

  /// A bit for each view that the function writes. The value differs between nvcc's host and device
  /// passes, so it must not appear in a kernel's name or change its parameters.
#ifdef __CUDA_ARCH__
  static constexpr unsigned long written = (0UL | ... | (refuses_rvalue<I> ? 1UL << I : 0));
#else
  static constexpr unsigned long written = ~0UL;
#endif

  STRATA_HD void operator()(unsigned long& answer) const { answer = written; }
};

template <class T, class Signature, int K>
struct device_element
    : element<T, (Signature::written >> K & 1) != 0 ? access::write : access::read> {};

template <class Function>
struct with_flat_index {
  template <class... Elements>
  STRATA_DEVICE void operator()(index_t i, Elements&... elements) const {
    constexpr bool fits = callable_with<const Function, std::size_t, Elements&...>;
    static_assert(fits, "The function must take an index, and then an element of each view.");
    if constexpr (fits) function(static_cast<std::size_t>(i), elements...);
  }
  Function function;
};

struct never_on_host {
  template <class... Args>
  void operator()(const Args&...) const {}
};

template <class Signature>
unsigned long written_views_on_gpu() {
  array<unsigned long, 0, device> answer;
  strata::foreach(answer, Signature());
  return answer.at(coords<0>());
}

/// A view for Strata's loop. An nvector::View may point to any memory, so it is treated as pinned
/// memory, which makes the loop wait for the GPU.
template <class V>
auto view_for_gpu(const char* call, int number, const V& v) {
  using space = std::conditional_t<std::is_void_v<space_of<const V>>, pinned, space_of<const V>>;
  static_assert(!std::is_same_v<space, host>,
                "foreach_aligned_gpu cannot use host memory: store it in a cudatools::vector.");
  const auto elements = v.as_view().template view<space>();
  // Even a Vector may be in host memory, if a file without USE_CUDA made it.
  if (location_of(call, elements.data()).kind == memory_kind::host)
    fail<device_error>(call, ": view ", number, " points to host memory, which the GPU cannot use");
  return elements;
}

/// Copies has a bit for each view that is a copy of a Vector.
template <unsigned long Copies, class Function, int... I, class... T, int N, class... Spaces>
void run_device_lambda(const char* call, const Function& function,
                       std::integer_sequence<int, I...> all, const shape<N>& extents,
                       const view<T, N, Spaces>&... views) {
  static_assert(sizeof...(I) <= 64, "foreach_aligned_gpu takes up to 64 views.");
  using signature = device_signature<Function, decltype(all), T...>;
#ifdef __CUDA_ARCH__
  refuse_writing_copies<(signature::written & Copies) != 0>();
#endif
  static const unsigned long written = written_views_on_gpu<signature>();
  loop_as(
      call, gpu, make_twin(never_on_host(), with_flat_index<Function>{function}),
      offsets_operand<N>{{}, c_order(call, extents)},
      runtime_access_operand<T, N, Spaces, device_element<std::remove_const_t<T>, signature, I>>{
          {{}, views}, (written >> I & 1) != 0 ? access::write : access::read}...);
}

template <class Function, int... I, class... Views>
void loop_on_gpu(const Function& function, std::integer_sequence<int, I...> all,
                 const std::tuple<Views...>& views) {
  const char* const call = "foreach_aligned_gpu";
  const auto extents = compat::common_shape(call, std::get<I>(views)...);
  if (checked_count(call, extents) == 0) return;
  if (!gpu_in_use())
    fail<device_error>(call, ": a __device__ lambda needs a GPU; build without USE_CUDA for none");
  constexpr unsigned long copies = (0UL | ... | (copied_vector<Views> ? 1UL << I : 0));
  compat::run_device_lambda<copies>(call, function, all, extents,
                                    compat::view_for_gpu(call, I + 1, std::get<I>(views))...);
  // The function may have written managed memory through a pointer that it captured.
  if (sizeof(Function) >= sizeof(void*) && array_storage::any_pinned_or_managed())
    wait_for_gpu(call);
}

#endif

}  // namespace strata::inline STRATA_ABI::detail::compat

namespace nvector {
inline namespace STRATA_COMPAT_ABI {

/// foreach_aligned_parallel on the GPU, or without USE_CUDA on all cores. It waits if the host
/// could see what it writes.
template <class... Views, class Function>
void foreach_aligned_gpu([[maybe_unused]] const std::tuple<Views...>& views,
                         [[maybe_unused]] Function&& f) {
#if defined(USE_CUDA) && defined(__CUDACC__)
  constexpr bool is_plain = strata::detail::is_plain_lambda<std::remove_cvref_t<Function>>();
  static_assert(!is_plain, "A plain lambda cannot run on the GPU: mark it with CUDA_DEVICE.");
  if constexpr (!is_plain)
    strata::detail::compat::loop_on_gpu(f, strata::detail::indices_for<Views...>(), views);
#elif defined(USE_CUDA) && defined(STRATA_CUDA)
  static_assert(strata::detail::never<Function>,
                "This call needs a GPU kernel, so compile this file with nvcc.");
#else
  nvector::foreach_aligned_parallel(views, f);
#endif
}

}  // namespace STRATA_COMPAT_ABI
}  // namespace nvector

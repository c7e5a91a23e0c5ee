// The cudatools interface, for programs written against that library: a vector in managed or device
// memory. The vector uses CUDA's memory if USE_CUDA is defined in a CUDA build, and ordinary memory
// otherwise.
#pragma once

#include <cstddef>
#include <fstream>

#include "../strata.hpp"

#if defined(USE_CUDA) && defined(__CUDACC__)
#define CUDA_DEVICE __device__
#define CUDA_GLOBAL __global__
#else
#define CUDA_DEVICE
#define CUDA_GLOBAL
#endif

// Files that disagree on where a vector's elements are cannot exchange one.
#if defined(USE_CUDA) && defined(STRATA_CUDA)
#define STRATA_COMPAT_ABI using_cuda
#else
#define STRATA_COMPAT_ABI STRATA_ABI
#endif

namespace strata::inline STRATA_ABI::detail::compat {
inline namespace STRATA_COMPAT_ABI {

#if defined(USE_CUDA) && defined(STRATA_CUDA)
inline constexpr bool uses_cuda = true;
#else
inline constexpr bool uses_cuda = false;
#endif

/// The space of Strata's views of a vector that asked for Space. If Strata is built with CUDA but
/// USE_CUDA is not defined, the elements are in ordinary memory, so the views must say `host`.
template <class Space>
#if defined(STRATA_CUDA) && !defined(USE_CUDA)
using strata_space = host;
#else
using strata_space = Space;
#endif

}  // namespace STRATA_COMPAT_ABI

/// How many elements pass through a buffer in host memory at a time: about 64 MiB of them.
template <class T>
inline constexpr index_t host_buffer_count = (64 << 20) / sizeof(T) + 1;

inline namespace STRATA_BUILD {

/// As `st::fill`, but it also works in a CUDA build's files that nvcc does not compile. Those
/// cannot launch a kernel, so they copy the value from host memory.
template <class T, int N, class Space>
void fill_in_any_build(const view<T, N, Space>& v, const T& value) {
#if defined(STRATA_CUDA) && !defined(__CUDACC__)
  if constexpr (!std::is_same_v<Space, device>) {
    strata::fill(cpu, v, value);
  } else if constexpr (N == 1) {
    const array<T, 1> buffer({lesser(v.size(), host_buffer_count<T>)}, value);
    for (index_t done = 0; done < v.size(); done += buffer.size()) {
      const auto target = v.slice(range(done, lesser(done + buffer.size(), v.size())));
      strata::copy(target, buffer.slice(range(0, target.size())));
    }
  } else {
    strata::copy(v, array<T, N>(v.shape(), value));
  }
#else
  strata::fill(v, value);
#endif
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail::compat

namespace cudatools {

/// The base of all that this layer and Strata throw, except for std::out_of_range.
using exception = strata::error;

/// An address to capture in a function for the GPU.
template <class T>
class device_pointer {
 public:
  device_pointer() = default;
  STRATA_HD device_pointer(T* address) : address_(address) {}

  STRATA_HD operator T*() const { return address_; }
  STRATA_HD T* operator->() const { return address_; }

 private:
  T* address_ = nullptr;
};

inline namespace STRATA_COMPAT_ABI {

/// A vector in managed memory, or with OnlyDevice in the GPU's own. It can be moved, but not
/// copied.
template <class T, bool OnlyDevice = false>
class vector {
  using asked = std::conditional_t<OnlyDevice, strata::device, strata::managed>;
  using elements =
      strata::array<T, 1,
                    std::conditional_t<strata::detail::compat::uses_cuda, asked, strata::host>>;

 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;
  /// The space of the view that `view()` returns.
  using space = strata::detail::compat::strata_space<asked>;

  vector() = default;
  /// A vector of `count` zeros.
  explicit vector(std::size_t count) : elements_({count}) {}

  std::size_t size() const { return elements_.size(); }
  bool empty() const { return elements_.empty(); }
  T* data() { return elements_.data(); }
  const T* data() const { return elements_.data(); }
  T* begin() { return data(); }
  const T* begin() const { return data(); }
  T* end() { return data() + size(); }
  const T* end() const { return data() + size(); }
  T& operator[](std::size_t k) { return data()[k]; }
  const T& operator[](std::size_t k) const { return data()[k]; }
  device_pointer<T> pointer() { return data(); }
  device_pointer<const T> pointer() const { return data(); }

  strata::view<T, 1, space> view() & { return {data(), {size()}}; }
  strata::view<const T, 1, space> view() const& { return {data(), {size()}}; }
  void view() const&& = delete;  // it would dangle

  /// Frees the elements.
  void reset() { elements_ = elements(); }

  // Both forms of `resize` free the old elements first, so that the old and the new ones need not
  // fit in memory together.

  void resize(std::size_t count) {
    check_count_and_free(count);
    elements_ = elements({count});
  }
  template <class = strata::detail::this_build>
  void resize(std::size_t count, T value) {
    check_count_and_free(count);
    elements_ = elements({count}, strata::uninitialized);
    strata::detail::compat::fill_in_any_build(elements_.view(), value);
  }

  /// Copies all elements to host memory.
  template <class = strata::detail::this_build>
  void get(T* to) const {
    strata::copy(strata::view<T, 1>(to, {size()}), elements_);
  }
  /// Copies all elements from host memory.
  template <class = strata::detail::this_build>
  void set(const T* from) {
    strata::copy(elements_, strata::view<const T, 1>(from, {size()}));
  }

  /// Reads all elements as raw bytes. Throws strata::io_error if the stream has too few, and may
  /// then have changed some elements.
  template <class = strata::detail::this_build>
  void read(std::istream& in) {
    using strata::index_t;
    constexpr index_t each = sizeof(T);
    const index_t count = elements_.size();
    strata::array<T, 1> buffer(
        {strata::detail::lesser(count, strata::detail::compat::host_buffer_count<T>)},
        strata::uninitialized);
    for (index_t done = 0; done < count; done += buffer.size()) {
      const index_t wanted = strata::detail::lesser(buffer.size(), count - done);
      const bool was_readable = !in.fail();
      if (!in.read(reinterpret_cast<char*>(buffer.data()), wanted * each)) {
        strata::detail::fail<strata::io_error>(
            "cudatools::vector::read: ",
            was_readable ? "the file ends" : "the stream is not open or has failed,", " after ",
            done * each + in.gcount(), " of ", count * each, " bytes");
      }
      strata::copy(elements_.slice(strata::range(done, done + wanted)),
                   buffer.slice(strata::range(0, wanted)));
    }
  }

 private:
  void check_count_and_free(std::size_t count) {
    strata::detail::checked_count("cudatools::vector::resize", strata::shape{count});
    reset();
  }

  elements elements_;
};

}  // namespace STRATA_COMPAT_ABI
}  // namespace cudatools

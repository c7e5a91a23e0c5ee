// st::read_texture, which samples a two-dimensional block at positions between its elements.
#pragma once

#include "block.hpp"

namespace strata::inline STRATA_ABI {

/// The view that a function captures to sample a block. At whole numbers, `t(y, x)` is element (y,
/// x). Positions outside the block are clamped to its edges.
template <class T>
class texture_view {
 public:
  texture_view() = default;
  texture_view(detail::unchecked, const detail::lease_record& record,
               const strata::shape<2>& extents, bool linear)
      : data_(reinterpret_cast<const T*>(record.data)),
        texture_(record.texture),
        extents_(extents),
        linear_(linear) {}

  STRATA_HD strata::shape<2> shape() const { return extents_; }

  template <class Y, class X>
  STRATA_HD T operator()(Y y, X x) const {
    return sample(static_cast<float>(y), static_cast<float>(x));
  }

 private:
  /// The element at or before a position, the next, and the weight of the next.
  struct neighbours {
    index_t low, high;
    float weight;
  };

  STRATA_HD neighbours around(float position, index_t extent) const {
    const auto last = static_cast<float>(extent - 1);
    const float shifted = linear_ ? position : position + 0.5F;
    const float inside = shifted > 0 ? detail::lesser(shifted, last) : 0;
    const index_t low = detail::lesser(static_cast<index_t>(inside), extent - 1);
    return {low, detail::lesser(low + 1, extent - 1), inside - static_cast<float>(low)};
  }

  STRATA_HD static T mix(T a, T b, float weight) {
    return weight == 0 ? a : (1 - weight) * a + weight * b;
  }

  STRATA_HD T sample(float y, float x) const {
#ifdef __CUDA_ARCH__
    return tex2D<T>(texture_, x + 0.5F, y + 0.5F);
#else
    if (data_ == nullptr) {
      detail::fail<device_error>("texture: it was leased for the GPU, but is sampled on the CPU");
    }
    const neighbours row = around(y, extents_[0]);
    const neighbours column = around(x, extents_[1]);
    const T* const above = data_ + row.low * extents_[1];
    if constexpr (std::is_same_v<T, float>) {
      const T* const below = data_ + row.high * extents_[1];
      if (linear_) {
        return mix(mix(above[column.low], above[column.high], column.weight),
                   mix(below[column.low], below[column.high], column.weight), row.weight);
      }
    }
    return above[column.low];
#endif
  }

  const T* data_ = nullptr;
  unsigned long long texture_ = 0;
  strata::shape<2> extents_;
  bool linear_ = false;
};

/// Returns a lease to read whose view is a texture, for functions on that executor, by default the
/// GPU. Throws as `read` does, shape_error if the block is empty or too large for a texture, and
/// error for `linear` on integers.
template <detail::executor Executor, class T, int N>
[[nodiscard]] lease<texture_view<T>> read_texture(const Executor& on, const block<T, N>& b,
                                                  const texture_options& options = {}) {
  static_assert(N == 2, "A texture needs a block with two axes.");
  static_assert(std::is_same_v<T, float> ||
                    (std::is_integral_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 4),
                "A texture's elements must be float, or integers of up to 32 bits.");
  const detail::call_scope scope("read_texture", on);
  const auto record =
      detail::lease_texture(detail::internals::of(b), options.linear, Executor::on_gpu);
  return {
      detail::unchecked{}, record.state, {detail::unchecked{}, record, b.shape(), options.linear}};
}

template <class T, int N>
[[nodiscard]] auto read_texture(const block<T, N>& b, const texture_options& options = {}) {
  return strata::read_texture(gpu, b, options);
}

}  // namespace strata::inline STRATA_ABI

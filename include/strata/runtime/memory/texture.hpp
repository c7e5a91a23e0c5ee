// Copies a two-dimensional array into a CUDA texture, with one texture object for nearest and one
// for linear sampling.
#pragma once

#include "temp_buffer.hpp"

namespace strata::inline STRATA_ABI::detail {

struct texture_format {
  index_t rows, columns;
  int size;   // the bytes of an element
  char kind;  // NumPy's letter: f, i or u
};

#ifdef STRATA_CUDA

class cuda_texture : public ref_counted {
 public:
  /// Queues the copy of dense `elements` on the current stream. Throws shape_error if they are too
  /// many for a texture.
  void create(const char* call, const texture_format& f, const char* elements) {
    const int most[2] = {device_attribute(call, cudaDevAttrMaxTexture2DHeight),
                         device_attribute(call, cudaDevAttrMaxTexture2DWidth)};
    if (f.rows > most[0] || f.columns > most[1]) {
      fail<shape_error>(call, ": shape ", shape{f.rows, f.columns},
                        " is beyond this GPU's largest texture, ", shape{most[0], most[1]});
    }
    const cudaChannelFormatDesc channel{8 * f.size, 0, 0, 0,
                                        f.kind == 'f'   ? cudaChannelFormatKindFloat
                                        : f.kind == 'i' ? cudaChannelFormatKindSigned
                                                        : cudaChannelFormatKindUnsigned};
    const auto rows = static_cast<std::size_t>(f.rows);
    const auto columns = static_cast<std::size_t>(f.columns);
    allocate_or_trim(call, memory_kind::device, f.rows * f.columns * f.size, [&] {
      void* made = nullptr;
      const cudaError_t status = cudaMallocArray(&array_, &channel, columns, rows);
      made = array_;
      return null_if_no_room(call, status, made);
    });
    const std::size_t pitch = columns * static_cast<std::size_t>(f.size);
    check_cuda(call, cudaMemcpy2DToArrayAsync(array_, 0, 0, elements, pitch, pitch, rows,
                                              cudaMemcpyDefault, gpu_stream()));
    cudaResourceDesc resource{};
    resource.resType = cudaResourceTypeArray;
    resource.res.array.array = array_;
    cudaTextureDesc sampling{};
    sampling.addressMode[0] = sampling.addressMode[1] = cudaAddressModeClamp;
    check_cuda(call, cudaCreateTextureObject(&nearest, &resource, &sampling, nullptr));
    if (f.kind != 'f') return;
    sampling.filterMode = cudaFilterModeLinear;
    check_cuda(call, cudaCreateTextureObject(&linear, &resource, &sampling, nullptr));
  }

  ~cuda_texture() override {
    if (nearest != 0) ignore_cuda(cudaDestroyTextureObject(nearest));
    if (linear != 0) ignore_cuda(cudaDestroyTextureObject(linear));
    ignore_cuda(cudaFreeArray(array_));
  }

  cudaTextureObject_t nearest = 0, linear = 0;

 private:
  cudaArray_t array_ = nullptr;
};

#endif

}  // namespace strata::inline STRATA_ABI::detail

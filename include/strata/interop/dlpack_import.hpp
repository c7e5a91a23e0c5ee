// `from_dlpack`, which gives a view of another library's DLPack tensor or takes the tensor over,
// without a copy.
#pragma once

#include <memory>

#include "../core/array_members.hpp"
#include "dlpack_types.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// Calls a tensor's deleter. The producer knows nothing of the work that Strata has queued on the
/// elements, so if `waits` is set, this first waits for that work.
struct tensor_releaser {
  void operator()(void* tensor) const noexcept {
    if (!waits) return release(tensor);
    call_outside_callbacks([*this, tensor] {
      try {
        const device_scope there("from_dlpack", device);
        wait_until_idle("from_dlpack", nullptr);
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next wait reports it
      }
      release(tensor);
    });
  }

  void (*release)(void*) = nullptr;
  bool waits = false;
  int device = 0;
};

inline location location_of(const char* call, DLDevice device) {
  for (int kind = 0; kind != 4; ++kind) {
    if (dlpack_devices[kind] == device.device_type)
      return {static_cast<memory_kind>(kind), device.device_id};
  }
  fail<device_error>(call, ": the tensor's device type is ", int{device.device_type},
                     ", which is neither the CPU's nor CUDA's");
}

}  // namespace detail

/// Owns another library's tensor, whose elements may have any strides. Its members are those of
/// `array`. Its destructor waits for queued work, unless Space is `host`, and releases the tensor.
template <class T, int N, class Space = host>
class dlpack_array : public detail::array_members<T, N, Space> {
 public:
  /// Empty.
  dlpack_array() = default;

  template <class Tensor>
  dlpack_array(detail::unchecked, Tensor* tensor, const strata::view<T, N, Space>& elements)
      : tensor_(tensor, {release<Tensor>, !std::is_same_v<Space, host>, detail::current_device()}) {
    this->view_ = elements;
  }

 private:
  template <class Tensor>
  static void release(void* given) {
    auto* const tensor = static_cast<Tensor*>(given);
    if (tensor->deleter != nullptr) tensor->deleter(tensor);
  }

  std::unique_ptr<void, detail::tensor_releaser> tensor_;
};

/// A view of a tensor, which the caller still owns. Throws shape_error for another rank,
/// device_error for another space or device, and error for another element type or a misaligned
/// address.
template <class T, int N, class Space = host>
view<T, N, Space> from_dlpack(const DLTensor& tensor) {
  constexpr const char* call = "from_dlpack";
  constexpr DLDataType wanted = detail::dlpack_type<std::remove_const_t<T>>();
  if (tensor.ndim != N) {
    detail::fail<shape_error>(call, ": the tensor has ", tensor.ndim, " axes, but ", N,
                              " were asked for");
  }
  if (const DLDataType type = tensor.dtype;
      type.code != wanted.code || type.bits != wanted.bits || type.lanes != 1) {
    detail::fail<error>(call, ": the tensor's elements are ", detail::name_of(type).c_str(),
                        ", but ", detail::name_of(wanted).c_str(), " was asked for");
  }
  detail::check_space<Space>(call, detail::location_of(call, tensor.device));
  if (N > 0 && tensor.shape == nullptr)
    detail::fail<shape_error>(call, ": the tensor has no shape");

  shape<N> extents;
  for (int k = 0; k != N; ++k) extents[k] = tensor.shape[k];
  detail::layout<N> strided = detail::c_order(call, extents);
  if (strided.size() == 0) return {detail::unchecked{}, nullptr, strided};
  for (int k = 0; k != N && tensor.strides != nullptr; ++k) strided.strides[k] = tensor.strides[k];
  if (tensor.data == nullptr)
    detail::fail<error>(call, ": the tensor has elements, but no address");
  char* const first = static_cast<char*>(tensor.data) + tensor.byte_offset;
  if (reinterpret_cast<std::uintptr_t>(first) % alignof(T) != 0) {
    detail::fail<error>(call, ": the tensor's elements are not aligned to ", index_t{alignof(T)},
                        " bytes");
  }
  return {detail::unchecked{}, reinterpret_cast<T*>(first), strided};
}

/// Takes over a tensor. Throws as the overload above does, and throws error for a read-only tensor
/// unless T is const. After an exception the caller still owns the tensor.
template <class T, int N, class Space = host, detail::managed_tensor Tensor>
[[nodiscard]] dlpack_array<T, N, Space> from_dlpack(Tensor* tensor) {
  if (tensor == nullptr) detail::fail<error>("from_dlpack: the tensor is null");
  if constexpr (detail::versioned_tensor<Tensor>) {
    if (tensor->version.major != 1) {
      detail::fail<error>("from_dlpack: the tensor is of DLPack ", index_t{tensor->version.major},
                          ", but Strata knows version 1");
    }
    if ((tensor->flags & detail::dlpack_read_only) != 0 && !std::is_const_v<T>)
      detail::fail<error>("from_dlpack: the tensor is read-only, so ask for const elements");
  }
  return {detail::unchecked{}, tensor, strata::from_dlpack<T, N, Space>(tensor->dl_tensor)};
}

}  // namespace strata::inline STRATA_ABI

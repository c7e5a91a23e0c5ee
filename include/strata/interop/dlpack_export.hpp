// `to_dlpack`, which hands an array or a view to another library as a DLPack tensor, without a
// copy.
#pragma once

#include <memory>

#include "../operands/keep_alive.hpp"
#include "dlpack_types.hpp"

namespace strata::inline STRATA_ABI {

struct dlpack_options {
  bool read_only = false;  // const elements are read-only whatever this says
};

namespace detail {

/// One allocation for a tensor and all that it points to. The tensor's deleter frees it.
template <class Tensor, int N>
struct exported_tensor {
  Tensor tensor{};
  std::int64_t extents[N + 1]{}, strides[N + 1]{};
  keep_alive owner;
};

}  // namespace detail

/// Waits for queued work and returns a new tensor. The caller or a consumer must call its deleter,
/// from any thread. The tensor owns an array that was moved in, and only refers to the elements of
/// a view.
///
/// Tensor is DLManagedTensorVersioned if DLPack's header has that type, and otherwise
/// DLManagedTensor. The latter has no read-only flag, so asking it for read-only elements throws
/// error, and leaves the array as it was.
template <detail::managed_tensor Tensor = detail::newest_tensor, detail::viewable A>
[[nodiscard]] Tensor* to_dlpack(A&& a, const dlpack_options& options = {}) {
  using source = detail::view_t<A>;
  using allocation = detail::exported_tensor<Tensor, source::rank>;
  static_assert(!std::is_reference_v<A> || std::is_copy_constructible_v<std::remove_cvref_t<A>>,
                "to_dlpack takes an array with std::move, or its view() to lend the elements.");
  constexpr const char* call = "to_dlpack";
  const source v = detail::view_of(a);
  const bool read_only = options.read_only || std::is_const_v<typename source::element_type>;
  if (read_only && !detail::versioned_tensor<Tensor>)
    detail::fail<error>(call, ": read-only elements need a DLManagedTensorVersioned of DLPack 1");

  detail::location where{detail::memory_kind::host, 0};
  if (has_gpu()) where.kind = detail::kind_of<typename source::space>;
  if (where.kind == detail::memory_kind::device)
    where.device = detail::location_of(call, v.data()).device;
#ifdef STRATA_CUDA
  if (has_gpu() && detail::is_pinned_memory(call, where.kind))
    where.kind = detail::memory_kind::pinned;
#endif
  // A host view may be of pinned or managed memory, which queued work can be writing.
  const bool may_be_shared = detail::array_storage::any_pinned_or_managed() &&
                             !detail::this_thread.in_callback &&
                             detail::this_thread.graph == nullptr;
  if (!std::is_same_v<typename source::space, host> || may_be_shared) {
    detail::device_scope there;
    if (where.kind == detail::memory_kind::device) there.switch_to(call, where.device);
    detail::wait_for(call, nullptr);
  }

  std::unique_ptr<allocation> result(new allocation);
  for (int k = 0; k != source::rank; ++k) {
    result->extents[k] = v.shape()[k];
    // PyTorch aborts on a negative stride, even on an axis where it makes no difference.
    result->strides[k] = v.shape()[k] > 1 ? v.strides()[k] : detail::magnitude(v.strides()[k]);
  }
  Tensor& t = result->tensor;
  t.dl_tensor = {const_cast<typename source::value_type*>(v.data()),
                 {detail::dlpack_devices[static_cast<int>(where.kind)], where.device},
                 source::rank,
                 detail::dlpack_type<typename source::value_type>(),
                 result->extents,
                 result->strides,
                 0};
  t.manager_ctx = result.get();
  t.deleter = [](Tensor* self) { delete static_cast<allocation*>(self->manager_ctx); };
  if constexpr (detail::versioned_tensor<Tensor>) {
    t.version = {1, 0};
    t.flags = read_only ? detail::dlpack_read_only : 0;
  }
  result->owner = detail::keep_alive::of(static_cast<A&&>(a));
  return &result.release()->tensor;
}

}  // namespace strata::inline STRATA_ABI

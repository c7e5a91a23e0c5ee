// to_dlpack.
#pragma once

#include <memory>

#include "../operands/keep_alive.hpp"
#include "dlpack_types.hpp"

namespace strata::inline STRATA_ABI {

struct dlpack_options {
  bool read_only = false;  // as const elements always are
};

namespace detail {

/// A tensor with all that it points to.
template <class Tensor, int N>
struct exported {
  Tensor tensor{};
  std::int64_t extents[N + 1]{}, strides[N + 1]{};
  keep_alive owner;
};

}  // namespace detail

/// A new tensor, whose deleter the caller or a consumer must call, from any thread. It owns an
/// array that was moved in, and only refers to the elements of a view. It waits for queued work.
///
/// Tensor is DLManagedTensorVersioned if the header has that, or DLManagedTensor. That has no
/// read-only flag, so asking for one throws error, and leaves the array as it was.
template <detail::managed_tensor Tensor = detail::newest_tensor, detail::viewable A>
[[nodiscard]] Tensor* to_dlpack(A&& a, const dlpack_options& options = {}) {
  using source = detail::view_t<A>;
  using made = detail::exported<Tensor, source::rank>;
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
  if constexpr (!std::is_same_v<typename source::space, host>) {
    detail::device_scope there;
    if (where.kind == detail::memory_kind::device) there.switch_to(call, where.device);
    detail::wait_for(call, nullptr);
  }

  std::unique_ptr<made> own(new made);
  for (int k = 0; k != source::rank; ++k) {
    own->extents[k] = v.shape()[k];
    own->strides[k] = v.strides()[k];
  }
  Tensor& t = own->tensor;
  t.dl_tensor = {const_cast<typename source::value_type*>(v.data()),
                 {detail::dlpack_devices[static_cast<int>(where.kind)], where.device},
                 source::rank,
                 detail::dlpack_type<typename source::value_type>(),
                 own->extents,
                 own->strides,
                 0};
  t.manager_ctx = own.get();
  t.deleter = [](Tensor* self) { delete static_cast<made*>(self->manager_ctx); };
  if constexpr (detail::versioned_tensor<Tensor>) {
    t.version = {1, 0};
    t.flags = read_only ? detail::dlpack_read_only : 0;
  }
  own->owner = detail::keep_alive::of(static_cast<A&&>(a));
  return &own.release()->tensor;
}

}  // namespace strata::inline STRATA_ABI

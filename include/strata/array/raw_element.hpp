// Elements as raw bits, so that all types of one size and alignment share the code that copies and
// fills them.
#pragma once

#include "../operands/operand.hpp"

namespace strata::inline STRATA_ABI::detail {

template <int Size, int Alignment>
struct __attribute__((may_alias)) raw_element {
  unsigned_t<Alignment> units[Size / Alignment];
};

template <int Size, int Alignment>
struct bits_of {
  using type = raw_element<Size, Alignment>;
};
template <int Size>
struct bits_of<Size, Size> {
  using type = unsigned_t<Size>;
};

template <class T>
using bits_t = typename bits_of<sizeof(T), lesser<int>(alignof(T), 8)>::type;

template <class T, int N, class Space>
auto as_bits(const view<T, N, Space>& v) {
  using B = std::conditional_t<std::is_const_v<T>, const bits_t<T>, bits_t<T>>;
  return view<B, N, Space>(reinterpret_cast<B*>(v.data()), v.shape(), v.strides());
}

struct copy_bits {
  template <class B>
  STRATA_HD void operator()(B& to, const B& from) const {
    to = from;
  }
};

template <class B>
struct set_bits {
  B value;
  STRATA_HD void operator()(B& to) const { to = value; }
};

}  // namespace strata::inline STRATA_ABI::detail

// How a public class holds an object that libstrata defines, and how the rest of Strata reaches it.
#pragma once

#include "ref_ptr.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A reference to an object whose type only libstrata knows, such as a cache or a compiled module.
using handle = ref_ptr<ref_counted>;

/// Reads the private member `own_` of a public class that has made this struct its friend.
struct internals {
  template <class Public>
  static const auto& of(const Public& object) {
    return object.own_;
  }
};

}  // namespace strata::inline STRATA_ABI::detail

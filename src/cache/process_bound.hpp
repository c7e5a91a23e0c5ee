// The base of a cache's objects, which only the process that made them may use or destroy.
#pragma once

#include <new>
#include <strata/support/fork.hpp>
#include <strata/tiered/backend_api.hpp>

namespace strata::inline STRATA_ABI::detail {

/// The child of a fork has copies of these objects, but neither the threads that they wait for nor
/// the right to change their files. So the child never destroys them, and refuses to use them.
template <class Base>
class process_bound_as : public Base {
 public:
  static void* operator new(std::size_t bytes) { return ::operator new(bytes); }
  /// For when a constructor throws.
  static void operator delete(void* pooled_memory) { ::operator delete(pooled_memory); }

  static void operator delete(process_bound_as* object, std::destroying_delete_t) {
    if (object->made_in_.is_inherited()) return;
    object->~process_bound_as();
    ::operator delete(object);
  }

  void refuse_if_inherited(const char* call) const {
    if (!made_in_.is_inherited()) return;
    fail<error>(call, ": the child of a fork cannot use its parent's cache; make a new cache, and ",
                "open the files again");
  }

 private:
  process_stamp made_in_;
};

using process_bound = process_bound_as<ref_counted>;

}  // namespace strata::inline STRATA_ABI::detail

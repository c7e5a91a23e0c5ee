// A kind of work says what to do with a loop: call a function for each index, reduce, or run a
// formula. `submit` chooses the back end, and does all that the kinds have in common.
//
// A new kind derives from `compiled_work`, is copyable, and has this member, which returns false if
// the function ended the loop:
//   bool run(backend, prepared_loop, function, arguments) const
// It may call the members of cpu/backend.hpp, which the GPU back end has too.
#pragma once

#include "../runtime/stream/window_errors.hpp"
#include "host_device_fn.hpp"
#include "prepared_loop.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The slots of a body, before a back end has chosen its form of the function.
template <class... Slots>
struct arguments : slot_holder<Slots>... {};

/// The form of a user's function that a back end calls.
template <class Backend, class Function>
decltype(auto) form_for(const Function& function) {
  if constexpr (Backend::on_gpu) {
    return device_form(function);
  } else {
    return cpu_form<Backend::plays_gpu>(function);
  }
}

/// A slot as a back end takes it. In a kernel, a window needs a place to report a stray offset.
template <class Backend, class Slot>
decltype(auto) slot_for([[maybe_unused]] const char* call, const Slot& slot) {
  if constexpr (Backend::on_gpu && is_window<Slot>) {
    Slot reporting = slot;
    reporting.prepare_for_kernel(window_errors::of(call, this_thread.current));
    return reporting;
  } else {
    return slot;
  }
}

/// The defaults for all kinds of work. A kind that derives directly from this runs only on the CPU,
/// unless it overloads `gpu_backend_for`.
struct work_base {
  /// Whether it has tiered operands of its own, besides those of the loop.
  static constexpr bool is_tiered = false;
  /// Whether it gets its kernels at run time, those for copies too, and so needs no nvcc.
  static constexpr bool brings_kernels = false;
  /// Whether the loop may be run in two parts, as short_rows.hpp needs.
  static constexpr bool joins_rows = false;
  /// Whether it has no aliased inputs, and needs the loop's axes in the order that they were given.
  static constexpr bool takes_loop_as_it_is = false;
  /// May change the tracks after they have been measured and checked, and before they are
  /// reordered.
  static void adjust_tracks(const loop&) {}
};

/// Work whose kernels nvcc compiles.
struct compiled_work : work_base {};

/// Calls the function once for each index.
struct foreach_work : compiled_work {
  static constexpr bool joins_rows = true;

  template <class Backend, class Function, class... Slots>
  static bool run(const Backend& backend, const prepared_loop& p, const Function& function,
                  const arguments<Slots...>& slots) {
    return backend.run(p.call,
                       make_body(form_for<Backend>(function),
                                 slot_for<Backend>(p.call, argument_of<Slots>(slots))...),
                       p.l);
  }
};

}  // namespace strata::inline STRATA_ABI::detail

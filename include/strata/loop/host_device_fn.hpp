// STRATA_FN, and the *forms* of a user's function: the object that the CPU calls, and the one that
// the GPU calls.
#pragma once

#include <type_traits>

#include "../core/checks.hpp"

/// A function for both sides: `STRATA_FN((float& y, float x) { y += x; })`. It captures by value.
///
/// nvcc calls a host-and-device lambda through a pointer on the host, so this writes two lambdas.
#ifdef __CUDACC__
#define STRATA_FN(...) ::strata::detail::make_twin([=] __VA_ARGS__, [=] __device__ __VA_ARGS__)
// A device lambda that captures `this` implicitly would take a host pointer to the GPU.
#pragma nv_diag_error 20178
#else
#define STRATA_FN(...) ::strata::detail::make_twin([=] __VA_ARGS__, nullptr)
#endif

namespace strata::inline STRATA_ABI::detail {

/// The two lambdas of a STRATA_FN.
template <class Host, class Device>
struct twin {
  Host on_host;
  Device on_device;
};

template <class Host, class Device>
twin<Host, Device> make_twin(const Host& on_host, const Device& on_device) {
  return {on_host, on_device};
}

/// The form that the CPU calls. Strata inspects this one's signature, since nvcc hides that of a
/// device lambda from the host.
template <class F>
const F& host_form(const F& f) {
  return f;
}
template <class Host, class Device>
const Host& host_form(const twin<Host, Device>& f) {
  return f.on_host;
}

template <class F>
const F& device_form(const F& f) {
  return f;
}
template <class Host, class Device>
const Device& device_form(const twin<Host, Device>& f) {
  return f.on_device;
}

template <class F>
using host_form_t = std::remove_cvref_t<decltype(host_form(std::declval<const F&>()))>;

/// Whether the compiler's name for T starts with `prefix`.
template <class T>
constexpr bool name_starts_with(const char* prefix) {
  const char* name = __PRETTY_FUNCTION__;
  while (*name != '=') ++name;
  for (name += 2; *prefix != '\0'; ++prefix, ++name) {
    if (*name != *prefix) return false;
  }
  return true;
}

#ifdef __CUDACC__

inline namespace STRATA_BUILD {
inline constexpr bool compiled_by_nvcc = true;
}

template <class F>
inline constexpr bool is_bare_device_lambda = __nv_is_extended_device_lambda_closure_type(F);

/// No trait knows lambdas, but nvcc's front end names their types "lambda [](...)".
template <class F>
constexpr bool is_plain_lambda() {
  return name_starts_with<F>("lambda [") && !is_bare_device_lambda<F> &&
         !__nv_is_extended_host_device_lambda_closure_type(F);
}

#else

inline namespace STRATA_BUILD {
inline constexpr bool compiled_by_nvcc = false;
}

template <class F>
inline constexpr bool is_bare_device_lambda = false;

template <class F>
constexpr bool is_plain_lambda() {
  return false;
}

#endif

/// Calls a function that is too costly to copy into each inner loop, or cannot be copied.
template <class F>
struct by_reference {
  const F* function;

  template <class... Args>
  decltype(auto) operator()(Args&... args) const {
    return (*function)(args...);
  }
};

/// Calls a function from device code, so that nvcc refuses one that is for the host alone.
template <class F>
struct on_device {
  F function;

  template <class... Args>
  STRATA_DEVICE auto operator()(Args&... args) const {
    static_assert(!is_plain_lambda<F>(),
                  "A plain lambda cannot run on the GPU: write it with STRATA_FN.");
    return function(args...);
  }
};

// These give the form of a function to store inside another function, such as that of an
// expression.

struct host_side {
  template <class F>
  static auto form(const F& f) {
    if constexpr (std::is_copy_constructible_v<host_form_t<F>>) {
      return host_form(f);
    } else {
      return by_reference<host_form_t<F>>{&host_form(f)};
    }
  }
};

struct device_side {
  template <class F>
  static auto form(const F& f) {
    return on_device<std::remove_cvref_t<decltype(device_form(f))>>{device_form(f)};
  }
};

/// Tells STRATA_CHECKS which side a CPU thread is playing while it runs a function.
template <class F, bool OnGpu>
struct on_side {
  F function;

  template <class... Args>
  decltype(auto) operator()(Args&... args) const {
    const struct scope {  // NOLINT(cppcoreguidelines-special-member-functions)
      bool before = standing_in_for_gpu;
      ~scope() { standing_in_for_gpu = before; }
    } restore;
    standing_in_for_gpu = OnGpu;
    return function(args...);
  }
};

/// The form of a function that CPU loops hold. A copy lets the compiler keep its captures in
/// registers. OnGpu says whether the CPU is standing in for the GPU.
template <bool OnGpu, class F>
auto cpu_form(const F& f) {
  using plain = host_form_t<F>;
  const auto held = [&] {
    constexpr int most_bytes = 1024;
    if constexpr (std::is_trivially_copy_constructible_v<plain> && sizeof(plain) <= most_bytes) {
      return host_form(f);
    } else {
      return by_reference<plain>{&host_form(f)};
    }
  }();
  if constexpr (checks_enabled) {
    return on_side<std::remove_const_t<decltype(held)>, OnGpu>{held};
  } else {
    return held;
  }
}

}  // namespace strata::inline STRATA_ABI::detail

// jit::module, a whole CUDA source that is compiled and loaded at run time, and jit::kernel, which
// launches one of its kernels.
#pragma once

#include "../array/array.hpp"
#include "backend_api.hpp"

namespace strata::jit::inline STRATA_ABI {

/// One kernel of a module. The module stays loaded while this exists.
class kernel {
 public:
  /// Launches the kernel on `gpu` or a stream; an empty grid does nothing. On `gpu`, the call waits
  /// if any managed or pinned array exists. Throws error if the arguments differ from the
  /// parameters in number or size, and device_error for a launch that the GPU refuses.
  template <class... Args>
  void launch(const detail::gpu_executor& on, const launch_options& how, Args&&... args) const {
    constexpr bool plain = (std::is_trivially_copyable_v<std::decay_t<Args>> && ...);
    static_assert(plain,
                  "A kernel's arguments must be trivially copyable: pass an array's data().");
    if constexpr (plain) launch_copies<std::decay_t<Args>...>(on, how, args...);
  }
  template <class... Args>
  void launch(const launch_options& how, Args&&... args) const {
    launch(gpu, how, args...);
  }

  /// The size of thread block that keeps the most threads running at once. Of several such sizes,
  /// it is the largest.
  int suggested_block_size(detail::byte_count shared_bytes = {}) const {
    return detail::suggest_block(own_, shared_bytes.value_or(0));
  }

 private:
  friend class module;
  kernel(detail::unchecked, detail::kernel_record own) : own_(std::move(own)) {}

  template <class... Args>
  void launch_copies(const detail::gpu_executor& on, const launch_options& how,
                     Args... args) const {
    constexpr index_t sizes[] = {sizeof(Args)..., 0};  // NOLINT(bugprone-sizeof-expression)
    void* addresses[] = {static_cast<void*>(&args)..., nullptr};
    detail::call_scope scope("jit::kernel::launch", on);
    detail::launch(own_, how, {sizes, sizeof...(Args)}, addresses);
    scope.finish(detail::array_storage::any_pinned_or_managed(), detail::checks_enabled);
  }

  detail::kernel_record own_;
};

/// Code that is loaded on the current GPU. Copies refer to the same code. Destroying the last one
/// waits for queued work.
class module {
 public:
  /// Compiles CUDA source, also where there is no GPU. Throws compile_error.
  explicit module(std::string source, options settings = {})
      : own_(detail::compile_module(std::move(source), std::move(settings))) {}

  /// Loads a .cu, .ptx or .cubin file. Throws io_error or compile_error.
  static module load(const std::filesystem::path& path, options settings = {}) {
    return module(detail::unchecked{}, detail::load_module(path, std::move(settings)));
  }

  /// Finds a kernel by its name, such as "scale" or "flow::step<float>". Throws error, with a list
  /// of the kernels, if there is no such kernel, and device_error without a GPU.
  jit::kernel kernel(const std::string& name) const {
    return {detail::unchecked{}, detail::find_kernel(own_, name)};
  }

  /// Copies an object, or the elements of an array or view, to a __constant__ or __device__
  /// variable, after the earlier work on `gpu` or a stream. Throws error if there is no variable of
  /// that name and size.
  template <class T>
  void set_constant(const detail::gpu_executor& on, const std::string& name, const T& value) const {
    if constexpr (detail::viewable<const T>) {
      const auto dense = strata::to<host>(value);
      set_bytes(on, name, dense.data(), dense.size() * index_t{sizeof *dense.data()});
    } else {
      static_assert(std::is_trivially_copyable_v<T>, "A constant must be trivially copyable.");
      set_bytes(on, name, static_cast<const void*>(&value), sizeof value);
    }
  }
  template <class T>
  void set_constant(const std::string& name, const T& value) const {
    set_constant(gpu, name, value);
  }

  // The layout that a type of the source has on the GPU. Each new query compiles the source again.

  index_t size_of(const std::string& type) const {
    return detail::evaluate("jit::module::size_of", own_, "sizeof(" + type + ")");
  }
  index_t offset_of(const std::string& type, const std::string& member) const {
    return detail::evaluate("jit::module::offset_of", own_,
                            "__INTADDR__(&((" + type + "*)0)->" + member + ")");
  }

  // There is no move, so a module is never left empty. `inline` and `auto` are here because nvcc
  // warns about lines that start with `module`.
  inline module(const module&) = default;  // NOLINT(readability-redundant-inline-specifier)
  auto operator=(const module&) -> module& = default;
  ~module() = default;

 private:
  explicit module(detail::unchecked, detail::handle own) : own_(std::move(own)) {}

  void set_bytes(const detail::gpu_executor& on, const std::string& name, const void* from,
                 index_t bytes) const {
    const detail::call_scope scope("jit::module::set_constant", on);
    detail::set_constant(own_, name, from, bytes);
  }

  detail::handle own_;
};

}  // namespace strata::jit::inline STRATA_ABI

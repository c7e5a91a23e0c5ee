// Keeps the code that each formula has been compiled to, one variant for each type of body and each
// kernel, and loads that code into the process or the GPU.
#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <strata/runtime/device/module_loader.hpp>

#include "generate.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// Loads compiled code once for the process, and returns its entry point. The code is never
/// unloaded, because queued work and graphs may outlive their formula.
const void* loaded_once(const std::shared_ptr<const compiled_code>& a,
                        const std::function<const void*()>& load) {
  struct loaded {
    std::mutex lock;
    std::map<std::shared_ptr<const compiled_code>, const void*> entries;
  };
  auto& all = per_process<loaded>();
  const std::scoped_lock hold(all.lock);
  const void*& entry = all.entries[a];
  if (entry == nullptr) entry = load();
  return entry;
}

const void* build_for_gpu(const source_unit& unit) {
  [[maybe_unused]] const auto made = compile_cached(*find_nvrtc(unit.call), unit);
#ifdef STRATA_CUDA
  if (gpu_in_use()) {
    return loaded_once(made, [&]() -> const void* {
      auto code = std::make_unique<loaded_code>();
      const std::string problem = code->load(unit.call, made->code);
      const auto found = std::ranges::find(code->kernels, made->symbol, &loaded_kernel::symbol);
      if (!problem.empty() || found == code->kernels.end())
        throw_compile_error(unit.call, "the GPU refuses the code: " + problem);
      never_destroyed<std::vector<std::unique_ptr<loaded_code>>>().push_back(std::move(code));
      return found->native;
    });
  }
#endif
  return nullptr;
}

/// The lock under which a formula is compiled. It is not a member of the formula, since the child
/// of a fork would then wait for a compilation in its parent.
std::mutex& compile_lock(const formula& f) {
  struct table {
    std::array<std::mutex, 61> locks;  // a prime, so that aligned addresses spread out
  };
  auto& locks = per_process<table>().locks;
  return locks[std::hash<const formula*>()(&f) % locks.size()];
}

class compiled_formula : public formula {
 public:
  explicit compiled_formula(formula_text given) : text(std::move(given)) {
    for (const declared_parameter& p : text.parameters) {
      modes.push_back(p.is_written ? access::write : access::read);
      limits.push_back(p.limits);
    }
  }

  ~compiled_formula() override {
    for (const variant* v = newest_; v != nullptr;) delete std::exchange(v, v->older);
  }

  /// The code for a body and a target, which `build` makes if there is none yet. A target is a
  /// kernel on a device, or is negative for the CPU. Known code is found without a lock.
  template <class Build>
  const void* code_for(const body_kind& kind, int target, const Build& build) {
    if (const variant* known = find(kind, target)) return known->code;
    const std::scoped_lock hold(compile_lock(*this));
    if (const variant* known = find(kind, target)) return known->code;
    const void* code = nullptr;
    try {
      code = build();
    } catch (const jit::compile_error& e) {
      throw jit::compile_error(e.what() + text.unmatched_braces());
    }
    newest_ = new variant{&kind, target, code, newest_};
    return code;
  }

  const formula_text text;

 private:
  struct variant {
    const body_kind* kind;
    int target;
    const void* code;
    const variant* older;
  };

  const variant* find(const body_kind& kind, int target) const {
    const variant* v = newest_;
    while (v != nullptr && (v->kind != &kind || v->target != target)) v = v->older;
    return v;
  }

  std::atomic<const variant*> newest_ = nullptr;
};

}  // namespace

ref_ptr<formula> make_formula(std::string parameters, std::string text, jit::options options) {
  return ref_ptr<formula>(
      new compiled_formula({std::move(parameters), std::move(text), std::move(options)}));
}

const cpu_code& cpu_code_of(formula& f, const body_kind& kind, bool ordered) {
  auto& own = static_cast<compiled_formula&>(f);
  return *static_cast<const cpu_code*>(own.code_for(kind, ordered ? -1 : -2, [&] {
    const auto made =
        compile_cached(*find_host_compiler(formula_call), own.text.for_cpu(kind, ordered));
    return loaded_once(made,
                       [&] { return load_on_host(formula_call, made->code, "strata_entries"); });
  }));
}

const void* gpu_code_of(formula& f, const body_kind& kind, gpu_path path) {
  auto& own = static_cast<compiled_formula&>(f);
  return own.code_for(kind, static_cast<int>(path) * most_devices + current_device(),
                      [&] { return build_for_gpu(own.text.for_gpu(kind, path)); });
}

#ifdef STRATA_CUDA
void launch_formula(const char* call, const void* kernel, const launch_size& size,
                    void** arguments) {
  launch_loaded(call, kernel, size.blocks, size.threads, size.shared_bytes, gpu_stream(),
                arguments);
}
#endif

formula& copy_bits_formula() {
  static const auto* const own =
      new ref_ptr(make_formula("auto& to, const auto& from", "to = from;", {}));
  return **own;
}

formula& copy_bytes_formula() {
  static const auto* const own = new ref_ptr(
      make_formula("long to_offset, long from_offset, char* to, const char* from, int size",
                   "memcpy(to + to_offset, from + from_offset, size);", {}));
  return **own;
}

}  // namespace strata::inline STRATA_ABI::detail

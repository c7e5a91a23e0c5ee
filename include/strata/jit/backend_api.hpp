// The functions of libstrata that the headers of st::jit call, to compile, load and launch code.
// None of them is a template.
#pragma once

#include <span>

#include "../cpu/panel_walker.hpp"
#include "../plan/gpu/grid.hpp"
#include "../support/handle.hpp"
#include "options.hpp"

namespace strata::inline STRATA_ABI::detail {

// A formula is the text of a `jit::elementwise`, with all code that has been compiled from it.

/// Describes one slot of a body, so that the generated source can declare the same slot.
struct slot_kind {
  enum { element, discarded, scalar, position, counter } role;
  const char* type;  // its name in C++, or null if only the user's text can name it
  int size, alignment;
};

/// Describes a type of body. Each type has exactly one of these, so its address identifies the
/// type.
struct body_kind {
  std::span<const slot_kind> slots;
  int rank;
  int size;
};

/// The indices that a parameter's type can hold.
struct index_limits {
  index_t least, greatest;
};

struct formula : ref_counted {
  std::vector<access> modes;         // of each parameter: read or write
  std::vector<index_limits> limits;  // likewise
};

/// Throws compile_error if the text cannot be split into parameters.
ref_ptr<formula> make_formula(std::string parameters, std::string text, jit::options options);

struct cpu_code {
  decltype(cpu_kernel::strided) strided;
  decltype(cpu_kernel::dense) dense;  // null if compiled for `serial`
};

// These two compile on first use, and after that take no lock. The code is never unloaded.

const cpu_code& cpu_code_of(formula& f, const body_kind& kind, bool ordered);
/// The kernel for a path of the plan. If no GPU is in use, this only compiles, and returns null.
const void* gpu_code_of(formula& f, const body_kind& kind, gpu_path path);
/// Queues a kernel from `gpu_code_of` on the current stream.
void launch_formula(const char* call, const void* kernel, const launch_size& size,
                    void** arguments);

/// Copies its second operand to its first.
formula& copy_bits_formula();
/// Does what `copy_bytes` does.
formula& copy_bytes_formula();

// Modules.

handle compile_module(std::string source, jit::options options);
handle load_module(const std::filesystem::path& path, jit::options options);
/// The value that a constant expression would have at the end of the source.
index_t evaluate(const char* call, const handle& code, const std::string& expression);
void set_constant(const handle& code, const std::string& name, const void* from, index_t bytes);

struct kernel_record {
  handle code;
  std::string name;
  const void* native = nullptr;
  std::vector<index_t> parameter_sizes;
};

kernel_record find_kernel(const handle& code, const std::string& name);
void launch(const kernel_record& kernel, const jit::launch_options& how,
            std::span<const index_t> sizes, void** arguments);
int suggest_block(const kernel_record& kernel, index_t shared_bytes);

}  // namespace strata::inline STRATA_ABI::detail

// The interface to the host compiler and NVRTC, and `compile_cached`, which runs either one only if
// the caches in memory and on disk lack the code.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <strata/jit/backend_api.hpp>

namespace strata::inline STRATA_ABI::detail {

/// All that is given to a compiler.
struct source_unit {
  const char* call;
  std::string name;          // the file name in the compiler's messages
  std::string_view prelude;  // Strata's own text, which comes first
  std::string text;
  jit::options options;      // as `normalized_options` returns them
  std::string expression{};  // on the GPU, a kernel to instantiate
};

/// Maps each file that was read or looked for to its digest, which is empty if the file was absent.
using file_digests = std::map<std::string, std::string>;

/// What a compiler made: a shared library, a cubin or PTX.
struct compiled_code {
  std::string code;
  std::string symbol;  // the mangled name of the unit's expression
  file_digests files;
  bool lists_its_files = false;  // whether the compiler itself reported all that it read
};

class compiler : non_copyable {
 public:
  virtual ~compiler() = default;
  /// Text that changes with anything that the code depends on, other than the unit and its headers.
  virtual std::string identity(const source_unit& unit) const = 0;
  /// Where the compiler looks for headers after the user's directories. The standard directories
  /// may be left out if `compile` reports the files that it read.
  virtual std::vector<std::filesystem::path> system_dirs() const = 0;
  /// Throws compile_error.
  virtual compiled_code compile(const source_unit& unit) const = 0;
};

// These throw compile_error if the compiler is missing.
std::unique_ptr<compiler> find_host_compiler(const char* call);
std::unique_ptr<compiler> find_nvrtc(const char* call);

/// The code of a unit, from a cache if its text, options, compiler and headers are all unchanged.
/// Throws compile_error.
std::shared_ptr<const compiled_code> compile_cached(const compiler& with, const source_unit& unit);

/// Checks the names of headers, makes directories absolute, and moves the preamble into a header
/// called "preamble". Throws compile_error.
jit::options normalized_options(const char* call, jit::options options);

/// Removes a directory from the file names in a compiler's messages.
std::string without_directory(const std::string& directory, std::string log);

[[noreturn]] void throw_compile_error(const char* call, const std::string& cause);

/// Loads a shared library from its bytes, never to be unloaded, and returns the address of a symbol
/// in it. Throws compile_error.
const void* load_on_host(const char* call, const std::string& library, const char* symbol);

/// Empties the cache in memory, for benchmarks of the one on disk.
void forget_compiled_code();

/// The compilations that this process has made, for tests.
index_t compilations();

}  // namespace strata::inline STRATA_ABI::detail

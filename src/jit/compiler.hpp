// Turns source text into code, through the caches in memory and on disk.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <strata/jit/backend_api.hpp>

namespace strata::inline STRATA_ABI::detail {

struct source_unit {
  const char* call;
  std::string name;          // in messages
  std::string_view prelude;  // Strata's own text, which comes first
  std::string text;
  jit::options options;      // without a preamble, and with absolute directories
  std::string expression{};  // on the GPU, a kernel to instantiate
};

/// For each file that was read or looked for, its digest, or nothing if it was not there.
using file_digests = std::map<std::string, std::string>;

struct artefact {
  std::string code;
  std::string symbol;  // of the expression
  file_digests files;
  bool lists_its_files = false;  // whether the compiler itself reported all that it read
};

class compiler : non_copyable {
 public:
  virtual ~compiler() = default;
  /// Tells apart all that the code depends on, besides the unit and its headers.
  virtual std::string identity(const source_unit& unit) const = 0;
  /// Where it looks for headers after the user's directories. It may leave out the standard ones if
  /// `compile` reports what it read.
  virtual std::vector<std::filesystem::path> system_dirs() const = 0;
  /// Throws compile_error.
  virtual artefact compile(const source_unit& unit) const = 0;
};

// These throw compile_error if the compiler is missing.
std::unique_ptr<compiler> find_host_compiler(const char* call);
std::unique_ptr<compiler> find_nvrtc(const char* call);

std::shared_ptr<const artefact> compiled(const compiler& with, const source_unit& unit);

/// Checks the names of headers, makes directories absolute, and moves the preamble into a header
/// called "preamble". Throws compile_error.
jit::options settled(const char* call, jit::options options);

/// Takes a directory out of the names in a compiler's messages.
std::string without(const std::string& directory, std::string log);

[[noreturn]] void refuse_text(const char* call, const std::string& cause);

/// Loads a shared library for good and returns a symbol of it. Throws compile_error.
const void* load_on_host(const char* call, const std::string& library, const char* symbol);

/// Empties the cache in memory, for benchmarks of the one on disk.
void forget_compiled_code();

/// The compilations that this process has made, for tests.
index_t compilations();

}  // namespace strata::inline STRATA_ABI::detail

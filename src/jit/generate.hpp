// The source that a formula becomes for one type of body.
#pragma once

#include "compiler.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr const char* formula_call = "jit::elementwise";

struct declared_parameter {
  std::string text;  // without comments
  index_t line;
  bool is_written, is_generic;
  index_limits limits;
};

class formula_text {
 public:
  /// Throws compile_error.
  formula_text(std::string list, std::string body, jit::options options);

  source_unit for_cpu(const body_kind& kind, bool ordered) const;
  source_unit for_gpu(const body_kind& kind, gpu_path path) const;

  /// Lines for an error message, since compilers find such a brace only in the generated text.
  std::string odd_braces() const;

  std::vector<declared_parameter> parameters;

 private:
  /// Defines `strata_body`, and ends with `rest`, after which `expression` can be used.
  std::string whole_text(const body_kind& kind, bool ordered, const std::string& rest,
                         const std::string& expression) const;

  jit::options options_;
  std::string definitions_;
};

}  // namespace strata::inline STRATA_ABI::detail

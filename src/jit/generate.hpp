// formula_text: turns the user's text of a jit::elementwise into a whole source for the CPU or the
// GPU, for one type of body.
#pragma once

#include "compiler.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr const char* formula_call = "jit::elementwise";

/// One parameter in the user's list.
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

  /// Lines for an error message that point out unmatched braces in the user's text. A compiler
  /// would notice such a brace only later, in the generated text.
  std::string unmatched_braces() const;

  std::vector<declared_parameter> parameters;

 private:
  /// A source that defines the type `strata_body` and ends with `rest`. The compiler can evaluate
  /// `expression` at its end.
  std::string whole_text(const body_kind& kind, bool ordered, const std::string& rest,
                         const std::string& expression) const;

  jit::options options_;
  std::string definitions_;
};

}  // namespace strata::inline STRATA_ABI::detail

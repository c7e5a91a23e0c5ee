// Writes the C++ source for a formula and one type of body. The user's parameters and body become
// headers of their own, so that the compiler's messages give line numbers within them.
#include "generate.hpp"

#include <cctype>
#include <sstream>

// Made by embed.py.
extern const unsigned char strata_cpu_prelude[], strata_gpu_prelude[];

namespace strata::inline STRATA_ABI::detail {
namespace {

/// Replaces the comments in a text with spaces, so that its line numbers stay the same.
std::string without_comments(std::string text) {
  for (std::size_t at = 0; (at = text.find('/', at)) != std::string::npos; ++at) {
    const char second = text[at + 1];
    if (second != '/' && second != '*') continue;
    const std::size_t end = second == '/' ? text.find('\n', at) : text.find("*/", at + 2);
    const std::size_t stop = end == std::string::npos ? text.size() : end + (second == '*' ? 2 : 0);
    for (std::size_t k = at; k != stop; ++k) text[k] = text[k] == '\n' ? '\n' : ' ';
  }
  return text;
}

/// What the words of a declaration say about its type. Without a known name, the type is taken for
/// an int, and the generated source checks that it holds as much.
index_limits limits_for(const std::vector<std::string>& words) {
  const auto has = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find_first_of(words, names) != words.end();
  };
  const bool is_unsigned =
      has({"unsigned", "uint8_t", "uint16_t", "uint32_t", "uint64_t", "size_t"});
  if (has({"long", "int64_t", "uint64_t", "size_t", "ptrdiff_t", "index_t", "coords", "auto",
           "float", "double"})) {
    return {is_unsigned ? 0 : -max_index, max_index};
  }
  const int bits = has({"char", "int8_t", "uint8_t"})      ? 8
                   : has({"short", "int16_t", "uint16_t"}) ? 16
                                                           : 32;
  const index_t count = index_t{1} << bits;
  return is_unsigned ? index_limits{0, count - 1} : index_limits{-count / 2, count / 2 - 1};
}

/// Splits a parameter list at the commas outside brackets. A parameter is written if, outside
/// brackets, it has a single & and no const.
std::vector<declared_parameter> parse_parameters(const std::string& given) {
  const std::string list = without_comments(given) + ",";
  std::vector<declared_parameter> all;
  std::string word;
  std::vector<std::string> words;
  std::size_t start = 0;
  int depth = 0;
  int ampersands = 0;
  bool is_const = false;
  bool is_generic = false;
  for (std::size_t k = 0; k != list.size() && depth >= 0; ++k) {
    const char c = list[k];
    if (std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_') {
      word += c;
      continue;
    }
    is_const = is_const || (depth == 0 && word == "const");
    is_generic = is_generic || word == "auto";
    words.push_back(std::exchange(word, {}));
    depth += c == '(' || c == '<' || c == '[' ? 1 : c == ')' || c == '>' || c == ']' ? -1 : 0;
    ampersands += depth == 0 && c == '&' ? 1 : 0;
    if (depth != 0 || c != ',') continue;
    const std::string text = list.substr(start, k - start);
    if (text.find_first_not_of(" \t\r\n") == std::string::npos)
      throw_compile_error(formula_call, "parameter " + std::to_string(all.size() + 1) +
                                            " is empty in \"" + given + "\"");
    const index_t line = 1 + std::count(list.data(), list.data() + start, '\n');
    all.push_back({text, line, std::exchange(ampersands, 0) == 1 && !is_const, is_generic,
                   limits_for(std::exchange(words, {}))});
    is_const = is_generic = false;
    start = k + 1;
  }
  if (depth != 0)
    throw_compile_error(formula_call, "the brackets do not match in \"" + given + "\"");
  return all;
}

/// Removes the -D flags, and returns them as #define lines to put after Strata's headers. On the
/// command line, a macro such as -DN=3 would break those headers.
std::string take_definitions(std::vector<std::string>& flags) {
  std::string lines;
  std::vector<std::string> others;
  for (auto flag = flags.begin(); flag != flags.end(); ++flag) {
    if (!flag->starts_with("-D") || (*flag == "-D" && flag + 1 == flags.end())) {
      others.push_back(*flag);
      continue;
    }
    std::string rest = *flag == "-D" ? *++flag : flag->substr(2);
    std::ranges::replace(rest, '\n', ' ');
    if (rest.find('=') == std::string::npos) rest += "=1";
    rest[rest.find('=')] = ' ';
    lines.append("#define ").append(rest).append("\n\n");
  }
  flags = others;
  return lines;
}

bool is_real(const std::string& type) {
  return type == "float" || type.ends_with("double") || type == "__half" || type == "__nv_bfloat16";
}

/// Defines strata_type_K for parameter K, from 1, and checks that the parameter can take it.
void write_type(std::ostream& out, int number, const slot_kind& slot, const declared_parameter& p) {
  const std::string type = "strata_type_" + std::to_string(number);
  const std::string declaration = "void(" + p.text + ")";
  const std::string at_parameter = "\n#line " + std::to_string(p.line) + " \"parameters\"\n";
  const bool is_position = slot.role == slot_kind::position;
  const std::string known = is_position ? "strata::coords<" + std::to_string(slot.size) + ">"
                            : slot.type != nullptr ? slot.type
                                                   : "";
  out << at_parameter << "using " << type << " = ";
  if (known.ends_with("long") && !known.ends_with("long long") && !p.is_generic) {
    out << "strata_glue::either<" << declaration << ", " << known << ", " << known
        << " long>::type;";
  } else if (!known.empty()) {
    out << known << ";";
  } else if (p.is_generic) {
    out << "strata_glue::bytes<" << slot.size << ", " << slot.alignment << ">;";
  } else {
    out << "strata_glue::declared<" << declaration << ">::type;" << at_parameter
        << "static_assert(strata_glue::laid_out<" << type << ", " << slot.size << ", "
        << slot.alignment << ">, \"operand " << number << " has structs of " << slot.size
        << " bytes aligned to " << slot.alignment << ", which parameter " << number
        << " is not\");";
  }
  if (known.empty() || p.is_generic) return;
  out << at_parameter << "static_assert(strata_glue::takes<" << declaration << ", "
      << (p.is_written ? "" : "const ") << type << ">, \"operand " << number << " gives " << known
      << ", which parameter " << number << " cannot take\");";
  const std::string declared = "strata_glue::declared<" + declaration + ">::type";
  if (is_real(known)) {
    out << at_parameter << "static_assert(!strata_glue::integer<" << declared << ">, \"operand "
        << number << " gives " << known << ", but parameter " << number
        << " is an integer: declare it as " << known
        << " and cast it in the body, or convert the operand with st::cast\");";
  } else if (!is_position && slot.role != slot_kind::scalar && slot.role != slot_kind::counter) {
    out << at_parameter << "static_assert(!strata_glue::integer<" << declared
        << "> || !strata_glue::integer<" << type << "> || sizeof(" << declared << ") >= sizeof("
        << type << "), \"operand " << number << " gives " << known
        << ", which might not fit parameter " << number
        << ": widen that, or convert the operand with st::cast\");";
  } else if (is_position) {
    out << at_parameter << "static_assert(strata_glue::holds<" << declared << ">(" << p.limits.least
        << "L, " << p.limits.greatest << "L), \"parameter " << number
        << " takes an index, so its type needs a plain name, such as long\");";
  }
}

std::string argument_for(int number, const slot_kind& slot, const declared_parameter& p) {
  const std::string type = "strata_type_" + std::to_string(number);
  if (slot.role == slot_kind::scalar) return "scalar<" + type + ">";
  if (slot.role == slot_kind::position) return "position<" + std::to_string(slot.size) + ">";
  if (slot.role == slot_kind::counter) return "counter";
  const char* const mode = slot.role == slot_kind::discarded ? "discard"
                           : p.is_written                    ? "write"
                                                             : "read";
  return "element<" + type + ", strata::detail::access::" + mode + ">";
}

/// Returns an #undef line for every word of a text, so that the user's macros cannot change it.
std::string without_macros_for(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, ' ');
  std::istringstream words(text);
  std::string lines;
  for (std::string word; words >> word;) {
    if (std::isalpha(static_cast<unsigned char>(word[0])) != 0) lines += "\n#undef " + word;
  }
  return lines;
}

std::string_view as_text(const unsigned char* embedded) {
  return reinterpret_cast<const char*>(embedded);
}

}  // namespace

formula_text::formula_text(std::string list, std::string body, jit::options options)
    : parameters(parse_parameters(list)),
      options_(normalized_options(formula_call, std::move(options))) {
  definitions_ = take_definitions(options_.flags);
  options_.headers.emplace_back("parameters", std::move(list) + "\n");
  // The last statement needs no semicolon.
  options_.headers.emplace_back("body", std::move(body) + "\n;\n");
}

std::string formula_text::unmatched_braces() const {
  std::string lines;
  for (const auto& [name, text] : options_.headers) {
    std::vector<int> open;
    int line = 1;
    int stray = 0;
    for (const char c : without_comments(text)) {
      if (c == '\n') ++line;
      if (c == '{') open.push_back(line);
      if (c == '}' && open.empty() && stray == 0) stray = line;
      if (c == '}' && !open.empty()) open.pop_back();
    }
    if (stray == 0 && open.empty()) continue;
    lines.append("\n").append(name).append(":").append(
        std::to_string(stray != 0 ? stray : open.back()));
    lines.append(": a brace here seems to have no partner");
  }
  return lines;
}

std::string formula_text::whole_text(const body_kind& kind, bool ordered, const std::string& rest,
                                     const std::string& expression) const {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  for (const slot_kind& slot : kind.slots) {
    const std::string_view type = slot.type != nullptr ? slot.type : "";
    if (type == "__half") out << "#include <cuda_fp16.h>\n";
    if (type == "__nv_bfloat16") out << "#include <cuda_bf16.h>\n";
  }
  out << "namespace strata_glue = strata::detail::generated;\n#line 1 \"generated\"\n"
      << definitions_ << R"(#include "preamble"
struct strata_function { STRATA_HD auto operator()(
#include "parameters"
) const {
#include "body"
} };)";
  std::string slots;
  for (int k = 0, track = 0; k != std::ssize(parameters); ++k) {
    const slot_kind& slot = kind.slots[k];
    write_type(out, k + 1, slot, parameters[k]);
    slots += ", strata::detail::slot<" + std::to_string(k) + ", " + std::to_string(track) +
             ", strata::detail::" + argument_for(k + 1, slot, parameters[k]) + ">";
    track += slot.role == slot_kind::position ? slot.size : slot.role == slot_kind::scalar ? 0 : 1;
  }
  const std::string tail =
      "using strata_body = strata::detail::body<strata_glue::checked<strata_function, " +
      std::string(ordered ? "true>" : "false>") + slots +
      ">;\nstatic_assert(sizeof(strata_body) == " + std::to_string(kind.size) +
      ", \"The compilers disagree on the size of a scalar.\");\n" + rest;
  out << without_macros_for(tail + expression) << "\n#line 100 \"generated\"\n" << tail;
  return out.str();
}

source_unit formula_text::for_cpu(const body_kind& kind, bool ordered) const {
  const char* const sets[] = {"baseline", "avx2", "avx512"};
  const std::string dense =
      std::string("strata_glue::versions<strata_body>::") + sets[static_cast<int>(best_isa())];
  return {
      formula_call, "strata-formula", as_text(strata_cpu_prelude),
      whole_text(kind, ordered,
                 "extern \"C\" __attribute__((visibility(\"default\"))) const strata_glue::entries "
                 "strata_entries{strata::detail::strided_rows<strata_body>, " +
                     (ordered ? "nullptr" : dense) + "};\n",
                 ""),
      options_};
}

source_unit formula_text::for_gpu(const body_kind& kind, gpu_path path) const {
  const std::string kernel = "strata::detail::kernel_for<strata::detail::gpu_path(" +
                             std::to_string(static_cast<int>(path)) + "), " +
                             std::to_string(kind.rank) + ", strata_body>()";
  return {formula_call,
          "strata-formula",
          as_text(strata_gpu_prelude),
          whole_text(kind, false, "", kernel),
          options_,
          kernel};
}

}  // namespace strata::inline STRATA_ABI::detail

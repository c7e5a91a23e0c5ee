// Zarr's metadata files as documents that can be changed and written back.
#pragma once

#include "directory.hpp"
#include "json.hpp"

namespace strata::inline STRATA_ABI::detail {

// Python writes NaN and Infinity bare, and `parse_json` turns them into strings. To write them back
// as they were, the strings that really have such a text get a control character meanwhile.
inline constexpr std::array<std::string_view, 3> bare_numbers{"NaN", "Infinity", "-Infinity"};

inline std::string with_replaced(const std::string& text, const std::string& from,
                                 const std::string& to) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(from, done)) != std::string::npos;
       done = at + from.size())
    result.append(text, done, at - done).append(to);
  return result.append(text, done);
}

/// Empty if there is no such file.
inline std::string text_of_file(const file_name& name, const std::filesystem::path& path) {
  if (::access(path.c_str(), F_OK) != 0) return {};
  const input_file in(name.call(), path);
  std::string text(in.size(), '\0');
  in.read(text.data(), 0, in.size());
  return text;
}

/// Null if there is no such file.
inline json read_document(const file_name& name, const std::filesystem::path& path) {
  std::string text = text_of_file(name, path);
  if (text.empty()) return {};
  for (const std::string_view word : bare_numbers)
    text =
        with_replaced(text, '"' + std::string(word) + '"', "\"\\u0001" + std::string(word) + '"');
  return naming({name.call(), path}, "", [&] { return parse_json(text); });
}

/// Throws io_error, with the cause alone, for text that is not UTF-8.
inline std::string document_text(const json& document) {
  std::string text;
  try {
    text = document.dump(2) + '\n';
  } catch (const json::exception&) {
    throw io_error("cannot have names that are not UTF-8");
  }
  for (const std::string_view word : bare_numbers) {
    const auto between = [&](std::string before, const char* after) {
      return before.append(word).append(after);
    };
    text = with_replaced(text, between(" \"", "\"\n"), between(" ", "\n"));
    text = with_replaced(text, between(" \"", "\",\n"), between(" ", ",\n"));
    text = with_replaced(text, between("\"\\u0001", "\""), between("\"", "\""));
  }
  return text;
}

/// A string that `document_text` writes as a string, whatever it says.
inline json exact_string(const std::string& text) {
  return std::ranges::count(bare_numbers, text) > 0 ? '\1' + text : text;
}

}  // namespace strata::inline STRATA_ABI::detail

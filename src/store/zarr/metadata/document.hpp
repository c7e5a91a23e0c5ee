// Reads Zarr's metadata files as JSON documents that can be edited and written back without
// changing their other values.
#pragma once

#include "../directory.hpp"
#include "json.hpp"

namespace strata::inline STRATA_ABI::detail {

// Python writes NaN and Infinity without quotes, and `parse_json` turns them into strings. To tell
// those from strings that really say "NaN", `read_document` puts the character U+0001 before the
// real strings. `document_text` then undoes both changes.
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

/// Gives null for an empty text. Throws io_error without a path.
inline json parse_document(std::string text) {
  if (text.empty()) return {};
  for (const std::string_view word : bare_numbers)
    text =
        with_replaced(text, '"' + std::string(word) + '"', "\"\\u0001" + std::string(word) + '"');
  return parse_json(text);
}

/// Parses a metadata file. Gives null if there is no such file.
inline json read_document(const file_name& name, const std::filesystem::path& path) {
  return with_path_in_errors({name.call(), path}, "",
                             [&] { return parse_document(read_metadata_text(name, path)); });
}

/// The text to write for a document. Throws io_error with `name` if a string is not UTF-8.
inline std::string document_text(const file_name& name, const json& document) {
  std::string text;
  try {
    text = document.dump(2) + '\n';
  } catch (const json::exception&) {
    name.refuse("cannot have names that are not UTF-8");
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

/// A JSON string that `document_text` writes in quotes even if it says "NaN" or "Infinity".
inline json exact_string(const std::string& text) {
  return std::ranges::count(bare_numbers, text) > 0 ? '\1' + text : text;
}

}  // namespace strata::inline STRATA_ABI::detail

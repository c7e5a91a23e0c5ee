// Parses and formats the header of a .npy file: a signature, a version, a length, and a Python
// dictionary. Errors are io_error without a path, which the caller adds.
#pragma once

#include <bit>
#include <charconv>
#include <string_view>
#include <vector>

#include "dtype.hpp"

namespace strata::inline STRATA_ABI::detail {

inline constexpr index_t npy_header_limit = 65536;  // bytes; NumPy itself stops at 10000
inline constexpr std::size_t npy_rank_limit = 64;   // NumPy's
inline constexpr std::string_view npy_signature = "\x93NUMPY";
inline constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';

struct npy_header {
  dtype type;
  bool swapped = false;  // whether the file's byte order differs from this machine's
  bool fortran_order = false;
  std::vector<index_t> shape;
  index_t data_offset = 0;
  int unfinished_updates = 0;  // the count in the update mark; see npy_version
};

/// The two bytes after the signature, which hold the format's version and Strata's *update mark*.
/// While writers update a file in place, the top bit is set and 13 spare bits count the writers.
/// NumPy does not know such a version, so it too refuses a file whose update was cut off.
struct npy_version {
  static constexpr index_t offset = 6;
  static constexpr int most_updates = (1 << 13) - 1;

  explicit npy_version(const char* bytes)
      : major_number(static_cast<unsigned char>(bytes[0])),
        minor_number(static_cast<unsigned char>(bytes[1])) {
    if (major_number < 0x80) return;
    unfinished_updates = (major_number & 0x7c) << 6 | minor_number;
    major_number &= 3;
    minor_number = 0;
  }

  void write_to(char* bytes) const {
    const int mark = unfinished_updates > 0 ? 0x80 | (unfinished_updates >> 6 & 0x7c) : 0;
    bytes[0] = static_cast<char>(major_number | mark);
    bytes[1] = static_cast<char>(unfinished_updates & 0xff);
  }

  int major_number, minor_number;
  int unfinished_updates = 0;
};

inline std::string shape_text(const std::vector<index_t>& shape) {
  return message(tuple_text{shape.data(), static_cast<int>(shape.size())}).c_str();
}

/// The bytes in an array of that shape, leaving out extents of 0. Throws io_error on overflow.
inline index_t checked_bytes(const std::vector<index_t>& shape, index_t element_size) {
  index_t bytes = element_size;
  for (const index_t extent : shape) {
    if (extent != 0 && __builtin_mul_overflow(bytes, extent, &bytes))
      throw io_error("has shape " + shape_text(shape) + ", more bytes than 64 bits can count");
  }
  return bytes;
}

/// NumPy's code for a type in the byte order '<' or '>', such as "<f4". Zarr 2 uses these too.
inline std::string type_code(dtype type, char order = native_order) {
  return std::string{type.size == 1 ? '|' : order, type.kind} + std::to_string(type.size);
}

/// Parses the header's dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)}.
class npy_dictionary {
 public:
  explicit npy_dictionary(std::string_view text) : rest_(text) {}

  void read_into(npy_header& header) {
    unsigned seen = 0;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        seen |= 1U;
        read_type(header);
      } else if (key == "fortran_order") {
        seen |= 2U;
        header.fortran_order = accept("True");
        if (!header.fortran_order) expect("False");
      } else if (key == "shape") {
        seen |= 4U;
        header.shape = tuple();
      } else {
        malformed("the key descr, fortran_order or shape");
      }
      if (!accept(",") && !rest_.starts_with('}')) malformed("a comma");
    }
    skip_spaces();
    if (seen != 7 || !rest_.empty()) malformed("descr, fortran_order and shape, and nothing more");
  }

 private:
  [[noreturn]] static void malformed(std::string_view expected) {
    throw io_error("has a malformed header: expected " + std::string(expected));
  }

  void skip_spaces() {
    rest_.remove_prefix(lesser(rest_.size(), rest_.find_first_not_of(" \t\r\n")));
  }

  /// Skips `word` if it comes next, and returns whether it did.
  bool accept(std::string_view word) {
    skip_spaces();
    const bool found = rest_.starts_with(word);
    if (found) rest_.remove_prefix(word.size());
    return found;
  }

  void expect(std::string_view word) {
    if (!accept(word)) malformed(word);
  }

  std::string_view quoted() {
    accept("u");  // Python 2's mark of a text string
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) malformed("a quoted string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::vector<index_t> tuple() {
    std::vector<index_t> values;
    expect("(");
    while (!accept(")")) {
      if (values.size() == npy_rank_limit) throw io_error("has more than 64 axes");
      index_t value = 0;
      const auto [end, problem] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
      if (problem != std::errc() || value < 0) malformed("an extent from 0 to 2^63 - 1");
      rest_.remove_prefix(end - rest_.data());
      values.push_back(value);
      accept("L");  // Python 2's mark of a long integer
      if (!accept(",") && !rest_.starts_with(')')) malformed("a comma");
    }
    return values;
  }

  void read_type(npy_header& header) {
    if (accept("[")) throw io_error("has a structured element type; save each field on its own");
    const std::string_view whole = quoted();
    std::string_view code = whole;
    const char order = code.find_first_of("<>|=") == 0 ? code[0] : '\0';
    if (order != '\0') code.remove_prefix(1);
    if (code.starts_with('O')) throw io_error("holds pickled Python objects, not numbers");
    header.type = {};
    if (code.size() >= 2) {
      const char* const end = code.data() + code.size();
      if (std::from_chars(code.data() + 1, end, header.type.size).ptr == end)
        header.type.kind = code[0];
    }
    if (!header.type.is_supported()) {
      throw io_error("has the unsupported element type " + std::string(whole.substr(0, 32)));
    }
    header.swapped = (order == '<' || order == '>') && order != native_order;
  }

  std::string_view rest_;
};

/// Parses the header in `start`, the first bytes of a file. Checks that a file of `file_bytes` is
/// long enough for the data.
inline npy_header parse_npy_header(std::string_view start, index_t file_bytes) {
  if (!npy_signature.starts_with(start.substr(0, npy_signature.size()))) {
    throw io_error("is not a .npy file");
  }
  const auto need = [&](index_t bytes) {
    if (std::ssize(start) < bytes) throw io_error("is truncated inside its header");
  };
  need(8);
  const auto byte = [&](index_t i) -> index_t { return static_cast<unsigned char>(start[i]); };
  const npy_version version(start.data() + npy_version::offset);
  if (version.major_number < 1 || version.major_number > 3 || version.minor_number != 0) {
    throw io_error(message("has the unknown format version ", byte(6), ".", byte(7)).c_str());
  }
  const index_t prefix = version.major_number == 1 ? 10 : 12;
  need(prefix);
  index_t length = 0;
  for (index_t i = prefix - 1; i >= 8; --i) length = length * 256 + byte(i);
  if (prefix + length > npy_header_limit) {
    throw io_error(
        message("has a header of ", length, " bytes, but the limit is ", npy_header_limit).c_str());
  }
  npy_header header;
  header.unfinished_updates = version.unfinished_updates;
  header.data_offset = prefix + length;
  need(header.data_offset);
  npy_dictionary(start.substr(prefix, length)).read_into(header);

  const index_t bytes = checked_bytes(header.shape, header.type.size);
  const index_t present = file_bytes - header.data_offset;
  if (bytes > present &&
      std::find(header.shape.begin(), header.shape.end(), 0) == header.shape.end()) {
    throw io_error("is truncated: shape " + shape_text(header.shape) +
                   message(" needs ", bytes, " bytes of data, but it has ", present).c_str());
  }
  return header;
}

/// A header of version 1.0 for C order, padded as NumPy pads it.
inline std::string format_npy_header(dtype type, const std::vector<index_t>& shape) {
  std::string text = "{'descr': '" + type_code(type) +
                     "', 'fortran_order': False, 'shape': " + shape_text(shape) + ", }";
  const index_t prefix = 10;
  const index_t length = round_up(prefix + std::ssize(text) + 1, 64) - prefix;
  text.resize(length - 1, ' ');
  return std::string(npy_signature) + '\1' + '\0' + static_cast<char>(length % 256) +
         static_cast<char>(length / 256) + text + '\n';
}

}  // namespace strata::inline STRATA_ABI::detail

// Checks the header of a classic netCDF file (CDF-1, 2 or 5) before libnetcdf sees it. libnetcdf
// trusts the header: it allocates whatever the counts ask for, and reads missing data as zeros.
#pragma once

#include <array>
#include <strata/io/file.hpp>
#include <vector>

namespace strata::inline STRATA_ABI::detail {

class classic_header {
 public:
  /// Throws io_error if the file is a classic one that is damaged or truncated.
  static void check(const input_file& in) {
    std::array<char, 4> magic{};
    in.read(magic.data(), 0, lesser(in.size(), std::ssize(magic)));
    const char version = magic[3];
    if (std::string_view(magic.data(), 3) != "CDF") return;
    if (version != 1 && version != 2 && version != 5)
      in.refuse("is truncated or damaged: it is no classic netCDF file of version 1, 2 or 5");
    const index_t needed = classic_header(in, version).end_of_data();
    if (needed <= in.size()) return;
    in.refuse("is truncated: it has " + std::to_string(in.size()) +
              " bytes, but its header needs " + std::to_string(needed));
  }

 private:
  static constexpr index_t longest_name = 256;
  static constexpr index_t most_axes = 1024;

  struct variable {
    index_t start = 0;
    index_t bytes = 0;  // of the whole variable, or of one record if it has records
    bool has_records = false;
  };

  classic_header(const input_file& in, int version)
      : in_(in), count_bytes_(version == 5 ? 8 : 4), offset_bytes_(version == 1 ? 4 : 8) {
    records_ = number(count_bytes_);
    for (index_t n = list_length(10, "dimensions"); n > 0; --n) {
      skip_name();
      dimensions_.push_back(number(count_bytes_));
    }
    skip_attributes();
    for (index_t n = list_length(11, "variables"); n > 0; --n) read_variable();
  }

  // Sizes saturate at max_index, which is larger than any file.
  static index_t sum(index_t a, index_t b) { return a > max_index - b ? max_index : a + b; }
  static index_t times(index_t a, index_t b) {
    return b != 0 && a > max_index / b ? max_index : a * b;
  }
  static index_t padded(index_t bytes) { return sum(bytes, -bytes & 3); }

  [[noreturn]] void refuse(const std::string& cause) const {
    in_.refuse("is truncated or damaged: its header " + cause);
  }

  /// Reads the next number, which is big-endian.
  index_t number(int bytes) {
    if (position_ > in_.size() - bytes) refuse("is cut off");
    if (position_ + bytes > buffer_end_) {
      buffer_start_ = position_;
      buffer_end_ = lesser(position_ + std::ssize(buffer_), in_.size());
      in_.read(buffer_.data(), buffer_start_, buffer_end_ - buffer_start_);
    }
    std::uint64_t value = 0;
    for (int k = 0; k < bytes; ++k)
      value = value << 8 | static_cast<unsigned char>(buffer_[position_++ - buffer_start_]);
    if (value > std::uint64_t{max_index}) refuse("has a negative count or offset");
    return static_cast<index_t>(value);
  }

  /// Reads a count of `things` that take at least `each` bytes, and checks that the file has room.
  index_t count(index_t each, const char* things, index_t most = max_index) {
    const index_t n = number(count_bytes_);
    if (n > lesser(most, (in_.size() - position_) / each))
      refuse("counts " + std::to_string(n) + ' ' + things + ", more than the file can hold");
    return n;
  }

  /// Reads the start of a list, which is a tag that names its kind and then a count.
  index_t list_length(index_t tag, const char* things) {
    const index_t found = number(4);
    const index_t n = count(12, things);
    if (n != 0 && found != tag) refuse(std::string("lacks the list of ") + things);
    return n;
  }

  void skip_name() {
    const index_t bytes = count(1, "bytes in a name", longest_name);
    if (bytes == 0) refuse("has an empty name");
    position_ += padded(bytes);
  }

  /// Reads a type's code, and returns the size of its elements.
  index_t type_size() {
    constexpr std::array sizes{1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    const index_t type = number(4);
    if (type < 1 || type > std::ssize(sizes))
      refuse("has the unknown type " + std::to_string(type));
    return sizes[type - 1];
  }

  void skip_attributes() {
    for (index_t n = list_length(12, "attributes"); n > 0; --n) {
      skip_name();
      const index_t each = type_size();
      const index_t values = count(each, "values in an attribute");
      position_ += padded(values * each);
    }
  }

  void read_variable() {
    skip_name();
    variable v{0, 1};
    const index_t rank = count(count_bytes_, "axes of a variable", most_axes);
    for (index_t k = 0; k < rank; ++k) {
      const index_t axis = number(count_bytes_);
      if (axis >= std::ssize(dimensions_)) refuse("uses a dimension that it does not define");
      const bool is_unlimited = dimensions_[axis] == 0;
      if (is_unlimited && k > 0) refuse("has an unlimited axis that is not a variable's first");
      v.has_records = v.has_records || is_unlimited;
      if (!is_unlimited) v.bytes = times(v.bytes, dimensions_[axis]);
    }
    skip_attributes();
    v.bytes = times(v.bytes, type_size());
    position_ += count_bytes_;  // skips the stored size, which is wrong for large variables
    v.start = number(offset_bytes_);
    if (v.bytes == max_index) refuse("has a variable of more bytes than 64 bits can count");
    variables_.push_back(v);
  }

  /// Where the last element of any variable ends.
  index_t end_of_data() const {
    // A record holds a slice of each record variable, padded unless there is only one.
    const bool is_padded = std::ranges::count(variables_, true, &variable::has_records) > 1;
    index_t record_bytes = 0;
    for (const variable& v : variables_) {
      if (v.has_records) record_bytes = sum(record_bytes, is_padded ? padded(v.bytes) : v.bytes);
    }
    index_t end = 0;
    for (const variable& v : variables_) {
      if (v.has_records && records_ == 0) continue;
      if (v.start < position_) refuse("overlaps the data of a variable");
      const index_t skipped = v.has_records ? times(records_ - 1, record_bytes) : 0;
      end = greater(end, sum(sum(v.start, skipped), v.bytes));
    }
    return end;
  }

  const input_file& in_;
  int count_bytes_, offset_bytes_;
  index_t position_ = 4;
  std::array<char, 8192> buffer_{};
  index_t buffer_start_ = 0, buffer_end_ = 0;
  index_t records_ = 0;
  std::vector<index_t> dimensions_;
  std::vector<variable> variables_;
};

}  // namespace strata::inline STRATA_ABI::detail

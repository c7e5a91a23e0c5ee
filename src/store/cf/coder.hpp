// Decodes stored elements into the type that the caller asked for, and encodes them again. It
// unpacks values and turns missing ones into NaN, as xarray does.
#pragma once

#include <strata/io/load_options.hpp>

#include "../chunk_grid.hpp"
#include "reading.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The bytes of one element of any type.
using element_bytes = std::array<char, 16>;

/// `value` as an element of an integer or real type, or nullopt if it is out of range. Reals are
/// rounded to the nearest; a value for an integer type must be whole.
inline std::optional<element_bytes> element_for(exact_number value, dtype type) {
  element_bytes bytes{};
  const auto holding = [&](auto element) {
    std::memcpy(bytes.data(), &element, sizeof element);
    return std::optional(bytes);
  };
  if (type.kind == 'f') {
    const auto real = static_cast<double>(value);
    if (type.size == 8) return holding(real);
    if (float single = 0; type.size == 4)
      return convert_value(value, single) ? holding(single) : std::nullopt;
    const stored_half half = stored_half::nearest(real);
    return std::isfinite(half.value()) || !std::isfinite(real) ? holding(half) : std::nullopt;
  }
  const auto half_range = static_cast<exact_number>(std::uint64_t{1} << (8 * type.size - 1));
  const exact_number least = type.kind == 'i' ? -half_range : 0;
  if (!(value >= least && value < least + 2 * half_range)) return std::nullopt;
  const std::uint64_t bits = value < 0
                                 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value))
                                 : static_cast<std::uint64_t>(value);
  return type.size == 1   ? holding(static_cast<std::uint8_t>(bits))
         : type.size == 2 ? holding(static_cast<std::uint16_t>(bits))
         : type.size == 4 ? holding(static_cast<std::uint32_t>(bits))
                          : holding(bits);
}

/// Converts between the `stored` and the `wanted` type, and applies all of the attributes in `cf`.
/// It recognises missing values by their stored bits. Only packed values pass through a double, so
/// 64-bit integers stay exact. Members throw io_error.
class cf_coder {
 public:
  cf_coder(file_name name, dtype stored, const element_request& wanted, cf_attributes cf)
      : name_(std::move(name)), held_(stored), wanted_(wanted), cf_(std::move(cf)) {
    if (cf_.is_unsigned && held_.is_integer()) held_.kind = *cf_.is_unsigned ? 'u' : 'i';
    for (const exact_number value : cf_.missing) add_missing_value(value, stored);
    const double nan = std::numeric_limits<double>::quiet_NaN();
    has_nan_ = from_doubles(&nan, nan_.data(), 1) == 1;
    if (!fill_ && held_.kind == 'f') fill_ = element_for(nan, held_);
  }

  /// The type of the stored values. _Unsigned may give it another sign than the file's type.
  dtype held() const { return held_; }
  bool changes_nothing() const { return keeps_values() && missing_bits_.empty(); }

  /// Decodes `count` elements. `from` may equal `to` if both types have the same size.
  void decode(const char* from, char* to, index_t count) const {
    for (index_t done = 0; done < count; done += batch) {
      const index_t n = lesser(batch, count - done);
      std::string misfit;
      if (decode_batch(from + done * held_.size, to + done * wanted_.size, n, misfit) < n)
        name_.refuse("holds " + misfit + ", which does not fit in " + wanted_.type.name());
    }
  }

  /// Whether these elements can be stored as they are: the same type, and none missing or NaN.
  bool stores_unchanged(const char* from, index_t count) const {
    if (!keeps_values()) return false;
    std::array<double, batch> values;
    flags missing;
    for (index_t done = 0; done < count; done += batch) {
      const index_t n = lesser(batch, count - done);
      convert_elements(held_, from + done * held_.size, values.data(), n);
      if (find_missing(from + done * held_.size, n, missing) ||
          std::any_of(values.begin(), values.begin() + n, [](double v) { return std::isnan(v); }))
        return false;
    }
    return true;
  }

  /// Encodes the elements at `from` over the old elements in `stored`. An old element that already
  /// decodes to its new value keeps its bits, which decoding and encoding again might change.
  void update(const char* from, char* stored, index_t count) const {
    alignas(16) std::array<char, batch * sizeof(element_bytes)> before;
    std::array<exact_number, batch> values;
    const int size = wanted_.size;
    while (count > 0) {
      std::string misfit;
      const index_t decoded = decode_batch(stored, before.data(), lesser(batch, count), misfit);
      const index_t n = misfit.empty() ? decoded : decoded + 1;
      convert_elements(wanted_.type, from, values.data(), n);
      for (index_t i = 0; i < n; ++i) {
        if (i == decoded || std::memcmp(from + i * size, &before[i * size], size) != 0)
          std::memcpy(stored + i * held_.size, encode(values[i]).data(), held_.size);
      }
      from += n * size;
      stored += n * held_.size;
      count -= n;
    }
  }

 private:
  static constexpr index_t batch = 1024;  // elements, whose buffers stay in the CPU's cache
  using flags = std::array<unsigned char, batch>;

  /// Calls `work` with an unsigned integer of that size, so that its loops can be vectorised.
  template <class Work>
  static void with_bits(int size, const Work& work) {
    size == 1   ? work(std::uint8_t{})
    : size == 2 ? work(std::uint16_t{})
    : size == 4 ? work(std::uint32_t{})
                : work(std::uint64_t{});
  }

  /// Overwrites each flagged element of `data` with `element`.
  static void set_where(const flags& where, const element_bytes& element, int size, char* data,
                        index_t count) {
    if (size == sizeof element) {
      for (index_t i = 0; i < count; ++i) {
        if (where[i] != 0) std::memcpy(data + i * size, element.data(), size);
      }
      return;
    }
    with_bits(size, [&]<class Bits>(Bits value) {
      std::memcpy(&value, element.data(), sizeof value);
      for (index_t i = 0; i < count; ++i) {
        Bits bits;
        std::memcpy(&bits, data + i * sizeof bits, sizeof bits);
        bits = where[i] != 0 ? value : bits;
        std::memcpy(data + i * sizeof bits, &bits, sizeof bits);
      }
    });
  }

  bool keeps_values() const { return held_ == wanted_.type && !cf_.is_packed(); }

  /// Records the bits of a missing value, unless the stored type cannot hold that value. Under
  /// _Unsigned, files give the value with either sign, so both are tried.
  void add_missing_value(exact_number value, dtype stored) {
    if (held_.is_integer() && value != std::trunc(value)) return;
    std::optional<element_bytes> pattern = element_for(value, held_);
    if (!pattern) pattern = element_for(value, stored);
    if (!pattern) return;
    if (!fill_) fill_ = pattern;
    if (std::isnan(value) || std::ranges::count(missing_bits_, *pattern) > 0) return;
    missing_bits_.push_back(*pattern);
    if (value == 0) add_missing_value(-value, stored);  // a real zero has two signs
    // xarray writes netCDF's usual int64 fill value through a double, which rounds it to -2^63.
    if (held_.is_integer() && static_cast<double>(value) == -0x1p63)
      add_missing_value(-0x1p63, stored);
  }

  /// Flags the missing elements, and returns whether there are any. If not, `missing` may be unset.
  bool find_missing(const char* stored, index_t count, flags& missing) const {
    if (missing_bits_.empty()) return false;
    std::fill_n(missing.begin(), count, 0);
    with_bits(held_.size, [&]<class Bits>(Bits pattern) {
      for (const element_bytes& bytes : missing_bits_) {
        std::memcpy(&pattern, bytes.data(), sizeof pattern);
        for (index_t i = 0; i < count; ++i) {
          Bits bits;
          std::memcpy(&bits, stored + i * sizeof bits, sizeof bits);
          missing[i] |= bits == pattern ? 1 : 0;
        }
      }
    });
    return std::memchr(missing.data(), 1, count) != nullptr;
  }

  index_t from_doubles(const double* values, char* to, index_t count) const {
    return wanted_.convert(dtype_of<double>(), reinterpret_cast<const char*>(values), to, count);
  }

  /// Multiplies and adds in separate loops. One loop might use a fused multiply-add, which rounds
  /// differently from NumPy.
  template <class Real>
  void unpack(double* values, index_t count) const {
    const auto factor = static_cast<Real>(cf_.scale.value_or(1));
    const auto offset = static_cast<Real>(cf_.offset.value_or(0));
    for (index_t i = 0; i < count; ++i) values[i] = static_cast<Real>(values[i]) * factor;
    for (index_t i = 0; i < count && cf_.offset; ++i)
      values[i] = static_cast<Real>(values[i]) + offset;
  }

  /// Decodes up to `batch` elements, and returns how many. It stops at the first value that does
  /// not fit in the wanted type, and puts that value's text in `misfit`.
  index_t decode_batch(const char* from, char* to, index_t count, std::string& misfit) const {
    flags missing;
    const bool has_missing = find_missing(from, count, missing);
    if (has_missing && !has_nan_) {
      misfit = "nan";
      count = std::find(missing.begin(), missing.begin() + count, 1) - missing.begin();
    }
    std::array<double, batch> values;
    char* const buffer = reinterpret_cast<char*>(values.data());
    dtype type = held_;
    if (cf_.is_packed()) {
      convert_elements(held_, from, values.data(), count);
      cf_.in_float ? unpack<float>(values.data(), count) : unpack<double>(values.data(), count);
      type = dtype_of<double>();
      from = buffer;
    }
    if (type == wanted_.type) {
      if (from != to) std::memcpy(to, from, count * type.size);
    } else {
      if (from != buffer && (has_missing || from == to))
        from = static_cast<char*>(std::memcpy(buffer, from, count * type.size));
      // A missing value need not fit in the wanted type, so it is converted as 0.
      if (has_missing) set_where(missing, {}, type.size, buffer, count);
      const index_t fitted = wanted_.convert(type, from, to, count);
      if (fitted < count) misfit = value_text(type, from + fitted * type.size);
      count = fitted;
    }
    if (has_missing) set_where(missing, nan_, wanted_.size, to, count);
    return count;
  }

  element_bytes encode(exact_number value) const {
    if (std::isnan(value)) {
      if (fill_) return *fill_;
      name_.refuse("cannot store nan: it holds " + held_.name() + ", and has no _FillValue");
    }
    exact_number packed = value;
    if (cf_.is_packed())
      packed = (static_cast<double>(value) - cf_.offset.value_or(0)) / cf_.scale.value_or(1);
    if (held_.is_integer()) packed = std::rint(packed);
    const std::optional<element_bytes> element = element_for(packed, held_);
    if (element && std::ranges::find(missing_bits_, *element) == missing_bits_.end())
      return *element;
    std::array<char, 96> text;
    std::snprintf(text.data(), text.size(), packed == value ? "%.10Lg" : "%.10Lg as %.10Lg", value,
                  packed);
    name_.refuse("cannot store " + std::string(text.data()) +
                 (element ? ", which marks missing values; write NaN for those"
                          : ", which does not fit in " + held_.name()));
  }

  file_name name_;
  dtype held_;
  element_request wanted_;
  cf_attributes cf_;
  std::vector<element_bytes> missing_bits_;  // the stored elements that mean a missing value
  std::optional<element_bytes> fill_;        // the stored element that NaN becomes
  alignas(16) element_bytes nan_{};          // of the wanted type
  bool has_nan_ = false;
};

}  // namespace strata::inline STRATA_ABI::detail

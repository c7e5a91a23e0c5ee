// Shuffle, delta and bit rounding, as numcodecs and HDF5 define them.
#include "filters.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// With a constant size, the compiler turns these loops into vector shuffles.
template <int Size>
STRATA_VECTORISED void shuffle_sized(bool encodes, std::size_t given_size, std::size_t count,
                                     const char* __restrict from, char* __restrict to) {
  const std::size_t size = Size != 0 ? Size : given_size;
  for (std::size_t i = 0; encodes && i < count; ++i) {
    for (std::size_t k = 0; k < size; ++k) to[k * count + i] = from[i * size + k];
  }
  for (std::size_t i = 0; !encodes && i < count; ++i) {
    for (std::size_t k = 0; k < size; ++k) to[i * size + k] = from[k * count + i];
  }
}

/// Calls `work` with a value of the type that does arithmetic as NumPy does on elements of `type`.
/// That of integers is unsigned, so that it wraps around.
template <class Work>
void with_arithmetic_type(dtype type, const Work& work) {
  if (type.kind == 'f') return type.size == 4 ? work(float{}) : work(double{});
  type.size == 1   ? work(std::uint8_t{})
  : type.size == 2 ? work(std::uint16_t{})
  : type.size == 4 ? work(std::uint32_t{})
                   : work(std::uint64_t{});
}

template <class T>
T element_at(const char* data, bool swapped) {
  std::array<char, sizeof(T)> bytes;
  swapped ? std::reverse_copy(data, data + sizeof(T), bytes.begin())
          : std::copy_n(data, sizeof(T), bytes.begin());
  return std::bit_cast<T>(bytes);
}

template <class T>
void set_element(char* data, bool swapped, T value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
  swapped ? std::reverse_copy(bytes.begin(), bytes.end(), data)
          : std::copy(bytes.begin(), bytes.end(), data);
}

/// Sums differences of type Stored into elements of type T. Both are integers, or both reals.
template <class T, class Stored>
void sum_differences(const byte_codec& c, const char* from, char* to, std::size_t count) {
  std::common_type_t<T, Stored> sum{};
  for (std::size_t i = 0; i < count; ++i) {
    const auto stored = element_at<Stored>(from + i * sizeof(Stored), c.stored.swapped);
    auto term = static_cast<decltype(sum)>(stored);
    if constexpr (std::is_integral_v<Stored>) {
      if (c.stored.type.kind == 'i')  // NOLINTNEXTLINE(bugprone-signed-char-misuse): a number
        term = static_cast<decltype(sum)>(static_cast<std::make_signed_t<Stored>>(stored));
    }
    sum = i == 0 ? term : static_cast<decltype(sum)>(sum + term);
    set_element(to + i * sizeof(T), c.elements.swapped, static_cast<T>(sum));
  }
}

}  // namespace

void shuffle_bytes(bool encodes, int element_size, byte_span from, char* to) {
  const std::size_t count = from.size() / element_size;
  const auto shuffle = element_size == 1   ? shuffle_sized<1>
                       : element_size == 2 ? shuffle_sized<2>
                       : element_size == 4 ? shuffle_sized<4>
                       : element_size == 8 ? shuffle_sized<8>
                                           : shuffle_sized<0>;
  shuffle(encodes, element_size, count, from.data(), to);
  std::ranges::copy(from.subspan(count * element_size), to + count * element_size);
}

std::size_t run_delta(const byte_codec& c, bool encodes, byte_span from, byte_span room) {
  const std::size_t in_size = encodes ? c.elements.type.size : c.stored.type.size;
  const std::size_t out_size = encodes ? c.stored.type.size : c.elements.type.size;
  const std::size_t count = from.size() / in_size;
  if (count * in_size != from.size() || count * out_size > room.size())
    throw io_error("delta: the data has the wrong length");
  with_arithmetic_type(c.elements.type, [&]<class T>(T previous) {
    if (!encodes) {
      return with_arithmetic_type(c.stored.type, [&]<class Stored>(Stored) {
        if constexpr (std::is_integral_v<T> == std::is_integral_v<Stored>)
          sum_differences<T, Stored>(c, from.data(), room.data(), count);
      });
    }
    for (std::size_t i = 0; i < count; ++i) {
      const T value = element_at<T>(from.data() + i * sizeof(T), c.elements.swapped);
      set_element(room.data() + i * sizeof(T), c.stored.swapped, static_cast<T>(value - previous));
      previous = value;
    }
  });
  return count * out_size;
}

void round_bits(const byte_codec& c, byte_span from, char* to) {
  const int size = c.elements.type.size;
  const int mantissa_bits = size == 2 ? 10 : size == 4 ? 23 : 52;
  const int dropped = mantissa_bits - lesser(c.level, mantissa_bits);
  with_arithmetic_type({'u', size}, [&]<class Bits>(Bits) {
    if constexpr (std::is_integral_v<Bits>) {
      const std::uint64_t low = (std::uint64_t{1} << dropped) - 1;
      const std::uint64_t exponent = static_cast<Bits>(~0UL) >> 1 >> mantissa_bits << mantissa_bits;
      for (std::size_t at = 0; at + size <= from.size(); at += size) {
        std::uint64_t bits = element_at<Bits>(from.data() + at, c.elements.swapped);
        // Rounding could turn a NaN into a number.
        if (dropped > 0 && (bits & exponent) != exponent)
          bits = (bits + (bits >> dropped & 1) + low / 2) & ~low;
        set_element(to + at, c.elements.swapped, static_cast<Bits>(bits));
      }
    }
  });
}

}  // namespace strata::inline STRATA_ABI::detail

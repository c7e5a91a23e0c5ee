// The attributes of a variable or a data set, such as "units", in one form for all formats, and
// what else a file says about a variable.
#pragma once

#include <iosfwd>
#include <limits>
#include <map>
#include <variant>
#include <vector>

#include "../support/handle.hpp"
#include "dtype.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// Holds any double and any 64-bit integer without rounding.
using exact_number = long double;
static_assert(std::numeric_limits<exact_number>::digits >= 64);

/// std::monostate stands for anything else, such as a netCDF record.
using attribute_value = std::variant<std::monostate, exact_number, std::string>;

struct attribute_data {
  /// The attribute's text, or an empty string if it is not a single text.
  std::string text() const {
    if (is_list || values.empty()) return "";
    const auto* const only = std::get_if<std::string>(values.data());
    return only != nullptr ? *only : "";
  }

  std::vector<attribute_value> values;
  bool is_list = false;       // if not, `values` has one entry, or none for JSON's null
  dtype type;                 // of the numbers; its size is 0 if there are none
  std::string stored_type{};  // of the variable that it was read from, if it was
};

template <class T>
concept attribute_element =
    std::is_arithmetic_v<T> || std::is_convertible_v<const T&, std::string_view>;

template <class T>
inline constexpr bool is_vector = false;
template <class T, class Allocator>
inline constexpr bool is_vector<std::vector<T, Allocator>> = true;

/// Names for a message, such as "lat, lon, tas".
inline std::string listed_names(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : ", ") + name;
  return names.empty() ? "nothing" : text.substr(0, 400);
}

}  // namespace detail

/// A text, a number, or a list of either. A number keeps its type in a netCDF file.
class attribute {
 public:
  attribute() = default;
  explicit attribute(detail::attribute_data data) : own_(std::move(data)) {}

  template <detail::attribute_element T>
  attribute(const T& single) {
    add(single);
  }
  template <detail::attribute_element T>
  attribute(const std::vector<T>& list) {
    own_.is_list = true;
    for (const T& each : list) add(each);
  }
  template <detail::attribute_element T>
  attribute(std::initializer_list<T> list) : attribute(std::vector<T>(list)) {}

  /// Whether both have the same values, whatever their types.
  friend bool operator==(const attribute& a, const attribute& b) {
    return a.own_.values == b.own_.values;
  }

  /// Prints the values, with commas between them.
  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                                      const attribute& a) {
    const char* separator = "";
    for (const detail::attribute_value& one : a.own_.values) {
      out << separator;
      separator = ", ";
      if (const auto* const text = std::get_if<std::string>(&one)) out << *text;
      const auto* const number = std::get_if<detail::exact_number>(&one);
      if (number == nullptr) continue;
      if (a.own_.type.kind == 'f') {
        out << *number;
      } else {
        *number < 0 ? out << static_cast<std::int64_t>(*number)
                    : out << static_cast<std::uint64_t>(*number);
      }
    }
    return out;
  }

 private:
  friend struct detail::internals;

  template <class T>
  void add(const T& one) {
    if constexpr (std::is_arithmetic_v<T>) {
      own_.values.emplace_back(static_cast<detail::exact_number>(one));
      own_.type = std::is_same_v<T, bool> ? detail::dtype{'i', 1}
                  : sizeof(T) > 8         ? detail::dtype{'f', 8}
                                          : detail::dtype_of<T>();
    } else {
      own_.values.emplace_back(std::string(std::string_view(one)));
    }
  }

  detail::attribute_data own_;
};

/// Attributes by name. It is a `std::map`, with one more member.
class attribute_map : public std::map<std::string, attribute> {
 public:
  using map::map;

  /// An attribute as a `std::string`, a number, or a `std::vector` of either. One value counts as a
  /// list of one, and the other way round. Throws io_error if there is no such attribute, or if T
  /// cannot hold it; a real T may round it.
  template <class T>
  T get(const std::string& name) const {
    const auto found = find(name);
    if (found == end()) {
      std::vector<std::string> names;
      for (const auto& entry : *this) names.push_back(entry.first);
      throw io_error("attributes.get: there is no attribute \"" + name + "\"; there " +
                     (empty() ? "are none" : "are " + detail::listed_names(names)));
    }
    const std::vector<detail::attribute_value>& values =
        detail::internals::of(found->second).values;
    if constexpr (detail::is_vector<T>) {
      T list;
      list.reserve(values.size());
      for (const detail::attribute_value& one : values)
        list.push_back(convert<typename T::value_type>(name, one));
      return list;
    } else {
      if (values.size() != 1)
        refuse(name, "has " + std::to_string(values.size()) + " values, so ask for a std::vector");
      return convert<T>(name, values[0]);
    }
  }

 private:
  [[noreturn]] static void refuse(const std::string& name, const std::string& cause) {
    throw io_error("attributes.get: \"" + name + "\" " + cause);
  }

  template <class T>
  static T convert(const std::string& name, const detail::attribute_value& one) {
    static_assert(std::is_arithmetic_v<T> || std::is_same_v<T, std::string>,
                  "An attribute is a std::string, a number, or a std::vector of either.");
    if constexpr (std::is_arithmetic_v<T>) {
      const auto* const number = std::get_if<detail::exact_number>(&one);
      if (number == nullptr) refuse(name, "is not a number");
      constexpr auto lowest = static_cast<detail::exact_number>(std::numeric_limits<T>::lowest());
      constexpr auto highest = static_cast<detail::exact_number>(std::numeric_limits<T>::max());
      const bool is_in_range = *number >= lowest && *number <= highest;
      if (std::is_integral_v<T> ? !is_in_range || *number != std::trunc(*number)
                                : !is_in_range && std::isfinite(*number)) {
        refuse(name, "is " + std::to_string(*number) + ", which " + detail::dtype_of<T>().name() +
                         " cannot hold");
      }
      return static_cast<T>(*number);
    } else {
      const auto* const text = std::get_if<std::string>(&one);
      if (text == nullptr) refuse(name, "is not text");
      return *text;
    }
  }
};

/// What a netCDF file or a Zarr store says about a variable.
struct variable_info {
  std::vector<index_t> shape;
  std::string dtype;                    ///< NumPy's name for the stored type, such as "float32".
  std::vector<std::string> dimensions;  ///< Empty if a Zarr array names none.
  std::vector<index_t> chunks;          ///< Empty if a netCDF variable is stored contiguously.
  attribute_map attributes;
};

namespace detail {

/// Lets a writer tell whether attributes such as `scale_factor` are meant for its own values.
inline void note_stored_type(variable_info& info) {
  for (auto& [name, value] : info.attributes) {
    attribute_data data = internals::of(value);
    data.stored_type = info.dtype;
    value = attribute(std::move(data));
  }
}

}  // namespace detail

}  // namespace strata::inline STRATA_ABI

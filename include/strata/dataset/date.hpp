// st::date: a moment as a calendar names it.
#pragma once

#include <compare>
#include <cstdio>
#include <iosfwd>

#include "../core/config.hpp"

namespace strata::inline STRATA_ABI {

/// A date and time in UTC, in the calendar of the variable that it came from. Dates of one calendar
/// compare in the order of time.
struct date {
  int year = 0;   ///< The calendars `standard` and `julian` have no year 0.
  int month = 1;  ///< From 1 to 12.
  int day = 1;    ///< From 1.
  int hour = 0, minute = 0, second = 0;
  int day_of_year = 1;  ///< From 1.
  int microsecond = 0;

  bool operator==(const date&) const = default;
  auto operator<=>(const date&) const = default;
};

/// Prints as in "2001-02-30 12:00:00", and any microseconds after that.
template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const date& d) {
  char text[96];
  std::snprintf(
      text, sizeof text,
      d.microsecond == 0 ? "%.4d-%02d-%02d %02d:%02d:%02d" : "%.4d-%02d-%02d %02d:%02d:%02d.%06d",
      d.year, d.month, d.day, d.hour, d.minute, d.second, d.microsecond);
  return out << text;
}

}  // namespace strata::inline STRATA_ABI

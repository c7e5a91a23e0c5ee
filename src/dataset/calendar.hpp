// The calendars and time units of the CF conventions. An *instant* is a number of microseconds from
// the first day of a calendar's own count. Errors are io_error without a path, which the caller
// adds.
#pragma once

#include <strata/dataset/backend_api.hpp>

namespace strata::inline STRATA_ABI::detail {

enum class calendar { standard, proleptic_gregorian, julian, no_leap, all_leap, days_360 };

/// An empty name stands for the standard calendar.
calendar calendar_named(const std::string& name);

/// Whether the text of a `units` attribute has the form of time units, known or not.
bool are_time_units(const std::string& units);

/// Units such as "hours since 1900-01-01 00:00 +01:00".
class time_units {
 public:
  time_units(const std::string& units, calendar counted_in);

  /// Rounds to a microsecond, as cftime does.
  index_t instant_of(exact_number value) const;

  /// Units with the same origin, in which all these instants are whole numbers. They are the
  /// longest such that are no longer than these.
  time_units fitted_to(const std::vector<index_t>& instants) const;
  /// For units that were fitted to the instant.
  index_t value_of(index_t instant) const { return (instant - origin_) / (nanoseconds_ / 1000); }
  std::string text() const;

 private:
  index_t nanoseconds_;  // in one unit
  index_t origin_;
  std::string origin_text_;
};

date date_at(index_t instant, calendar counted_in);

}  // namespace strata::inline STRATA_ABI::detail

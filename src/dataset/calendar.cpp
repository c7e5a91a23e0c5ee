// Counts days in each CF calendar, and parses time units.
#include "calendar.hpp"

#include <numeric>

namespace strata::inline STRATA_ABI::detail {
namespace {

constexpr index_t second_length = 1'000'000;  // microseconds
constexpr index_t day_length = 86'400 * second_length;
/// Instants within this many years of year 0 fit in 64 bits, and so do their differences.
constexpr index_t most_years = 140'000;

struct named_unit {
  index_t nanoseconds;
  std::vector<std::string> names;  // the usual one first
};

const std::vector<named_unit>& known_units() {
  static const std::vector<named_unit> units{
      {86'400'000'000'000, {"days", "day", "d"}},
      {3'600'000'000'000, {"hours", "hour", "hrs", "hr", "h"}},
      {60'000'000'000, {"minutes", "minute", "mins", "min"}},
      {1'000'000'000, {"seconds", "second", "secs", "sec", "s"}},
      {1'000'000, {"milliseconds", "millisecond", "millisecs", "millisec", "msecs", "msec", "ms"}},
      {1'000, {"microseconds", "microsecond", "microsecs", "microsec", "usecs", "usec", "us"}},
      {1, {"nanoseconds", "nanosecond", "nanosecs", "nanosec", "nsecs", "nsec", "ns"}}};
  return units;
}

std::string trimmed(const std::string& text) {
  const std::size_t first = text.find_first_not_of(" \t");
  return first == std::string::npos ? ""
                                    : text.substr(first, text.find_last_not_of(" \t") + 1 - first);
}

std::string in_lower_case(std::string text) {
  for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

index_t divide_down(index_t a, index_t b) { return a / b - (a % b < 0 ? 1 : 0); }

// The functions up to `day_number` take a calendar other than the standard one, and number the
// years as astronomers do, with a year 0.

/// The number of the first day of a year. The Julian and the Gregorian calendar agree on the
/// numbers of days, which start on the Gregorian 1 January of year 0.
index_t first_day_of(index_t year, calendar c) {
  const auto multiples_before = [&](index_t n) { return divide_down(year + n - 1, n); };
  switch (c) {
    case calendar::julian:
      return 365 * year + multiples_before(4) - 2;
    case calendar::proleptic_gregorian:
      return 365 * year + multiples_before(4) - multiples_before(100) + multiples_before(400);
    default:
      return year * (c == calendar::no_leap ? 365 : c == calendar::all_leap ? 366 : 360);
  }
}

int days_in_month(index_t year, int month, calendar c) {
  constexpr std::array usual{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  const index_t days_in_year = first_day_of(year + 1, c) - first_day_of(year, c);
  return days_in_year == 360 ? 30
                             : usual.at(month - 1) + (month == 2 && days_in_year == 366 ? 1 : 0);
}

/// The standard calendar is the Julian one until 4 October 1582, and the next day is 15 October.
constexpr index_t first_gregorian_day = 578'101;

bool lacks_year_zero(calendar c) { return c == calendar::standard || c == calendar::julian; }

/// Empty if the calendar has no such day.
std::optional<index_t> day_number(index_t year, int month, int day, calendar c) {
  if (lacks_year_zero(c) && year == 0) return std::nullopt;
  if (lacks_year_zero(c) && year < 0) ++year;
  const bool is_mixed = c == calendar::standard;
  if (is_mixed) {
    const bool is_early = std::tuple(year, month, day) < std::tuple(1582, 10, 15);
    c = is_early ? calendar::julian : calendar::proleptic_gregorian;
  }
  if (month < 1 || month > 12 || day < 1 || day > days_in_month(year, month, c))
    return std::nullopt;
  index_t number = first_day_of(year, c) + day - 1;
  for (int before = 1; before < month; ++before) number += days_in_month(year, before, c);
  if (is_mixed && c == calendar::julian && number >= first_gregorian_day) return std::nullopt;
  return number;
}

/// Parses "year-month-day hour:minute:second zone", of which any tail may be left out.
class origin_parser {
 public:
  explicit origin_parser(std::string_view text) : rest_(text) {}

  /// Empty if the text is malformed, or names a time that the calendar lacks.
  std::optional<index_t> instant_in(calendar c) {
    const bool is_negative = accept("-");
    if (!is_negative) accept("+");
    const index_t year = number(most_years);
    const index_t month = accept("-") ? number(12) : 1;
    const index_t day = accept("-") ? number(31) : 1;
    index_t time = 0;
    if (accept("t") || (skip_spaces() && has_digit())) time = time_of_day();
    skip_spaces();
    if (!accept("z") && !accept("utc")) accept("gmt");
    skip_spaces();
    if (!rest_.empty()) time -= zone();
    const auto days =
        day_number(is_negative ? -year : year, static_cast<int>(month), static_cast<int>(day), c);
    if (!is_valid_ || !rest_.empty() || !days) return std::nullopt;
    return *days * day_length + time;
  }

 private:
  bool accept(std::string_view word) {
    const bool found = rest_.starts_with(word);
    if (found) rest_.remove_prefix(word.size());
    return found;
  }
  bool skip_spaces() {
    const bool found = rest_.starts_with(' ');
    while (accept(" ")) continue;
    return found;
  }
  bool has_digit() const { return !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; }

  index_t number(index_t most) {
    is_valid_ = is_valid_ && has_digit();
    index_t value = 0;
    for (; has_digit(); rest_.remove_prefix(1))
      value = lesser(10 * value + rest_[0] - '0', most + 1);
    is_valid_ = is_valid_ && value <= most;
    return value;
  }

  index_t time_of_day() {
    const index_t hour = number(23);
    const index_t minute = accept(":") ? number(59) : 0;
    const index_t second = accept(":") ? number(59) : 0;
    index_t time = ((hour * 60 + minute) * 60 + second) * second_length;
    if (!accept(".")) return time;
    for (index_t place = second_length / 10; has_digit(); place /= 10, rest_.remove_prefix(1))
      time += (rest_[0] - '0') * place;
    return time;
  }

  /// How far a zone such as "+01:00", "-6" or "+0530" is ahead of UTC.
  index_t zone() {
    const bool is_west = accept("-");
    if (!is_west) accept("+");
    const std::size_t before = rest_.size();
    index_t hours = number(2359);
    index_t minutes = 0;
    if (before - rest_.size() > 2) {
      minutes = hours % 100;
      hours /= 100;
    } else if (accept(":")) {
      minutes = number(59);
    }
    is_valid_ = is_valid_ && hours < 24 && minutes < 60;
    return (is_west ? -60 : 60) * (hours * 60 + minutes) * second_length;
  }

  std::string_view rest_;
  bool is_valid_ = true;
};

}  // namespace

calendar calendar_named(const std::string& name) {
  const std::map<std::string, calendar> known{
      {"", calendar::standard},          {"standard", calendar::standard},
      {"gregorian", calendar::standard}, {"proleptic_gregorian", calendar::proleptic_gregorian},
      {"julian", calendar::julian},      {"noleap", calendar::no_leap},
      {"365_day", calendar::no_leap},    {"all_leap", calendar::all_leap},
      {"366_day", calendar::all_leap},   {"360_day", calendar::days_360}};
  const auto found = known.find(in_lower_case(trimmed(name)));
  if (found != known.end()) return found->second;
  throw io_error(
      "has the unknown calendar \"" + name.substr(0, 80) +
      "\"; those known are standard, proleptic_gregorian, julian, noleap, all_leap and 360_day");
}

bool are_time_units(const std::string& units) {
  return in_lower_case(units).find(" since ") != std::string::npos;
}

time_units::time_units(const std::string& units, calendar counted_in) {
  const auto refuse = [&](const std::string& cause) {
    throw io_error("has the units \"" + units.substr(0, 80) + "\", " + cause);
  };
  const std::size_t since = in_lower_case(units).find(" since ");
  if (since == std::string::npos) refuse("which are not like \"days since 1850-01-01\"");
  const std::string name = in_lower_case(trimmed(units.substr(0, since)));
  const auto unit = std::ranges::find_if(
      known_units(), [&](const named_unit& u) { return std::ranges::count(u.names, name) > 0; });
  if (unit == known_units().end()) refuse("but time can only be counted in days or shorter units");
  nanoseconds_ = unit->nanoseconds;
  origin_text_ = trimmed(units.substr(since + 7));
  const std::optional<index_t> origin =
      origin_parser(in_lower_case(origin_text_)).instant_in(counted_in);
  if (!origin) refuse("whose origin is no date and time of its calendar");
  origin_ = origin.value_or(0);
}

index_t time_units::instant_of(exact_number value) const {
  const exact_number exact =
      nanoseconds_ == 1 ? value / 1000
                        : value * (nanoseconds_ / 1000);  // NOLINT(bugprone-integer-division)
  // xarray writes a missing time as the least 64-bit integer.
  if (std::isnan(exact) || value == exact_number{-max_index - 1})
    throw io_error("has a missing value, which is no date");
  if (std::abs(exact + origin_) > exact_number{most_years} * 366 * day_length)
    throw io_error("has a time more than " + std::to_string(most_years) + " years from year 0");
  auto offset = static_cast<index_t>(std::rint(exact));
  // Reals seldom hold a whole second exactly, so a microsecond beside one may be a rounding error.
  const index_t fraction = offset - divide_down(offset, second_length) * second_length;
  if (nanoseconds_ >= 1000 * second_length && fraction == 1)
    offset = static_cast<index_t>(std::floor(exact));
  if (nanoseconds_ >= 1000 * second_length && fraction == second_length - 1)
    offset = static_cast<index_t>(std::ceil(exact));
  return origin_ + offset;
}

time_units time_units::fitted_to(const std::vector<index_t>& instants) const {
  index_t common = greater<index_t>(nanoseconds_ / 1000, 1);
  for (const index_t instant : instants) common = std::gcd(common, instant - origin_);
  time_units fitted = *this;
  fitted.nanoseconds_ = std::ranges::find_if(known_units(), [&](const named_unit& u) {
                          return common * 1000 % u.nanoseconds == 0;
                        })->nanoseconds;
  return fitted;
}

std::string time_units::text() const {
  return std::ranges::find(known_units(), nanoseconds_, &named_unit::nanoseconds)->names[0] +
         " since " + origin_text_;
}

date date_at(index_t instant, calendar counted_in) {
  const index_t number = divide_down(instant, day_length);
  const calendar c = counted_in != calendar::standard ? counted_in
                     : number < first_gregorian_day   ? calendar::julian
                                                      : calendar::proleptic_gregorian;
  index_t year = divide_down(number * 400, first_day_of(400, c) - first_day_of(0, c)) + 1;
  while (first_day_of(year, c) > number) --year;
  date d;
  d.year = static_cast<int>(year <= 0 && lacks_year_zero(counted_in) ? year - 1 : year);
  d.day = d.day_of_year = static_cast<int>(number - first_day_of(year, c) + 1);
  while (d.day > days_in_month(year, d.month, c)) d.day -= days_in_month(year, d.month++, c);
  if (counted_in == calendar::standard && year == 1582 && number >= first_gregorian_day)
    d.day_of_year -= 10;
  const index_t time = instant - number * day_length;
  const auto seconds = static_cast<int>(time / second_length);
  d.hour = seconds / 3600;
  d.minute = seconds / 60 % 60;
  d.second = seconds % 60;
  d.microsecond = static_cast<int>(time % second_length);
  return d;
}

}  // namespace strata::inline STRATA_ABI::detail

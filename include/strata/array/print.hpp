// Prints arrays, views and shapes to a stream, as NumPy's print does.
#pragma once

#include <iosfwd>

#include "array.hpp"
#include "number_format.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// Turns the elements of a view or a tiered array into text. If there are many, it leaves out the
/// middle of each long axis. A first pass measures the elements that are shown, and a second writes
/// them.
template <class View>
class printer {
  static constexpr int rank = View::rank;

 public:
  using value_type = typename View::value_type;

  explicit printer(const View& v) : view_(v), summarises_(v.size() > summary_threshold) {}

  std::string text() {
    if (view_.empty()) return "[]";
    if constexpr (!std::is_same_v<typename View::space, host>) wait_for_gpu("print");
    if constexpr (rank == 0) {
      return scalar_text(view_.at());
    } else {
      measure(0);
      write(0);
      return text_;
    }
  }

 private:
  static constexpr index_t summary_threshold = 1000;
  static constexpr index_t edge_items = 3;
  static constexpr index_t line_width = 75;

  /// Calls `item` at each index shown along an axis, and `gap` where some are left out.
  template <class Item, class Gap>
  void for_each_shown(int axis, const Item& item, const Gap& gap) {
    const index_t extent = view_.extent(axis);
    for (index_t& i = at_[axis] = 0; i < extent; ++i) {
      if (summarises_ && extent > 2 * edge_items && i == edge_items) {
        gap();
        i = extent - edge_items;
      }
      item();
    }
  }

  void measure(int axis) {
    if (axis == rank) return format_.measure(view_.at(at_));
    for_each_shown(axis, [&] { measure(axis + 1); }, [] {});
  }

  void write(int axis) {
    text_ += '[';
    if (axis == rank - 1) {
      for_each_shown(
          axis, [&] { add_word(format_.text(view_.at(at_))); }, [&] { add_word("..."); });
    } else {
      const auto separate = [&] {
        if (at_[axis] > 0) text_.append(rank - 1 - axis, '\n').append(axis + 1, ' ');
      };
      for_each_shown(
          axis, [&] { separate(), write(axis + 1); }, [&] { separate(), text_ += "..."; });
    }
    text_ += ']';
  }

  /// Appends an element of the last axis, on a new line if it would not fit on this one.
  void add_word(const std::string& word) {
    if (at_[-1] > 0) {
      const auto column = static_cast<index_t>(text_.size() - (text_.rfind('\n') + 1));
      if (column + 1 + static_cast<index_t>(word.size()) > line_width - rank) {
        text_.erase(text_.find_last_not_of(' ') + 1).append(1, '\n').append(rank - 1, ' ');
      }
      text_ += ' ';
    }
    text_ += word;
  }

  View view_;
  bool summarises_;
  coords<rank> at_;
  element_format<value_type> format_;
  std::string text_;
};

/// Prints elements that are not numbers with their own `<<`, in nested brackets.
template <class Stream, class View>
void print_objects(Stream& out, const View& v) {
  if constexpr (View::rank == 0) {
    out << v.at();
  } else {
    out << '[';
    for (index_t i = 0; i < v.extent(0); ++i) {
      if (i > 0) out << (View::rank == 1 ? " " : "\n ");
      print_objects(out, v.slice(i));
    }
    out << ']';
  }
}

}  // namespace detail

/// Prints an array, a view or a tiered array from any space, as NumPy does.
template <class Traits, detail::stored A>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const A& a) {
  if constexpr (detail::number<typename A::value_type>) {
    out << detail::printer(detail::operand_for(a).elements).text();
  } else if constexpr (requires(const typename A::value_type& element) { out << element; }) {
    detail::print_objects(out, detail::operand_for(a).elements);
  } else {
    static_assert(detail::never<A>, "To print these elements, give their type an operator<<.");
  }
  return out;
}

/// Prints a shape or coords as a Python tuple.
template <class Traits, int N>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             const shape<N>& extents) {
  return out << detail::message(extents).c_str();
}

template <class Traits, int N>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             const coords<N>& index) {
  return out << detail::message(index).c_str();
}

/// Prints as std::complex does.
template <class Traits, class T>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                             const complex<T>& z) {
  return out << '(' << z.real() << ',' << z.imag() << ')';
}

}  // namespace strata::inline STRATA_ABI

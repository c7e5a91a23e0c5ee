// The exception types, and `fail`, which raises them from code that both the host and kernels run.
#pragma once

#include <stdexcept>
#include <string>

#include "active_label.hpp"
#include "shape.hpp"

namespace strata {

/// The base of everything Strata throws. If an `st::label` is active, the message ends in `(in
/// label "outer/inner")`.
struct error : std::runtime_error {
  explicit error(const char* text) : std::runtime_error(strata_detail::with_label(text)) {}
  explicit error(const std::string& text) : error(text.c_str()) {}
};
/// Shapes that are invalid or do not fit together.
struct shape_error : error {
  using error::error;
};
/// A bad index, axis or step.
struct index_error : error {
  using error::error;
};
/// Written operands that share memory.
struct overlap_error : error {
  using error::error;
};
/// An allocation that cannot be met.
struct memory_error : error {
  using error::error;
};
/// A failure of the GPU, or memory used from the wrong side.
struct device_error : error {
  using error::error;
};
/// A file that cannot be read or written as asked.
struct io_error : error {
  using error::error;
};

}  // namespace strata

namespace strata::inline STRATA_ABI::detail {

/// Integers to be shown as a Python tuple.
struct tuple_text {
  const index_t* values;
  int count;
};

/// Text in a fixed buffer, since kernels build messages too. What does not fit is cut.
class message {
 public:
  template <class... Items>
  STRATA_HD explicit message(const Items&... items) {
    (add(items), ...);
    text_[size_] = '\0';
  }
  STRATA_HD const char* c_str() const { return text_; }

 private:
  STRATA_HD void put(char c) {
    if (size_ + 1 < capacity) text_[size_++] = c;
  }
  STRATA_HD STRATA_RARE void add(const char* text) {
    for (; *text != '\0'; ++text) put(*text);
  }
  STRATA_HD STRATA_RARE void add(index_t value) {
    if (value < 0) put('-');
    index_t unit = 1;
    while (magnitude(value / unit / 10) > 0) unit *= 10;
    for (; unit > 0; unit /= 10) put(static_cast<char>('0' + magnitude(value / unit % 10)));
  }
  STRATA_HD STRATA_RARE void add(tuple_text tuple) {
    put('(');
    for (int k = 0; k < tuple.count; ++k) {
      if (k > 0) add(", ");
      add(tuple.values[k]);
    }
    add(tuple.count == 1 ? ",)" : ")");
  }
  template <int N>
  STRATA_HD void add(const integers<N>& list) {
    add(tuple_text{list.values, N});
  }

  static constexpr int capacity = 512;
  char text_[capacity];
  int size_ = 0;
};

/// Joins the items into a message, and throws Error with it. A kernel stops instead, and under
/// STRATA_CHECKS first prints the message.
template <class Error, class... Items>
[[noreturn]] __attribute__((cold)) STRATA_HD void fail([[maybe_unused]] Items... items) {
#ifdef __CUDA_ARCH__
#ifdef STRATA_CHECKS
  printf("strata: %s\n", message(items...).c_str());
#endif
  __trap();
  __builtin_unreachable();
#else
  throw Error(message(items...).c_str());
#endif
}

}  // namespace strata::inline STRATA_ABI::detail

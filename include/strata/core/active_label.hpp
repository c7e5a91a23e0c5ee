// Tracks each thread's st::label objects, carries their names to the threads that work for it, and
// adds the names to error messages.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "config.hpp"

// Like the errors, this is outside STRATA_ABI: all files of a program see the same labels.
namespace strata_detail {

/// One entry in a thread's list of labels, which runs from the innermost label outwards.
struct label_link {
  const char* name;
  label_link* outer;
};

inline thread_local constinit label_link* innermost_label = nullptr;

/// A copy of the names in a list of labels, joined by slashes. It may outlive the labels.
class label_path {
 public:
  label_path() = default;
  label_path(const label_path& other) : label_path(other.as_list()) {}
  label_path& operator=(label_path other) noexcept {
    strata::detail::swap_values(text_, other.text_);
    link_.name = text_;
    return *this;
  }
  ~label_path() {
    if (text_ != nullptr) std::free(text_);
  }

  /// The path of the calling thread's labels.
  static label_path current() { return label_path(innermost_label); }

  bool empty() const { return text_ == nullptr; }
  const char* c_str() const { return empty() ? "" : text_; }
  /// A list whose only label has the whole path as its name, or null if the path is empty.
  label_link* as_list() const { return empty() ? nullptr : &link_; }

 private:
  explicit label_path(const label_link* list)
      : text_(list != nullptr ? join(*list) : nullptr), link_{text_, nullptr} {}

  /// Returns text from malloc, or null if there is no memory for it.
  STRATA_RARE static char* join(const label_link& last) {
    if (last.outer == nullptr) return __builtin_strdup(last.name);
    char* text = nullptr;
    return asprintf(&text, "%s/%s", label_path(last.outer).c_str(), last.name) < 0 ? nullptr : text;
  }

  char* text_ = nullptr;
  mutable label_link link_{};
};

/// Gives this thread another thread's labels while it works on that thread's behalf.
class inherited_labels {
 public:
  explicit inherited_labels(label_link* list) { innermost_label = list; }
  explicit inherited_labels(const label_path& path) : inherited_labels(path.as_list()) {}
  inherited_labels(const inherited_labels&) = delete;
  inherited_labels& operator=(const inherited_labels&) = delete;
  ~inherited_labels() { innermost_label = own_; }

 private:
  label_link* own_ = innermost_label;
};

/// The message `text`, ending in ` (in label "path")` if this thread has labels. A message that
/// quotes another error may name a label already. That label is where the failure arose, so it
/// moves to the end and no second one is added.
STRATA_RARE std::runtime_error with_label(const char* text) {
  const char* const begin = __builtin_strstr(text, " (in label \"");
  const char* end = nullptr;  // the last closing, since a label's name may contain one
  for (const char* at = begin; at != nullptr; at = __builtin_strstr(at + 1, "\")")) end = at + 2;
  char* joined = nullptr;
  int length = -1;
  if (begin != nullptr && end != begin + 2) {
    length = asprintf(&joined, "%.*s%s%.*s", static_cast<int>(begin - text), text, end,
                      static_cast<int>(end - begin), begin);
  } else if (innermost_label != nullptr) {
    length = asprintf(&joined, "%s (in label \"%s\")", text, label_path::current().c_str());
  }
  if (length < 0) return std::runtime_error(text);
  std::runtime_error labelled(joined);
  std::free(joined);
  return labelled;
}

}  // namespace strata_detail

namespace strata::inline STRATA_ABI::detail {

using strata_detail::inherited_labels;
using strata_detail::innermost_label;
using strata_detail::label_link;
using strata_detail::label_path;

}  // namespace strata::inline STRATA_ABI::detail

// nvector's loops over a tuple of views. `std::make_tuple` copies a Vector, and whatever a loop
// wrote to that copy would be lost. So a Vector that the tuple holds by value can only be read.
#pragma once

#include <string_view>

#include "view.hpp"

namespace strata::inline STRATA_ABI::detail::compat {

/// Whether a tuple's member of this type is a Vector held by value, and not a reference or a View.
template <class V>
concept copied_vector = requires { typename V::storage_type; };

template <bool Writes>
constexpr void refuse_writing_copies() {
  static_assert(!Writes,
                "The function could write to a copy of a Vector: pass the Vector itself with "
                "nvector::collect, not std::make_tuple.");
}

enum class loop_kind { in_order, parallel, aligned };

/// The view itself if Splitter is void, and otherwise its sub-views.
template <class Splitter, class V>
decltype(auto) items_of(const V& v) {
  if constexpr (std::is_void_v<Splitter>) {
    return v;
  } else {
    return v.template split<Splitter>();
  }
}

/// What the function gets for each index of a view.
template <class Splitter, class V>
using item_of = std::remove_reference_t<typename std::remove_cvref_t<decltype(items_of<Splitter>(
    std::declval<const V&>()))>::reference_type>;

/// A copied Vector as a View of const elements, and any other member of a tuple as it is.
template <class Member>
decltype(auto) read_only_if_copied(const std::remove_reference_t<Member>& v) {
  if constexpr (copied_vector<Member>) {
    using iterator = decltype(v.data().begin());
    return nvector::View<const typename Member::type, Member::dimensions, iterator>(
        v.as_view().data(), v.slices());
  } else {
    return v;
  }
}

/// A checksum of a copied Vector's bytes, and otherwise 0.
template <class Member>
std::size_t checksum_of([[maybe_unused]] const std::remove_reference_t<Member>& v) {
  if constexpr (copied_vector<Member>) {
    if constexpr (std::contiguous_iterator<typename Member::iterator_type>) {
      const auto* first = reinterpret_cast<const char*>(std::to_address(v.data().begin()));
      return std::hash<std::string_view>()(
          {first, v.data().size() * sizeof(typename Member::type)});
    }
  }
  return 0;
}

template <loop_kind Kind, class Splitter>
struct tuple_loop {
  template <class Function, class... Members>
  static bool run(const char* call, Function& function, const std::tuple<Members...>& views) {
    const auto run_unpacked = [&](const auto&... v) {
      (compat::check_host_reaches(call, v), ...);
      if constexpr ((copied_vector<Members> || ...)) {
        return read_only_since_not_passed_by_collect<Members...>(call, function, v...);
      } else {
        return run_on(call, function, v...);
      }
    };
    return std::apply(run_unpacked, views);
  }

 private:
  template <class Function, class... Views>
  static bool run_on(const char* call, Function& function, const Views&... views) {
    if constexpr (Kind == loop_kind::in_order) {
      return compat::loop_in_order(call, function, compat::items_of<Splitter>(views)...);
    } else {
      compat::loop_in_parallel<Kind == loop_kind::aligned>(call, function,
                                                           compat::items_of<Splitter>(views)...);
      return true;
    }
  }

  template <class Function, class... Items, std::size_t... K>
  static constexpr bool accepts(std::index_sequence<K...>) {
    return callable_with<Function, decltype(K)..., Items&...>;
  }

  /// Runs a loop in which some Vectors are copies. The name is a hint to the user: if the function
  /// writes to an `auto&` parameter, the compiler's own error message shows it.
  template <class... Members, class Function>
  static bool read_only_since_not_passed_by_collect(const char* call, Function& function,
                                                    const std::remove_reference_t<Members>&... v) {
    constexpr std::size_t ranks[] = {
        std::remove_cvref_t<decltype(compat::items_of<Splitter>(v))>::dimensions...};
    using indices = std::make_index_sequence<Kind == loop_kind::aligned ? 1 : ranks[0]>;
    if constexpr (accepts<Function,
                          item_of<Splitter, decltype(read_only_if_copied<Members>(v))>...>(
                      indices())) {
      return run_on(call, function, read_only_if_copied<Members>(v)...);
    } else if constexpr (accepts<Function, std::conditional_t<copied_vector<Members>,
                                                              const item_of<Splitter, Members>,
                                                              item_of<Splitter, Members>>...>(
                             indices())) {
      // Even a const sub-view lets the function write, so only a checksum of the elements can show
      // whether it did.
      const std::array before{checksum_of<Members>(v)...};
      const bool finished = run_on(call, function, v...);
      if (before != std::array{checksum_of<Members>(v)...}) {
        fail<error>(call, ": the function wrote to a copy of a Vector; pass the Vector itself ",
                    "with nvector::collect, not std::make_tuple");
      }
      return finished;
    } else {
      refuse_writing_copies<!never<Function>>();
      return false;
    }
  }
};

}  // namespace strata::inline STRATA_ABI::detail::compat

namespace nvector {

/// A tuple of references to the views, for a loop. Temporaries are moved into the tuple, and a loop
/// can only read a Vector that was moved in.
template <class... Views>
std::tuple<Views...> collect(Views&&... views) {
  return {std::forward<Views>(views)...};
}

// These throw strata::shape_error unless the views have one shape.

/// Calls `f(indices..., elements...)` in C order until it returns false, and then returns false.
template <class... Views, class Function>
bool foreach_view(const std::tuple<Views...>& views, Function&& f) {
  namespace compat = strata::detail::compat;
  return compat::tuple_loop<compat::loop_kind::in_order, void>::run("foreach_view", f, views);
}

/// Makes the calls of foreach_view on all cores, with no early exit.
template <class... Views, class Function>
void foreach_view_parallel(const std::tuple<Views...>& views, Function&& f) {
  namespace compat = strata::detail::compat;
  compat::tuple_loop<compat::loop_kind::parallel, void>::run("foreach_view_parallel", f, views);
}

/// Calls `f(flat index, elements...)` on all cores.
template <class... Views, class Function>
void foreach_aligned_parallel(const std::tuple<Views...>& views, Function&& f) {
  namespace compat = strata::detail::compat;
  compat::tuple_loop<compat::loop_kind::aligned, void>::run("foreach_aligned_parallel", f, views);
}

/// Calls `f(outer indices..., sub-views...)` as foreach_view does. Inner sizes may differ.
template <class Splitter, class... Views, class Function>
bool foreach_split(const std::tuple<Views...>& views, Function&& f) {
  namespace compat = strata::detail::compat;
  return compat::tuple_loop<compat::loop_kind::in_order, Splitter>::run("foreach_split", f, views);
}

template <class Splitter, class... Views, class Function>
void foreach_split_parallel(const std::tuple<Views...>& views, Function&& f) {
  namespace compat = strata::detail::compat;
  compat::tuple_loop<compat::loop_kind::parallel, Splitter>::run("foreach_split_parallel", f,
                                                                 views);
}

}  // namespace nvector

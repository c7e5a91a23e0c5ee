// The operands of `evolve` in one form, and the checks of their shapes and their memory.
#pragma once

#include "../operands/indices.hpp"
#include "scheme.hpp"

namespace strata::inline STRATA_ABI::detail {

/// Where an operand's elements are. Each place has its own way to take the steps.
enum class operand_home { nowhere, memory, tiered, ranks };

/// Holder refers to the elements: a view, a tiered array or an array of the ranks.
template <operand_role Role, class T, operand_home Home, int Rank, class Space, class Holder>
struct evolve_operand {
  using value_type = T;
  using space = Space;
  static constexpr operand_role role = Role;
  static constexpr operand_home home = Home;
  static constexpr int rank = Rank;
  static constexpr bool is_written = Role == operand_role::written;

  Holder elements;
  shape<Rank> extents;
};

template <class T, operand_home Home, int Rank, class Space, class Holder>
using stored_operand =
    evolve_operand<std::is_const_v<T> ? operand_role::read_only : operand_role::written,
                   std::remove_const_t<T>, Home, Rank, Space, Holder>;

template <operand_role Role, class T = char>
using computed_operand = evolve_operand<Role, T, operand_home::nowhere, 0, void, decltype(nullptr)>;

/// The first parameter of `for_evolve`. It lets calls find the overloads in later headers.
struct evolve_tag {};

template <viewable A>
auto for_evolve(evolve_tag, A& a) {
  using V = view_t<A>;
  using operand =
      stored_operand<typename V::element_type, operand_home::memory, V::rank, typename V::space, V>;
  return operand{view_of(a), view_of(a).shape()};
}

template <class T>
computed_operand<operand_role::local, T> for_evolve(evolve_tag, const local_field<T>&) {
  static_assert(
      std::is_trivially_copyable_v<T> && std::is_default_constructible_v<T> && !std::is_const_v<T>,
      "A local field needs a type that is trivially copyable, has a default value and "
      "is not const.");
  return {};
}
inline computed_operand<operand_role::indices> for_evolve(evolve_tag, const indices_operand&) {
  return {};
}
inline computed_operand<operand_role::step> for_evolve(evolve_tag, const step_counter&) {
  return {};
}

template <class A>
concept evolve_argument = requires(A& a) { for_evolve(evolve_tag{}, a); };

[[noreturn]] inline void fail_for_overlap(index_t written, index_t other) {
  fail<overlap_error>("evolve: operand ", written, " is written, and operand ", other,
                      " may overlap it; give that a copy of its own");
}

/// The operands as a loop over the whole shape, with a track for each. Only those in memory have
/// tracks of memory.
template <int Rank, int Count>
class evolve_loop : non_copyable {
 public:
  /// Throws shape_error and overlap_error.
  template <class... Operands>
  explicit evolve_loop(const Operands&... operands)
      : waits_(host_could_see<typename Operands::space...>()),
        prefetch_(prefetcher_for<typename Operands::space...>()) {
    const auto why_fixed = [](bool is_written, operand_home home) -> const char* {
      return is_written ? " is written" : home == operand_home::ranks ? " is distributed" : nullptr;
    };
    const operand_shape shapes[] = {{{operands.extents.values, Operands::rank},
                                     why_fixed(Operands::is_written, Operands::home)}...};
    is_empty_ = broadcast_shapes("evolve", l_, shapes, Count) == 0;
    int number = 0;
    (add_track(number++, operands), ...);
    if (!is_empty_) refuse_overlap();
  }

  bool is_empty() const { return is_empty_; }
  shape<Rank> extents() const {
    shape<Rank> result;
    for (int k = 0; k != Rank; ++k) result[k] = l_.extent[Rank - 1 - k];
    return result;
  }
  prepared_loop prepared() { return {"evolve", l_, false, waits_, prefetch_}; }

 private:
  template <class Operand>
  void add_track(int k, [[maybe_unused]] const Operand& operand) {
    tracks_[k] = count_from(0);
    if constexpr (Operand::home == operand_home::memory)
      describe<Rank>(tracks_[k], operand.elements,
                     Operand::is_written ? access::write : access::read);
    tracks_[k].operand = k + 1;
  }

  /// A loop would copy an input that overlaps an output. Here it would change from step to step.
  void refuse_overlap() const {
    check_overlap("evolve", l_);
    for (const track& written : l_) {
      for (const track& read : l_) {
        if (!written.is_written() || read.mode != access::read) continue;
        if (!read.aliased && !same_elements(l_, written, read)) continue;
        if (overlap_between(memory_of(l_, written), memory_of(l_, read)) == overlap::no) continue;
        fail_for_overlap(written.operand, read.operand);
      }
    }
  }

  track tracks_[Count];
  loop l_{Rank, {}, tracks_, Count};
  bool is_empty_ = false, waits_;
  prefetcher prefetch_;
};

inline void refuse_negative_steps(index_t steps) {
  if (steps < 0) fail<index_error>("evolve: the number of steps is ", steps, ", which is negative");
}

/// The memory of an operand that is a whole array in memory, and nothing for any other.
template <class Operand>
field_memory whole_memory([[maybe_unused]] const Operand& operand) {
  if constexpr (Operand::home == operand_home::memory)
    return memory_of_field(operand.elements, {}, true);
  return {};
}

}  // namespace strata::inline STRATA_ABI::detail

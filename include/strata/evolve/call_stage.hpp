// Calls a stage's function for one cell, and defines the parameter that it gets for a field.
//
// Each way to run a pass has its own *Cell*, which stands for one call. A Cell has:
//   read<K>(z, y, x)     the value of field K at those offsets, from before this stage
//   write<K>(value)      sets field K for later stages
//   position(axis)       the index in the whole array
//   step()               the number of the step
#pragma once

#include "scheme.hpp"

namespace strata::inline STRATA_ABI::detail {

[[noreturn]] __attribute__((cold)) STRATA_RARE void fail_for_stage_offset(int stage, int operand,
                                                                          int axis, index_t offset,
                                                                          stage_reach reach) {
  fail<index_error>("evolve: stage ", stage + 1, " reads operand ", operand + 1, " at the offset ",
                    offset, " on axis ", axis, ", but its reach is from ", -reach.before, " to ",
                    reach.after);
}

enum class field_misuse { copied, offset_count, const_assigned, as_number };

/// Stops the compilation if a field is misused. A stage is compiled for each kind of Cell, and this
/// template does not depend on that, so the message comes only once.
template <field_misuse Misuse, bool Occurs>
STRATA_HD constexpr void refuse_if() {
  static_assert(!Occurs || Misuse != field_misuse::copied,
                "A stage must take a field as auto&, since assigning to a copy would not set it.");
  static_assert(!Occurs || Misuse != field_misuse::offset_count,
                "A field needs one offset for each axis of the evolve.");
  static_assert(!Occurs || Misuse != field_misuse::const_assigned,
                "A stage cannot assign to a field with const elements.");
  static_assert(!Occurs || Misuse != field_misuse::as_number,
                "A field is not a number: read its elements, as in u(0, 0).");
}

template <class Field>
STRATA_HD constexpr void refuse_as_number() {
  refuse_if<field_misuse::as_number, !never<Field>>();
}

template <class A>
concept any_field = A::is_field_parameter;

namespace isolated {

/// What stage S gets for field K. `u(j, i)` reads around the cell, and `u = x` sets it.
template <class Scheme, int S, int K, class Cell>
class field_parameter {
  using Stage = typename Scheme::template stage<S>;
  using kind = typename Scheme::template kind<K>;

 public:
  using value_type = typename kind::type;
  static constexpr int rank = Scheme::rank;
  /// It is const so that `u(0, 0) = x` does not compile, since that would set nothing.
  using read_type = std::conditional_t<std::is_scalar_v<value_type>, value_type, const value_type>;
  static constexpr bool is_field_parameter = true;

  STRATA_HD field_parameter(const Cell& cell, stray_report* report)
      : cell_(cell), report_(report), value_(cell.template read<K>(0, 0, 0)) {}
  STRATA_HD field_parameter(const field_parameter& other)
      : cell_(other.cell_), report_(other.report_), value_(other.value_) {
    refuse_if<field_misuse::copied, kind::is_assignable>();
  }
  ~field_parameter() = default;

  template <integer... I>
  STRATA_HD STRATA_FLAT read_type operator()(I... offsets) const {
    refuse_if<field_misuse::offset_count, sizeof...(I) != rank>();
    const index_t all[sizeof...(I) + rank] = {static_cast<index_t>(offsets)...};
    return read(all);
  }
  STRATA_HD STRATA_FLAT read_type operator()(const coords<rank>& offsets) const {
    return read(offsets.values);
  }

  STRATA_HD field_parameter& operator=(const value_type& value) {
    refuse_if<field_misuse::const_assigned, !kind::is_assignable>();
    value_ = value;
    return *this;
  }
  template <any_field Other>
  STRATA_HD void operator=(const Other&) {  // NOLINT(misc-unconventional-assign-operator)
    refuse_as_number<Other>();
  }
  STRATA_HD void operator=(const field_parameter&) {  // NOLINT: as above
    refuse_as_number<Cell>();
  }

  template <class Number>
    requires std::is_arithmetic_v<Number>
  STRATA_HD operator Number() const {
    refuse_as_number<Number>();
    return {};
  }

  // These start from what the stage has assigned so far, or else from the cell's value.
#define STRATA_COMPOUND(op)                                     \
  template <class Other>                                        \
  STRATA_HD field_parameter& operator op(const Other & other) { \
    value_type result = value_;                                 \
    result op other;                                            \
    return *this = result;                                      \
  }
  STRATA_COMPOUND(+=)
  STRATA_COMPOUND(-=)
  STRATA_COMPOUND(*=)
  STRATA_COMPOUND(/=)
#undef STRATA_COMPOUND

  STRATA_HD friend const value_type& assigned_to(const field_parameter& field) {
    return field.value_;
  }

 private:
  STRATA_HD STRATA_FLAT value_type read(const index_t* offsets) const {
    return cell_.template read<K>(checked<0>(offsets), checked<1>(offsets), checked<2>(offsets));
  }

  /// The offset along one of the three axes. The test costs nothing if the offset is a constant.
  template <int Axis>
  STRATA_HD int checked([[maybe_unused]] const index_t* offsets) const {
    constexpr int k = Axis - Scheme::first_axis;
    if constexpr (k >= 0) {
      if (offsets[k] < -Stage::before || offsets[k] > Stage::after) {
#ifdef __CUDA_ARCH__
        refuse_offset(report_, k, offsets[k], Stage::before, Stage::after);
#else
        fail_for_stage_offset(S, K, k, offsets[k], {Stage::before, Stage::after});
#endif
      }
      return static_cast<int>(offsets[k]);
    }
    return 0;
  }

  const Cell& cell_;
  stray_report* report_;
  value_type value_;
};

// Arithmetic on a field itself gets one sentence, in place of a list of all operators.
#define STRATA_REFUSE_FIELD(op)                   \
  template <class A, class B>                     \
    requires(any_field<A> || any_field<B>)        \
  STRATA_HD int operator op(const A&, const B&) { \
    refuse_as_number<A>();                        \
    return 0;                                     \
  }
STRATA_REFUSE_FIELD(+)
STRATA_REFUSE_FIELD(-)
STRATA_REFUSE_FIELD(*)
STRATA_REFUSE_FIELD(/)
#undef STRATA_REFUSE_FIELD

}  // namespace isolated

/// What stage S gets for operand K.
template <int S, int K, class Scheme, class Cell>
STRATA_HD STRATA_FLAT auto parameter_for([[maybe_unused]] const Scheme& scheme, const Cell& cell) {
  using kind = typename Scheme::template kind<K>;
  if constexpr (kind::is_field) {
    return isolated::field_parameter<Scheme, S, K, Cell>(cell, scheme.report);
  } else if constexpr (kind::role == operand_role::step) {
    return index_t{cell.step()};
  } else {
    coords<Scheme::rank> position;
    for_each_number<Scheme::rank>(
        [&](auto k) { position.values[k.value] = cell.position(Scheme::first_axis + k.value); });
    return position;
  }
}

/// A field is passed so that it can be assigned, and any other parameter as a constant.
template <class Kind, class Parameter>
using passed_as = std::conditional_t<Kind::is_field, Parameter&, const Parameter&>;

template <int K, class Scheme, class Cell, class Parameter>
STRATA_HD void keep_assigned([[maybe_unused]] const Cell& cell,
                             [[maybe_unused]] const Parameter& parameter) {
  if constexpr (Scheme::template kind<K>::is_assignable)
    cell.template write<K>(assigned_to(parameter));
}

STRATA_ANY_SIDE
template <int S, class Scheme, class Cell, int... K, class... Parameters>
STRATA_HD STRATA_FLAT void call_with(const Scheme& scheme, const Cell& cell,
                                     std::integer_sequence<int, K...>, Parameters&&... parameters) {
  item_at<S>(scheme.stages)
      .function(
          static_cast<passed_as<typename Scheme::template kind<K>, Parameters>>(parameters)...);
  (keep_assigned<K, Scheme>(cell, parameters), ...);
}

template <int S, class Scheme, class Cell, int... K>
STRATA_HD STRATA_FLAT void call_stage(const Scheme& scheme, const Cell& cell,
                                      std::integer_sequence<int, K...> operands) {
  call_with<S>(scheme, cell, operands, parameter_for<S, K>(scheme, cell)...);
}

/// Calls stage S, and then writes every field that it may have assigned.
template <int S, class Scheme, class Cell>
STRATA_HD STRATA_FLAT void call_stage(const Scheme& scheme, const Cell& cell) {
  call_stage<S>(scheme, cell, std::make_integer_sequence<int, Scheme::operand_count>());
}

/// For a cell that a stage skips: writes the values from before the stage.
template <class Scheme, class Cell>
STRATA_HD STRATA_FLAT void keep_cell(const Cell& cell) {
  for_each_number<Scheme::operand_count>([&](auto k) {
    constexpr int K = decltype(k)::value;
    if constexpr (Scheme::template kind<K>::is_assignable)
      cell.template write<K>(cell.template read<K>(0, 0, 0));
  });
}

}  // namespace strata::inline STRATA_ABI::detail

// st::field: values on the cells or faces of a grid, with ghosts around each rank's own points.
#pragma once

#include <numeric>

#include "../ranks/redistribute.hpp"
#include "grid.hpp"

namespace strata::inline STRATA_ABI {

namespace detail {

/// A list of axes, which is easily mistaken for one flag for each axis.
struct axis_list : extent_list {
  using extent_list::extent_list;
  template <std::same_as<bool> Flag, class... Flags>
  axis_list(Flag, Flags...) {
    static_assert(never<Flag>,
                  ".faces lists the numbers of axes, as in {1}, and not a flag for each.");
  }
};

}  // namespace detail

struct field_options {
  std::string name{};         ///< For messages, and for its variable in a checkpoint.
  detail::axis_list faces{};  ///< The axes along which the points lie on the cells' low faces.
};

namespace detail {

/// All of a field that does not depend on its element type. A pending exchange shares it, so that
/// the field may be moved or destroyed meanwhile.
template <int N>
struct field_state : non_copyable {
  field_state(std::shared_ptr<grid_state<N>> on, const field_options& given)
      : grid(std::move(on)), name(given.name), number(++grid->fields_made) {
    label =
        name.empty() ? "unnamed field number " + std::to_string(number) : "field \"" + name + '"';
    for (const index_t axis : given.faces.extents) {
      const unsigned bit = 1U << checked_axis(label.c_str(), axis, N);
      if ((layout.faces & bit) != 0)
        fail<index_error>(label.c_str(), ": .faces lists axis ", axis, " twice");
      layout.faces |= bit;
    }
    own = grid->partition.subdomain_at(grid->position, layout.faces);
  }

  /// The start of a message about this field.
  std::string in(const char* call) const { return call + (": " + label); }

  /// Throws error while the field's ghosts are being updated.
  void check_not_pending(const char* call) const {
    if (is_pending) fail<error>(in(call).c_str(), " is in an update that has not been waited for");
  }

  /// What all ranks must agree on.
  std::string description() const {
    std::string text = label + " (" + std::to_string(layout.element_size) + " bytes";
    for (int k = 0; k != N; ++k) text += (layout.faces >> k & 1U) != 0 ? ", faces" : ", cells";
    return text + ')';
  }

  const std::shared_ptr<grid_state<N>> grid;
  const std::string name;
  const index_t number;  // among the fields of its grid, from 1
  std::string label;
  ghosted_array<N> layout;
  index_box<N> own;
  char* points = nullptr;             // the first own point
  char* constants = nullptr;          // of the walls; null until one is constant
  bool is_pending = false;            // whether an update has not been waited for
  ghost_exchange* pending = nullptr;  // that update, if it has messages
};

template <class T, int N, class Space>
struct field_storage : field_state<N> {
  using field_state<N>::field_state;

  /// The own points of every row start on a boundary of 32 bytes, so that loops over whole cells or
  /// faces get the aligned kernels.
  void allocate() {
    constexpr index_t unit = 32 / std::gcd(32, sizeof(T));
    const shape<N>& ghosts = this->grid->partition.halo;
    shape<N> padded;
    for (int k = 0; k != N; ++k) padded[k] = this->own.shape[k] + 2 * ghosts[k];
    padded[N - 1] = round_up(padded[N - 1], unit);
    const index_t size = checked_count(this->label.c_str(), padded);
    this->layout = {sizeof(T), c_order("field", padded).strides, negation_of<T>(),
                    this->layout.faces};
    index_t first = 0;
    for (int k = 0; k != N; ++k) first += ghosts[k] * this->layout.strides[k];
    values = array<T, 1, Space>({size + unit});
    this->points = reinterpret_cast<char*>(values.data() + round_up(first, unit));
  }

  /// The points of a box of the whole grid, which this rank must have unless the box is `is_empty`.
  view<T, N, Space> at(const index_box<N>& box, bool is_empty = false) const {
    index_t start = 0;
    for (int k = 0; k != N && !is_empty; ++k)
      start += (box.offset[k] - this->own.offset[k]) * this->layout.strides[k];
    return {unchecked{}, reinterpret_cast<T*>(this->points) + start,
            detail::layout<N>{box.shape, this->layout.strides}};
  }

  array<T, 1, Space> values, wall_values;
};

struct field_access {
  template <class Field>
  static const auto& of(const Field& f) {
    if (!f.own_) fail<error>("field: it was moved from");
    return f.own_;
  }
};

}  // namespace detail

/// It starts as zeros, with the wall `keep` everywhere. It can be moved, but not copied.
template <class T, int N, class Space = host>
class field {
  static_assert(!std::is_const_v<T>, "A field's elements cannot be const: make the field const.");
  using storage = detail::field_storage<T, N, Space>;

 public:
  using value_type = T;
  using space = Space;

  /// Collective. Throws index_error for a bad axis in `.faces`, or memory_error, on all ranks or
  /// none.
  explicit field(const strata::grid<N>& on, const field_options& given = {}) {
    const auto together = detail::internals::of(on)->begin_checked("field", "");
    together->all_or_none([&] {
      own_ = std::make_shared<storage>(detail::internals::of(on), given);
      own_->allocate();
    });
    together->template expect_same<shape_error>(own_->description() + " of " +
                                                detail::type_name<T>());
  }

  /// Leaves `other` fit only to be assigned to or destroyed.
  field(field&&) noexcept = default;
  field& operator=(field&&) & noexcept = default;
  field(const field&) = delete;
  field& operator=(const field&) = delete;
  ~field() = default;

  const std::string& name() const { return state().name; }
  strata::grid<N> grid() const { return {detail::unchecked{}, state().grid}; }
  /// Its points in the whole grid along each axis.
  strata::shape<N> shape() const { return state().grid->partition.whole(state().layout.faces); }
  region<N> points() const { return {detail::unchecked{}, state().grid, state().layout.faces}; }

  /// This rank's own points, the first of which has the index `grid().offset()`.
  strata::view<T, N, Space> view() & { return state().at(state().own); }
  strata::view<const T, N, Space> view() const& { return state().at(state().own); }
  void view() const&& { detail::refuse_view_of_temporary<T>(); }

  /// Sets the rule that `update_ghosts` applies at one end of an axis, or at both. It counts only
  /// on the ranks at that end. Throws index_error for a bad axis, shape_error for a periodic one,
  /// and error if the elements cannot be negated or cannot hold the constant.
  template <detail::integer I, class = detail::this_build>
  void set_wall(I axis, side which, const wall& rule) {
    storage& s = state();
    const std::string call = s.in("set_wall");
    const int k = detail::axis_with_walls(call.c_str(), s.grid->partition, detail::saturated(axis));
    const detail::wall_rule kind = detail::internals::of(rule).rule;
    const int first = which == side::high ? 1 : 0;
    const int end = which == side::low ? 1 : 2;
    if (kind == detail::wall_rule::odd && s.layout.negation == detail::word_change{})
      detail::fail<error>(call.c_str(), ": an odd wall cannot change the sign of ",
                          detail::type_name<T>().c_str());
    if (kind == detail::wall_rule::constant) {
      const T value =
          std::visit([&](const auto& given) { return detail::constant_as<T>(call.c_str(), given); },
                     detail::internals::of(rule).value);
      const T both[] = {value, value};
      if (s.constants == nullptr)
        s.constants = reinterpret_cast<char*>((s.wall_values = array<T, 1, Space>({2 * N})).data());
      strata::copy(s.wall_values.slice(range(2 * k + first, 2 * k + end)),
                   strata::view<const T, 1>(both, {end - first}));
    }
    std::fill(s.layout.walls[k] + first, s.layout.walls[k] + end, kind);
  }

  /// Exchanges the values of two fields, ghosts included, and copies nothing. Unlike with
  /// `std::swap`, each keeps its name and its walls. Throws shape_error unless they have the same
  /// grid and faces, and error while one is being updated.
  void swap_values(field& other) {
    storage& a = state();
    storage& b = other.state();
    if (a.grid != b.grid || a.layout.faces != b.layout.faces)
      detail::fail<shape_error>(a.in("swap_values").c_str(),
                                " has another grid or other faces than ", b.label.c_str());
    a.check_not_pending("swap_values");
    b.check_not_pending("swap_values");
    std::swap(a.values, b.values);
    std::swap(a.points, b.points);
  }

  /// All points in host memory on the rank `root`, and an empty array on the other ranks.
  /// Collective. Throws index_error or memory_error, on all ranks or none.
  template <class = detail::this_build>
  array<T, N> gather(int root = 0) const {
    const storage& s = state();
    return detail::gather_on(*s.grid->begin_checked("field.gather", " of " + s.description()),
                             detail::default_executor<Space>{}, s.grid->partition, s.layout.faces,
                             view(), root);
  }

 private:
  friend struct detail::field_access;
  storage& state() const { return *detail::field_access::of(*this); }

  std::shared_ptr<storage> own_;
};

namespace detail {

template <class T, int N, class Space>
inline constexpr bool is_grid_operand<field<T, N, Space>> = true;

template <class F>
inline constexpr bool is_field = false;
template <class T, int N, class Space>
inline constexpr bool is_field<field<T, N, Space>> = true;

/// A field, or a container of fields or of pointers to them, such as a std::vector.
template <class F>
struct fields_in {};
template <class T, int N, class Space>
struct fields_in<field<T, N, Space>> {
  static constexpr int rank = N;
  using space = Space;
};
template <class Container>
using contained_t = std::remove_const_t<std::remove_pointer_t<typename Container::value_type>>;
template <class Container>
  requires is_field<contained_t<Container>>
struct fields_in<Container> : fields_in<contained_t<Container>> {};

template <class F>
using fields_of = fields_in<std::remove_cvref_t<F>>;
template <class F>
concept some_fields = requires { fields_of<F>::rank; };

template <class... Fields>
using executor_of_fields = default_executor<typename fields_of<Fields>::space...>;

template <class Visit, class... Fields>
void for_each_field(const Visit& visit, Fields&... fields) {
  const auto visit_all = [&](auto& some) {
    if constexpr (is_field<std::remove_cvref_t<decltype(some)>>) {
      visit(some);
    } else if constexpr (std::is_pointer_v<std::remove_cvref_t<decltype(*some.begin())>>) {
      for (auto* const one : some)
        one != nullptr ? visit(*one) : fail<error>("a list of fields holds a null pointer");
    } else {
      for (auto& one : some) visit(one);
    }
  };
  (visit_all(fields), ...);
}

/// Throws shape_error unless the fields have one grid and none is there twice.
template <class First, class... Rest>
auto states_of(const char* call, const First& first, const Rest&... rest) {
  constexpr int n = fields_of<First>::rank;
  static_assert(((fields_of<Rest>::rank == n) && ...),
                "The fields must all be on one grid, but these differ in their number of axes.");
  std::vector<std::shared_ptr<field_state<n>>> states;
  states.reserve(1 + sizeof...(Rest));
  for_each_field([&](const auto& one) { states.push_back(field_access::of(one)); }, first, rest...);
  for (const auto& s : states) {
    if (s->grid != states[0]->grid)
      fail<shape_error>(s->in(call).c_str(), " is on another grid than ", states[0]->label.c_str());
    if (std::ranges::count(states, s) > 1)
      fail<shape_error>(s->in(call).c_str(), " is listed twice");
  }
  return states;
}

}  // namespace detail
}  // namespace strata::inline STRATA_ABI

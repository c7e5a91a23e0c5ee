// A *scheme* is all that the types of an `evolve` say: its rank, its stages and the kinds of its
// operands. A *pass* says where the fields are, and which cells are to take how many steps.
#pragma once

#include "../operands/windows.hpp"
#include "stage.hpp"

namespace strata::inline STRATA_ABI::detail {

enum class operand_role { written, read_only, local, indices, step };

/// An operand with elements of type T. A field keeps the edge rule, with its constants as T.
template <operand_role Role, class T, class Edge>
struct operand_kind {
  using type = T;
  static constexpr operand_role role = Role;
  static constexpr bool is_stored =
      Role == operand_role::written || Role == operand_role::read_only;
  static constexpr bool is_assignable =
      Role == operand_role::written || Role == operand_role::local;
  static constexpr bool is_field = is_stored || is_assignable;
  static constexpr int size = is_field ? sizeof(T) : 0;

  Edge edge;
};

template <int I>
using number_tag = std::integral_constant<int, I>;

STRATA_ANY_SIDE
template <class Visit, int... I>
STRATA_HD STRATA_FLAT void for_each_of(std::integer_sequence<int, I...>,
                                       [[maybe_unused]] const Visit& visit) {
  (visit(number_tag<I>{}), ...);
}

/// Calls `visit(number_tag<I>)` for each I below Count.
template <int Count, class Visit>
STRATA_HD STRATA_FLAT void for_each_number(const Visit& visit) {
  detail::for_each_of(std::make_integer_sequence<int, Count>(), visit);
}

template <int I, class List>
using type_at = std::remove_cvref_t<decltype(item_at<I>(std::declval<const List&>()))>;

template <int Rank, class Edge, class Operands, class Stages>
struct scheme;

template <int Rank, class Edge, int... I, class... Kinds, int... S, class... Stages>
struct scheme<Rank, Edge, items<std::integer_sequence<int, I...>, Kinds...>,
              items<std::integer_sequence<int, S...>, Stages...>> {
  template <int K>
  using kind = type_at<K, list_of<Kinds...>>;
  template <int K>
  using element = typename kind<K>::type;
  template <int K>
  using stage = type_at<K, list_of<Stages...>>;
  /// A tuple with one Of<Kind, More...> for each operand.
  template <template <class...> class Of, class... More>
  using for_operands = list_of<Of<Kinds, More...>...>;

  static constexpr int rank = Rank, first_axis = 3 - Rank;
  static constexpr int operand_count = sizeof...(Kinds), stage_count = sizeof...(Stages);
  static constexpr int before = (0 + ... + Stages::before), after = (0 + ... + Stages::after);
  static constexpr bool has_constant = edge_traits<Edge>::has_constant;
  static constexpr bool maps_indices =
      (edge_traits<Edge>::edged_axes & ~edge_traits<Edge>::constant_axes) != 0;
  /// Whether some axis has no rule.
  static constexpr bool may_skip = (~edge_traits<Edge>::edged_axes & ((1U << Rank) - 1)) != 0;
  static constexpr bool has_indices = ((Kinds::role == operand_role::indices) || ...);

  /// The sum of the reaches of the first Count stages.
  template <int Count>
  static constexpr int before_of_first = sum_of_first<Count, Stages::before...>();
  template <int Count>
  static constexpr int after_of_first = sum_of_first<Count, Stages::after...>();
  /// The planes that those of the first Count stages read which have any reach.
  template <int Count>
  static constexpr int planes_of_first =
      sum_of_first<Count,
                   (Stages::before + Stages::after + int{Stages::before + Stages::after > 0})...>();

  static constexpr int most_planes = [] {
    int planes = 0;
    ((planes = greater(planes, Stages::before + 1 + Stages::after)), ...);
    return planes;
  }();

  /// The bytes of one cell in the first Count operands: of the fields that stages may assign, and
  /// of those that they only read.
  template <int Count = operand_count>
  static constexpr int assignable_bytes =
      sum_of_first<Count, (Kinds::is_assignable ? Kinds::size : 0)...>();
  template <int Count = operand_count>
  static constexpr int read_only_bytes =
      sum_of_first<Count, (Kinds::is_assignable ? 0 : Kinds::size)...>();
  static constexpr int cell_bytes = (0 + ... + Kinds::size);
  static constexpr int cell_words = (0 + ... + ((Kinds::size + 3) / 4));
  static constexpr int largest_size = [] {
    int size = 0;
    ((size = greater(size, int{Kinds::size})), ...);
    return size;
  }();
  static constexpr int smallest_size = [] {
    int size = largest_size;
    ((size = Kinds::is_field ? lesser(size, int{Kinds::size}) : size), ...);
    return size;
  }();
  static constexpr bool is_overaligned = ((alignof(typename Kinds::type) > 16) || ...);

  // For code on the host that loops over the operands.
  static constexpr operand_role roles[] = {Kinds::role...};
  static constexpr int sizes[] = {Kinds::size...};

  /// What field K has beyond the ends of an axis whose rule is `constant`.
  template <int K>
  STRATA_HD const element<K>& constant(int axis) const {
    return constant_on(item_at<K>(operands).edge, axis - first_axis);
  }

  /// This scheme with the form of each function that a back end calls.
  template <class Backend>
  auto for_backend([[maybe_unused]] const char* call) const {
    const auto form = [](const auto& function) {
      if constexpr (Backend::on_gpu) {
        return device_side::form(function);
      } else {
        return cpu_form<Backend::plays_gpu>(function);
      }
    };
    using forms = list_of<
        stage_of<Stages::before, Stages::after, decltype(form(item_at<S>(stages).function))>...>;
    return scheme<Rank, Edge, list_of<Kinds...>, forms>{
        operands,
        {{{form(item_at<S>(stages).function)}}...},
        Backend::on_gpu ? window_errors::of(call, this_thread.current) : nullptr};
  }

  static evolve_domain domain_of(const shape<Rank>& extents, const Edge& edge) {
    evolve_domain domain{first_axis,      {}, {},          {},
                         {before, after}, {}, stage_count, {{Stages::before, Stages::after}...}};
    for (int axis = 0; axis != 3; ++axis) {
      const int k = axis - first_axis;
      domain.extent[axis] = k < 0 ? 1 : extents[k];
      domain.rule[axis] = k < 0 ? edge_rule::none : rule_on(edge, k);
      domain.edges[axis] = edge_map::of(domain.rule[axis], domain.extent[axis]);
    }
    stage_reach& most = domain.widest;
    ((most = {greater(most.before, int{Stages::before}), greater(most.after, int{Stages::after})}),
     ...);
    return domain;
  }

  list_of<Kinds...> operands;
  list_of<Stages...> stages;
  stray_report* report = nullptr;  // for kernels
};

/// Where a field's cells are. Cell (z, y, x) is that many strides from `data`, which itself need
/// not be a cell of the memory.
struct field_memory {
  template <class T>
  STRATA_HD T* at(index_t z, index_t y, index_t x) const {
    return reinterpret_cast<T*>(data) + (z * stride[0] + y * stride[1] + x * stride[2]);
  }

  char* data;
  index_t stride[3];  // in elements
  /// Whether this is the whole array, whose indices must be wrapped around. Otherwise it is a
  /// padded block, which has cells of its own for the indices beyond the ends.
  bool is_whole;
};

/// Copies one cell of a field, at the same indices on both sides.
template <class T>
struct cell_copy {
  STRATA_HD void operator()(index_t z, index_t y, index_t x) const {
    *to.at<T>(z, y, x) = *from.at<T>(z, y, x);
  }

  field_memory from, to;
};

/// The memory of a view, whose first element is the cell `first`. It broadcasts along its axes of
/// extent 1, and along those that it lacks.
template <class T, int N, class Space>
field_memory memory_of_field(const view<T, N, Space>& v, const coords<3>& first, bool is_whole) {
  field_memory memory{
      reinterpret_cast<char*>(const_cast<std::remove_const_t<T>*>(v.data())), {}, is_whole};
  for (int k = 0; k != N; ++k) {
    const int axis = 3 - N + k;
    memory.stride[axis] = v.shape()[k] == 1 ? 0 : v.strides()[k];
    memory.data -= first[axis] * memory.stride[axis] * index_t{sizeof(T)};
  }
  return memory;
}

/// Takes the cells of `target` some steps on. `from` has the fields that are stored, for all the
/// cells that those steps need. `to` receives the written fields, and does not overlap it.
template <int OperandCount>
struct evolve_pass {
  evolve_domain domain;
  cell_box target;
  index_t first_step, steps;
  field_memory from[OperandCount], to[OperandCount];
};

}  // namespace strata::inline STRATA_ABI::detail

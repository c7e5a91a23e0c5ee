// An expression is a function together with its operands, and is computed only when a loop uses it.
// `map` builds one, and so do the operators and the mathematical functions.
#pragma once

#include "../loop/foreach.hpp"
#include "../operands/subarrays.hpp"

namespace strata::inline STRATA_ABI {
namespace detail {

/// The space of an expression whose operands are in these spaces, which decides where it can run.
/// It is void if no operand uses memory.
template <class... Spaces>
using joint_space = std::conditional_t<
    is_one_of<device, Spaces...>, device,
    std::conditional_t<
        is_one_of<host, Spaces...>, host,
        std::conditional_t<is_one_of<managed, Spaces...>, managed,
                           std::conditional_t<is_one_of<pinned, Spaces...>, pinned, void>>>>;

/// `function` of the elements of `operands`, computed when a loop needs them.
template <class T, class Function, class... Operands>
struct expression : operand_base {
  static_assert(!is_one_of<host, typename Operands::space...> ||
                    !is_one_of<device, typename Operands::space...>,
                "An expression cannot mix host and device memory: move one with st::to.");

  using value_type = T;
  using space = joint_space<typename Operands::space...>;
  static constexpr int rank = highest_rank<Operands...>();
  template <int>
  using parameter = const T;

  strata::shape<rank> shape() const { return result_layout.extents; }
  strata::shape<rank> extents() const { return result_layout.extents; }
  unsigned shrunk_axes() const { return shrunk; }
  index_t extent(int axis) const {
    return result_layout.extents[checked_axis("extent", axis, rank)];
  }
  index_t size() const { return result_layout.size(); }
  bool empty() const { return size() == 0; }

  Function function;
  list_of<Operands...> operands;
  layout<rank> result_layout;  // the strides are unused
  unsigned shrunk;
};

/// An array, a view, a tiered array or an expression.
template <class A>
concept array_like = stored<A> || composite<std::remove_cvref_t<A>>;

/// The type of the elements of an array, a view or an expression.
template <array_like A>
using value_t = typename std::remove_cvref_t<A>::value_type;
template <array_like A>
inline constexpr int rank_of = std::remove_cvref_t<A>::rank;

template <class T, int N, class Space>
struct owning_view_operand : view_operand<const T, N, Space, false> {
  keep_alive owner;
};

// `read_only_operand(x)` is x as an expression holds it: it cannot be written, and it keeps a
// temporary array alive.

template <viewable A>
auto read_only_operand(A&& a) {
  using source = view_t<A>;
  const auto v = view_of(a).as_const();
  return owning_view_operand<typename source::value_type, source::rank, typename source::space>{
      {{}, v}, keep_alive::of(static_cast<A&&>(a))};
}

template <class A>
  requires(!viewable<A>)
auto read_only_operand(const A& a) {
  static_assert(!std::remove_cvref_t<decltype(as_operand(a))>::must_write,
                "An expression cannot write: leave out st::discard.");
  if constexpr (tiered<A>) {
    return as_operand(a.as_const());
  } else {
    return as_operand(a);
  }
}

template <class T, int N, class Space, int R, bool Discards>
subarrays_operand<const T, N, Space, R> read_only_operand(
    const subarrays_operand<T, N, Space, R, Discards>& given) {
  return {{}, given.firsts, given.inner, given.whole, given.owner};
}

template <int N>
box_operand<N, false> read_only_operand(const box_operand<N>& given) {
  return {{}, given.box};
}

/// Replaces `st::indices` by a box of the expression's shape, so that the indices count in that
/// shape even if a larger loop broadcasts the expression. Returns any other operand as it is.
template <int N, class Operand>
auto with_indices_as_box([[maybe_unused]] const shape<N>& extents, const Operand& operand) {
  if constexpr (std::is_same_v<Operand, indices_operand>) {
    static_assert(N > 0, "st::indices in a map needs an array or an st::box to give it a shape.");
    return box_operand<N, false>{{}, {{}, extents}};
  } else {
    return operand;
  }
}

template <class T, int N, class Function, class... Operands>
expression<T, Function, Operands...> expression_of(const shape<N>& extents,
                                                   const Function& function,
                                                   const Operands&... operands) {
  return {{}, function, {{operands}...}, {extents, {}}, (0U | ... | operands.shrunk_axes())};
}

/// Throws shape_error if the operands do not broadcast.
template <class Function, class... Operands>
auto make_expression(const char* call, const Function& function, const Operands&... operands) {
  using S = signature<Function, indices_for<Operands...>, Operands...>;
  if constexpr (is_bare_device_lambda<Function>) {
    static_assert(never<S>, "A __device__ lambda hides its signature: write it with STRATA_FN.");
  } else if constexpr (!S::template accepts<const typename S::F>) {
    S::refuse_function();
  } else if constexpr (std::is_void_v<typename S::template result<>>) {
    static_assert(never<S>, "The function of a map must return a value.");
  } else if constexpr (S::check_conversions()) {
    loop l{S::rank, {}, nullptr, 0};
    shape_loop(call, l, S{}, indices_for<Operands...>(), operands...);
    shape<S::rank> extents;
    for (int k = 0; k != S::rank; ++k) extents[k] = l.extent[S::rank - 1 - k];
    return expression_of<std::remove_cvref_t<typename S::template result<>>>(
        extents, function, with_indices_as_box(extents, operands)...);
  }
}

template <int K, class First, class... Rest>
decltype(auto) forward_nth(First&& first, Rest&&... rest) {
  if constexpr (K == 0) {
    return static_cast<First&&>(first);
  } else {
    return detail::forward_nth<K - 1>(static_cast<Rest&&>(rest)...);
  }
}

/// `args` are the operands, numbered I, and then the function.
template <int... I, class... Args>
auto split_and_map(std::integer_sequence<int, I...>, Args&&... args) {
  if constexpr (check_operands<decltype(detail::nth<I>(args...))...>()) {
    return make_expression(
        "map", callable(detail::nth<sizeof...(I)>(args...)),
        read_only_operand(detail::forward_nth<I>(static_cast<Args&&>(args)...))...);
  }
}

}  // namespace detail

/// `map(operands..., f)` is the expression whose elements are what `f` returns. The operands are
/// those of foreach, and are only read. Throws shape_error if they do not broadcast.
template <class First, class... Rest>
auto map(First&& first, Rest&&... rest) {
  return detail::split_and_map(detail::indices_for<Rest...>(), static_cast<First&&>(first),
                               static_cast<Rest&&>(rest)...);
}

}  // namespace strata::inline STRATA_ABI

// Random calls of evolve in unsigned integers, and the plain loops that they must agree with. The
// tests in memory, on tiered arrays and on ranks share them.
#pragma once

#include <functional>
#include <strata/evolve.hpp>

#include "../property/operand.hpp"
#include "../support/padding.hpp"

namespace evolving {

using padding::mode;
using property::dice;
using property::extents;
using property::operand;
using word = std::uint32_t;
namespace sd = strata::detail;

/// A factor on the number of trials in each test, for a longer search.
#ifdef EVOLVE_SEEDS
inline constexpr int seeds = EVOLVE_SEEDS;
#else
inline constexpr int seeds = 1;
#endif

/// A number that depends on a field's cells at every offset from -Before to After, and on their
/// order.
template <int Before, int After, class Field>
STRATA_HD word digest(const Field& field) {
  constexpr int side = Before + 1 + After;
  constexpr int count = side * (Field::rank > 1 ? side : 1) * (Field::rank > 2 ? side : 1);
  word result = 0;
  STRATA_UNROLL
  for (int i = 0; i < count; ++i) {
    const int offsets[] = {i / side / side - Before, i / side % side - Before, i % side - Before};
    st::coords<Field::rank> at;
    for (int k = 0; k != Field::rank; ++k) at.values[k] = offsets[3 - Field::rank + k];
    result = 31 * result + static_cast<word>(field(at));
  }
  return result;
}

template <int N>
STRATA_HD word digest(const st::coords<N>& at, index_t step) {
  return static_cast<word>(at[0] + 7 * at[N / 2] + 59 * at[N - 1] + 1009 * step);
}

/// The one stage of a scheme with one field. It reaches 1 each way.
struct stir {
  template <class U, class At>
  STRATA_HD void operator()(U& u, const At& at, index_t step) const {
    u = static_cast<typename U::value_type>(digest<1, 1>(u) + digest(at, step));
  }
};

// The stages of a scheme with two written fields, a read-only one and a local one.

/// Reaches 1 after.
struct take_flux {
  template <class U, class V, class C, class Flux, class At>
  STRATA_HD void operator()(U& u, V& v, C& c, Flux& flux, const At& at, index_t step) const {
    flux = digest<0, 1>(u) + 3 * digest<0, 1>(c) + digest<0, 1>(flux);
    if (digest<0, 0>(u) % 3 != 0)
      v = static_cast<std::uint16_t>(digest<0, 1>(v) + digest(at, step));
  }
};

/// Reaches Before cells before.
template <int Before>
struct apply_flux {
  template <class U, class V, class C, class Flux, class At>
  STRATA_HD void operator()(U& u, V& v, C& c, Flux& flux, const At&, index_t) const {
    u = digest<0, 0>(u) + digest<Before, 0>(flux) + 5 * digest<Before, 0>(v) + digest<0, 0>(c);
    flux = 1;  // no later stage may see this
  }
};

/// Which kinds of rule a trial's type has. `maps` are the rules that map indices.
enum class edges { none, maps, constants, mixed };

/// One field of the plain loops, in C order.
struct plain_field {
  std::vector<word> now, next;
  word mask;  // of the bits that its type has
};

/// What a stage gets in the plain loops.
template <int N>
struct plain_parameter {
  using value_type = word;
  static constexpr int rank = N;

  STRATA_ANY_SIDE
  STRATA_HD word operator()(const st::coords<N>& offsets) const { return read(offsets); }
  STRATA_HD plain_parameter& operator=(word value) {
    *result = value & mask;
    return *this;
  }

  std::function<word(const st::coords<N>&)> read;
  word* result;
  word mask;
};

/// With Many, the trial has all the fields and both flux stages. Otherwise it has only `u`.
template <class U, int N, bool Many, edges Edges>
struct trial {
  using type = U;
  static constexpr int rank = N;
  static constexpr int flux_reach = N == 3 ? 1 : 2;
  static constexpr int reach = Many ? flux_reach : 1;  // of a step, on its longer side
  static constexpr word constants[] = {3, 5, 9};

  trial(dice& d, const extents& given, index_t most_steps, bool broadcasts = true)
      : shape(given),
        steps(d.between(1, most_steps)),
        u(d, shape),
        v(d, shape),
        c(d, shape, broadcasts) {
    for (U& x : u.parent) x = static_cast<word>(x);
    for (int k = 0; k != N; ++k) {
      const auto mapping = static_cast<mode>(d.one_of({0, 0, 1, 2, 3}));
      modes[k] = Edges == edges::none                 ? mode::none
                 : Edges == edges::constants          ? mode::constant
                 : Edges == edges::maps || k == N - 1 ? mapping
                 : k == N - 2                         ? mode::constant
                                                      : mode::none;
    }
  }

  /// Calls evolve on arrays that hold this trial's fields.
  template <int Depth = 0, class Executor, class A, class B, class C>
  void run(const Executor& on, A&& own_u, [[maybe_unused]] B&& own_v,
           [[maybe_unused]] const C& own_c) const {
    if constexpr (Many) {
      st::evolve<Depth>(on, steps, rule(), own_u, own_v, own_c, st::local<word>, st::indices,
                        st::step_number, st::stage<0, 1>(take_flux{}),
                        st::stage<flux_reach, 0>(apply_flux<flux_reach>{}));
    } else {
      st::evolve<Depth>(on, steps, rule(), own_u, st::indices, st::step_number,
                        st::stage<1>(stir{}));
    }
  }

  /// Takes the steps on `u` and `v`, with plain loops.
  void run_plainly() {
    plain_field fields[] = {flat(u), flat(v), flat(c), flat(c)};
    for (index_t step = 0; step != steps; ++step) {
      std::ranges::fill(fields[3].now, 0);
      if constexpr (Many) {
        const auto with_all = [&](auto stage) {
          return [=](auto& p, const auto& at) { stage(p[0], p[1], p[2], p[3], at, step); };
        };
        run_stage(fields, 0, 1, with_all(take_flux{}));
        run_stage(fields, flux_reach, 0, with_all(apply_flux<flux_reach>{}));
      } else {
        run_stage(fields, 1, 1, [&](auto& p, const auto& at) { stir{}(p[0], at, step); });
      }
    }
    std::size_t position = 0;
    property::for_each_index(shape, [&](const extents& index) {
      u[index] = static_cast<U>(fields[0].now[position]);
      v[index] = static_cast<std::uint16_t>(fields[1].now[position++]);
    });
  }

  st::shape<N> whole_shape() const { return view_of(u).shape(); }
  template <class T>
  static st::view<const T, N> view_of(const operand<T>& o) {
    return property::view_in<const T, N, st::host>(const_cast<T*>(o.parent.data()), o.place);
  }

  extents shape;
  index_t steps;
  mode modes[N];
  operand<U> u;
  operand<std::uint16_t> v;
  operand<word> c;

 private:
  template <int K>
  auto rule_on() const {
    if constexpr (Edges == edges::maps || (Edges == edges::mixed && K == N - 1)) {
      return padding::rule_for(modes[K]);
    } else if constexpr (Edges == edges::constants || (Edges == edges::mixed && K == N - 2)) {
      return st::edge::constant(constants[K]);
    } else {
      return st::edge::none;
    }
  }
  auto rule() const {
    return [&]<int... K>(std::integer_sequence<int, K...>) {
      return st::edge::each(rule_on<K>()...);
    }(std::make_integer_sequence<int, N>());
  }

  template <class T>
  plain_field flat(const operand<T>& o) const {
    plain_field field{{}, {}, static_cast<word>(static_cast<T>(~word{0}))};
    property::for_each_index(
        shape, [&](const extents& index) { field.now.push_back(static_cast<word>(o[index])); });
    return field;
  }

  word read(const plain_field& field, const st::coords<N>& at, const st::coords<N>& offsets) const {
    index_t position = 0;
    for (int k = 0; k != N; ++k) {
      index_t i = at.values[k] + offsets.values[k];
      if (i < 0 || i >= shape[k]) {
        if (modes[k] == mode::constant) return constants[k];
        i = padding::source_of(i, shape[k], modes[k]);
      }
      position = position * shape[k] + i;
    }
    return field.now[position];
  }

  template <class Call>
  void run_stage(plain_field (&fields)[4], int before, int after, const Call& call) const {
    st::coords<N> at;
    std::vector<plain_parameter<N>> parameters;
    for (plain_field& field : fields) {
      field.next = field.now;
      parameters.push_back({[&](const st::coords<N>& offsets) { return read(field, at, offsets); },
                            nullptr, field.mask});
    }
    std::size_t position = 0;
    property::for_each_index(shape, [&](const extents& index) {
      bool is_called = true;
      for (int k = 0; k != N; ++k) {
        at.values[k] = index[k];
        if (modes[k] == mode::none && (index[k] < before || index[k] + after >= shape[k]))
          is_called = false;
      }
      for (int f = 0; f != 4; ++f) parameters[f].result = &fields[f].next[position];
      if (is_called) call(parameters, at);
      ++position;
    });
    for (plain_field& field : fields) field.now.swap(field.next);
  }
};

/// Extents from 1 up. Some are wide enough for the GPU to march through.
inline extents random_extents(dice& d, int rank) {
  if (d.chance(40)) {
    extents tiny(rank);
    for (index_t& extent : tiny) extent = d.one_of({1, 2, d.between(1, 5), d.between(1, 20)});
    return tiny;
  }
  if (rank == 1) return {d.between(1, 3000)};
  if (rank == 2) return {d.between(1, 50), d.one_of({4 * d.between(16, 60), d.between(64, 240)})};
  return {d.between(1, 12), d.between(16, 34), d.one_of({4 * d.between(8, 17), d.between(32, 68)})};
}

}  // namespace evolving

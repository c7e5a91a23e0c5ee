// evolve with mpi::array operands. In each *round*, the ranks exchange their halos once, and each
// then takes as many steps as the halo has margins for.
#pragma once

#include <optional>

#include "../evolve/evolve.hpp"
#include "array.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class T, int N, class Space>
stored_operand<T, operand_home::ranks, N, Space, mpi::array<T, N, Space>*> for_evolve(
    evolve_tag, mpi::array<T, N, Space>& a) {
  return {&a, a.shape()};
}

/// The halo of a const array is exchanged all the same. That changes none of its elements.
template <class T, int N, class Space>
stored_operand<const T, operand_home::ranks, N, Space, mpi::array<T, N, Space>*> for_evolve(
    evolve_tag, const mpi::array<T, N, Space>& a) {
  return {const_cast<mpi::array<T, N, Space>*>(&a), a.shape()};
}

/// What the checks need to know of a distributed operand. `partition` is null for any other.
template <int N>
struct distributed_facts {
  const decomposition<N>* partition = nullptr;
  MPI_Comm comm = MPI_COMM_NULL;
  bool is_written = false, is_exchanging = false;
};

/// An operand that is not distributed.
template <int N, class Operand>
class rank_field {
 public:
  explicit rank_field(const Operand& operand) : memory_(whole_memory(operand)) {}

  static distributed_facts<N> facts() { return {}; }
  static void allocate() {}
  static void exchange(const auto&, bool) {}
  static void swap() {}
  field_memory memory(bool) const { return memory_; }

 private:
  field_memory memory_;
};

/// A distributed operand. If it is written, it has a second copy of its cells. The two change
/// places after a round, so that the next exchange finds the results.
template <int N, class Operand>
  requires(Operand::home == operand_home::ranks)
class rank_field<N, Operand> : non_copyable {
 public:
  explicit rank_field(const Operand& operand) : array_(*operand.elements) {}
  ~rank_field() {
    if (is_swapped_) swap();
  }

  distributed_facts<N> facts() const {
    return {&state_.partition, state_.comm, Operand::is_written, state_.is_exchanging};
  }

  void allocate() {
    if (Operand::is_written) second_ = cells_type(state_.cells.shape(), uninitialized);
  }

  template <class Executor, class = this_build>
  void exchange(const Executor& on, bool is_first_round) {
    if (Operand::is_written || is_first_round) array_.exchange(on);
  }

  void swap() {
    if (!Operand::is_written) return;
    std::swap(state_.cells, second_);
    is_swapped_ = !is_swapped_;
  }

  field_memory memory(bool of_second) const {
    coords<3> first;
    for (int k = 0; k != N; ++k)
      first[3 - N + k] = state_.bounds.offset[k] - state_.partition.halo[k];
    return memory_of_field((of_second && Operand::is_written ? second_ : state_.cells).view(),
                           first, false);
  }

 private:
  using T = typename Operand::value_type;
  using cells_type = array<T, N, typename Operand::space>;

  mpi::array<T, N, typename Operand::space>& array_;
  subdomain_state<T, N, typename Operand::space>& state_ = array_access::of(array_);
  cells_type second_;
  bool is_swapped_ = false;
};

/// Whether the halo holds all that any rank needs for that many steps.
template <int N>
bool halo_suffices(const evolve_domain& domain, const decomposition<N>& partition, int k,
                   index_t steps) {
  coords<N> position;
  for (; position[k] != partition.grid[k]; ++position[k]) {
    const index_box<N> subdomain = partition.subdomain_at(position);
    const span own{subdomain.offset[k], end_on(subdomain, k)};
    if (own.length() == 0) continue;
    const span needed = domain.before_steps(3 - N + k, own, steps);
    if (greater(own.low - needed.low, needed.high - own.high) > partition.halo[k]) return false;
  }
  return steps * greater(domain.step.before, domain.step.after) <= partition.halo[k];
}

/// The most steps in a round, up to `most`. Throws shape_error and overlap_error.
template <int N, std::size_t Count>
index_t steps_in_round(const evolve_domain& domain, const distributed_facts<N> (&operands)[Count],
                       const distributed_facts<N>& first, index_t most) {
  for (const distributed_facts<N>& o : operands) {
    if (o.partition == nullptr) continue;
    const index_t number = &o - operands + 1;
    const decomposition<N>& own = *o.partition;
    if (o.is_exchanging)
      fail<error>("evolve: the last exchange of operand ", number, " has not been waited for");
    if (rank_group::find("evolve", o.comm) != rank_group::find("evolve", first.comm))
      fail<shape_error>("evolve: operand ", number, " is on another communicator than the first");
    if (!(own.grid == first.partition->grid)) {
      fail<shape_error>("evolve: operand ", number, " is divided on the grid ", own.grid,
                        ", but the first on ", first.partition->grid);
    }
    for (const distributed_facts<N>* other = operands; other != &o; ++other) {
      if (other->partition == &own && (o.is_written || other->is_written)) {
        fail<overlap_error>("evolve: operands ", other - operands + 1, " and ", number,
                            " are the same array, and it is written");
      }
    }
    for (int k = 0; k != N; ++k) {
      if (domain.rule[3 - N + k] == edge_rule::wrap && own.periodic[k] == 0) {
        fail<shape_error>("evolve: the edge rule wraps axis ", k, ", but operand ", number,
                          " is not periodic there");
      }
      const index_t reach = greater(domain.step.before, domain.step.after);
      if (reach > 0) most = lesser(most, own.halo[k] / reach);
      while (most > 0 && !halo_suffices(domain, own, k, most)) --most;
      if (most > 0) continue;
      fail<shape_error>("evolve: operand ", number, " has a halo of ", own.halo[k], " on axis ", k,
                        ", but one step reaches ", domain.step.before, " before and ",
                        domain.step.after, " after",
                        own.halo[k] >= reach ? ", and further where it is mirrored" : "");
    }
  }
  return most;
}

/// For the ranks to compare: which array an operand is, if it is distributed.
template <class Operand>
std::string number_of_array([[maybe_unused]] const Operand& operand) {
  if constexpr (Operand::home == operand_home::ranks)
    return ", array number " + std::to_string(array_access::of(*operand.elements).number);
  return "";
}

inline namespace STRATA_BUILD {

/// Takes the steps of `subdomain`, at most `depth` of them in each round.
template <int Depth, class Executor, class Scheme, class... Fields>
void run_rounds(const collective& all, const Executor& on, const prepared_loop& p,
                const Scheme& scheme, const evolve_domain& domain, const cell_box& subdomain,
                index_t steps, index_t depth, Fields&... fields) {
  const call_scope scope("evolve", on);
  // A rank that fails goes on with the exchanges, since the others would wait for it for ever.
  std::exception_ptr problem;
  for (index_t done = 0, round = 0; done != steps; ++round) {
    const index_t taken = lesser(depth, steps - done);
    // The last round must end in the memory that the user's views refer to.
    const bool swaps = done + taken != steps || round % 2 == 1;
    (fields.exchange(on, round == 0), ...);
    const evolve_work<sizeof...(Fields), Depth> work{
        {},
        {domain, subdomain, done, taken, {fields.memory(false)...}, {fields.memory(swaps)...}},
        false,
        swaps ? pass_count::odd : pass_count::even,
        {{fields.memory(true)...}, {fields.memory(false)...}}};
    try {
      if (!problem && cells_in(subdomain.shape) > 0)
        submit<Scheme::rank>(on, p, work, scheme, arguments<>{});
    } catch (...) {
      problem = std::current_exception();
    }
    if (swaps) (fields.swap(), ...);
    done += taken;
  }
  all.throw_if_any_failed(problem);
}

template <int Depth, class Executor, class Scheme, class Edge, class... Operands>
void evolve_on_ranks(number_tag<Depth>, const Executor& on, index_t steps, const Scheme& scheme,
                     const Edge& edge, const Operands&... operands) {
  constexpr int N = Scheme::rank;
  const distributed_facts<N> facts[] = {rank_field<N, Operands>(operands).facts()...};
  const distributed_facts<N>* first = facts;
  while (first->partition == nullptr) ++first;
  const collective all("evolve", first->comm);
  all.expect_same_call(" for " + std::to_string(steps) + " steps" +
                       (number_of_array(operands) + ...));

  const evolve_domain domain = Scheme::domain_of(first->partition->extents, edge);
  cell_box subdomain = domain.whole();
  const index_box<N> own = first->partition->subdomain_of(all.rank);
  for (int k = 0; k != N; ++k) set_on(subdomain, 3 - N + k, own.offset[k], end_on(own, k));

  const auto run = [&](rank_field<N, Operands>&&... fields) {
    std::optional<evolve_loop<N, sizeof...(Operands)>> l;
    index_t depth = lesser<index_t>(Depth != 0 ? Depth : max_index, domain.most_steps_at_once());
    all.all_or_none([&] {
      refuse_negative_steps(steps);
      l.emplace(operands...);
      depth = steps_in_round(domain, facts, *first, depth);
      if (steps > 0) (fields.allocate(), ...);
    });
    if (steps > 0 && l && !l->is_empty())
      run_rounds<Depth>(all, on, l->prepared(), scheme, domain, subdomain, steps, depth, fields...);
  };
  run(rank_field<N, Operands>(operands)...);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail

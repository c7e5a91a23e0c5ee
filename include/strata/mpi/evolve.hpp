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

/// What the checks need to know of an operand. `partition` is null unless it is distributed.
template <int N>
struct distributed_facts {
  template <class View>
  void set_memory(const View& v) {
    memory = footprint_of(v);
    address = reinterpret_cast<index_t>(v.data());
    element_size = v.empty() ? 0 : sizeof(typename View::value_type);
  }
  region own_memory() const {
    return {address, element_size, memory.rank, memory.extent, memory.stride};
  }

  const decomposition<N>* partition = nullptr;
  MPI_Comm comm = MPI_COMM_NULL;
  bool is_written = false, is_exchanging = false;
  footprint memory{};  // on this rank
  index_t address = 0;
  int element_size = 0;  // 0 if it has no elements there
};

/// An operand that is not distributed.
template <int N, class Operand>
class rank_field {
 public:
  explicit rank_field(const Operand& operand) : operand_(operand) {}

  distributed_facts<N> facts() const {
    distributed_facts<N> result;
    if constexpr (Operand::home == operand_home::memory) result.set_memory(operand_.elements);
    return result;
  }
  static void allocate() {}
  static void exchange(const auto&, bool) {}
  static void swap() {}
  field_memory memory(bool) const { return whole_memory(operand_); }

 private:
  const Operand& operand_;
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
    distributed_facts<N> result{&state_.partition, state_.comm, Operand::is_written,
                                state_.exchange.is_pending()};
    result.set_memory(state_.cells.view());
    return result;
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
    for (const distributed_facts<N>& other : operands) {
      if (!o.is_written || &other == &o || o.element_size == 0 || other.element_size == 0) continue;
      if (spans_meet(o.own_memory(), other.own_memory()))
        fail_for_overlap(number, &other - operands + 1);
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
std::string describe_operand([[maybe_unused]] const Operand& operand) {
  if constexpr (Operand::home == operand_home::ranks) {
    return (Operand::is_written ? ", array number " : ", const array number ") +
           std::to_string(array_access::of(*operand.elements).number);
  }
  return "";
}

/// For the ranks to compare: all else that decides when they exchange.
inline std::string describe_steps(const evolve_domain& domain, index_t steps, int depth) {
  std::string text =
      " for " + std::to_string(steps) + " steps of depth " + std::to_string(depth) + ", reaching";
  for (int s = 0; s != domain.stage_count; ++s)
    text += message(" (", domain.stages[s].before, ", ", domain.stages[s].after, ")").c_str();
  const char* const names[] = {" none", " wrap", " nearest", " reflect", " symmetric", " constant"};
  text += ", with the edges";
  for (int axis = domain.first_axis; axis != 3; ++axis)
    text += names[static_cast<int>(domain.rule[axis])];
  return text;
}

inline namespace STRATA_BUILD {

/// Takes the steps of `subdomain`, at most `depth` of them in each round.
template <int Depth, class Executor, class Scheme, class... Fields>
void run_rounds(const collective& all, const Executor& on, const prepared_loop& p,
                const Scheme& scheme, const evolve_domain& domain, const cell_box& subdomain,
                index_t steps, index_t depth, Fields&... fields) {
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
    // A rank that has failed still sends halos. Its second copy may never have been written.
    if (swaps && !problem) (fields.swap(), ...);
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
  const mpi_collective all("evolve", first->comm);
  const evolve_domain domain = Scheme::domain_of(first->partition->extents, edge);
  all.expect_same_call(describe_steps(domain, steps, Depth) + (describe_operand(operands) + ...));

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
  // The second copies are made and dropped within this scope, which orders that with the stream.
  const call_scope scope("evolve", on);
  run(rank_field<N, Operands>(operands)...);
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail

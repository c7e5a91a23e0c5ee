// evolve on distributed arrays, against plain loops on the whole array.
#include "../evolve/trial.hpp"
#include "support.hpp"

namespace evolving {

template <class Trial, class Space>
void try_on_ranks(int count) {
  constexpr int N = Trial::rank;
  for (int seed = 0; seed != count; ++seed) {
    CAPTURE(seed);
    dice d(seed);
    const st::shape<N> grid = random_grid<N>(d);
    st::shape<N> halo;
    extents shape(N);
    for (int k = 0; k != N; ++k) {
      halo[k] = d.between(Trial::reach, 4 * Trial::reach);
      // A mirror may need one cell more than the reach, from a subdomain at the edge.
      shape[k] = (halo[k] + 1) * grid[k] + d.between(0, N == 3 ? 4 : 30);
    }
    const Trial given(d, shape, N == 3 ? 6 : 14);
    Trial wanted = given;
    wanted.run_plainly();

    st::shape<N> periodic;
    for (int k = 0; k != N; ++k) periodic[k] = given.modes[k] == mode::wrap || d.chance(30);
    const auto distributed = [&]<class T>(const operand<T>& field) {
      st::mpi::array<T, N, Space> result(MPI_COMM_WORLD, given.whole_shape(),
                                         {.halo = halo, .periodic = periodic, .grid = grid});
      scatter(result, st::eval(Trial::view_of(field).broadcast_to(given.whole_shape())));
      return result;
    };
    auto u = distributed(given.u);
    auto v = distributed(given.v);
    const auto own_cells = u.local();
    const st::stream own_stream;
    const sd::gpu_executor on = seed % 2 == 0 ? st::gpu : sd::gpu_executor(own_stream);
    if constexpr (N == 2) {
      const auto c = distributed(given.c);
      given.run(on, u, v, c);
    } else {
      given.run(on, u, v, st::to<Space>(Trial::view_of(given.c)));
    }
    CHECK(u.local().data() == own_cells.data());
    CHECK(equals(u, st::eval(Trial::view_of(wanted.u))));
    CHECK(equals(v, st::eval(Trial::view_of(wanted.v))));
  }
}

struct take_from_next {
  template <class U, class At>
  void operator()(U& u, const At& at) const {
    if (at[0] == failing) throw st::io_error("stop");
    u = u(1) + u(-1);
  }

  index_t failing = -1;
};

inline void step_line(st::mpi::array<int, 1>& u, index_t steps, take_from_next stage = {}) {
  st::evolve(steps, st::edge::wrap, u, st::indices, st::stage<1>(stage));
}

}  // namespace evolving

#ifndef __CUDACC__  // otherwise halo_test.cpp defines this
extern "C" int MPI_Isend(const void* data, int count, MPI_Datatype type, int rank, int tag,
                         MPI_Comm comm, MPI_Request* request) {
  ++messages_sent;
  return PMPI_Isend(data, count, type, rank, tag, comm, request);
}
#endif

TEST_CASE("evolve: distributed arrays agree with plain loops") {
  using namespace evolving;
  try_on_ranks<trial<word, 2, true, edges::maps>, st::device>(12 * seeds);
  try_on_ranks<trial<word, 3, true, edges::mixed>, st::device>(4 * seeds);
}

TEST_CASE("evolve: a halo of k times the reach needs k times fewer messages") {
  const auto messages_with = [](index_t halo) {
    st::mpi::array<int, 1> u(MPI_COMM_WORLD, {60}, {.halo = halo, .periodic = true});
    st::fill(u.local(), 1);
    messages_sent = 0;
    evolving::step_line(u, 24);
    const int sent = messages_sent;
    CHECK(st::all_of(u.local() == 1 << 24));
    return sent;
  };
  const int neighbours = std::min(rank_count() - 1, 2);
  for (const index_t k : {1, 2, 3, 8}) CHECK(messages_with(k) == 24 / k * neighbours);
}

TEST_CASE("evolve: errors throw on every rank") {
  using evolving::step_line;
  st::mpi::array<int, 1> bare(MPI_COMM_WORLD, {60}, {.periodic = true});
  st::mpi::array<int, 1> walled(MPI_COMM_WORLD, {60}, {.halo = 2});
  st::mpi::array<int, 1> u(MPI_COMM_WORLD, {60}, {.halo = 2, .periodic = true});
  st::mpi::array<int, 1> longer(MPI_COMM_WORLD, {61}, {.halo = 2, .periodic = true});
  CHECK(has(message_of<st::shape_error>([&] { step_line(bare, 1); }), "has a halo of 0 on axis 0"));
  CHECK(has(message_of<st::shape_error>([&] { step_line(walled, 1); }), "is not periodic"));
  CHECK_THROWS_AS(step_line(u, -1), st::index_error);
  if (rank_count() > 1)
    CHECK(
        has(message_of<st::error>([&] { step_line(u, is_last() ? 2 : 3); }), "the ranks disagree"));
  const auto add = st::stage<0>([](auto& to, auto& from) { to += from(0); });
  CHECK_THROWS_AS(st::evolve(1, u, longer.as_const(), add), st::shape_error);
  CHECK_THROWS_AS(st::evolve(1, u, u.as_const(), add), st::overlap_error);

  CHECK_THROWS_AS(st::evolve(1, u, u.local().slice(st::range(0, 1)).as_const(), add),
                  st::overlap_error);
  if (rank_count() > 1) {
    const auto stage = st::stage<1>(evolving::take_from_next{});
    CHECK_THROWS_AS(
        is_last() ? st::evolve<1>(4, st::edge::wrap, u, st::indices, stage) : step_line(u, 4),
        st::error);
  }

  const auto cells = u.local();
  CHECK(has(message_of<st::io_error>([&] { step_line(u, 9, {.failing = 35}); }), "stop"));
  CHECK(u.local().data() == cells.data());
}

// Saving and loading with all ranks at once.
#include <sys/resource.h>

#include <csignal>
#include <strata/npy.hpp>
#include <strata/zarr.hpp>

#include "../support/tiered.hpp"
#include "support.hpp"

namespace {

/// Rank 0's, for all.
struct shared_workspace {
  ~shared_workspace() { MPI_Barrier(MPI_COMM_WORLD); }

  workspace own;
  fs::path path = st::detail::mpi_collective("", MPI_COMM_WORLD).broadcast_text(0, own.path);
};

}  // namespace

TEST_CASE_TEMPLATE("what all ranks save, any number load", Space, st::host, st::device) {
  const shared_workspace here;
  const auto values = counting(st::shape{13, 7, 9});
  st::mpi::array<int, 3, Space> u(MPI_COMM_WORLD, values.shape(), {.halo = 1});
  scatter(u, values);
  MPI_Comm fewer = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, own_rank() % 2, 0, &fewer);
  for (const auto& chunks : {longs{}, longs{4, 3, 5}, longs{1, 7, 9}, longs{20, 20, 2}}) {
    st::mpi::save(here.path / "u", u, {.chunks = chunks});
    CHECK(elements(st::zarr::load<int, 3>(here.path / "u")) == elements(values));
    st::mpi::array<int, 3, Space> v(fewer, values.shape(), {.halo = {0, 2, 0}, .grid = {1, 1, 0}});
    st::mpi::load(here.path / "u", v);
    const auto whole = st::mpi::gather(v);
    if (own_rank() < 2) CHECK(elements(whole) == elements(values));
  }
  MPI_Comm_free(&fewer);
  CHECK(here.own.entries() == (own_rank() == 0 ? 1 : 0));
}

TEST_CASE("each chunk has one writer") {
  const st::shape whole{23, 10};
  const st::detail::decomposition<2> partition("", whole, {{}, {}, {}}, rank_count());
  for (const st::shape<2> chunks : {st::shape{4, 3}, st::shape{1, 10}, st::shape{30, 7}}) {
    st::array<int, 2> writers(whole);
    for (int rank = 0; rank != rank_count(); ++rank) {
      const auto p = st::detail::chunks_starting_in(partition.subdomain_of(rank), chunks, whole);
      st::foreach(st::detail::cropped(writers.view(), p), increment{});
      if (st::detail::cells_in(p.shape) > 0)
        CHECK(p.offset[0] % chunks[0] + p.offset[1] % chunks[1] == 0);
    }
    CHECK(elements(writers) == ints(230, 1));
  }
}

TEST_CASE("a write that fails on one rank throws on all, and leaves the old array") {
  const shared_workspace here;
  st::mpi::array<int, 2> u(MPI_COMM_WORLD, {24, 1000}, {.grid = {0, 1}});
  const auto values = counting(u.shape());
  scatter(u, values);
  const st::save_options raw{.chunks = {2, 1000}, .compression = st::codec::raw};
  st::mpi::save(here.path / "u", u, raw);
  st::fill(u.local(), 7);

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{4000, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, is_last() ? &small : &usual);
  const auto problem = message_of<st::io_error>([&] { st::mpi::save(here.path / "u", u, raw); });
  setrlimit(RLIMIT_FSIZE, &usual);
  CHECK(has(problem, "mpi::save: on rank " + std::to_string(rank_count() - 1)));
  CHECK(has(problem, "File too large"));
  CHECK(here.own.entries() == (own_rank() == 0 ? 1 : 0));
  st::mpi::load(here.path / "u", u);
  CHECK(equals(u, values));

  CHECK_THROWS_AS(st::mpi::save(here.path, u), st::io_error);
  CHECK_THROWS_AS(st::mpi::save(here.path / "no/u", u), st::io_error);
  CHECK_THROWS_AS(st::mpi::save(here.path / "u", u, {.chunks = {1}}), st::shape_error);
  if (rank_count() > 1) CHECK_THROWS_AS(st::mpi::save(here.own / "u", u), st::io_error);
}

TEST_CASE("a load that fails on one rank throws on all, and changes nothing") {
  const shared_workspace here;
  st::mpi::array<int, 2> u(MPI_COMM_WORLD, {12, 5}, {.grid = {0, 1}});
  st::mpi::save(here.path / "u", u, {.chunks = {1, 5}});
  if (own_rank() == 0) {
    put(here.path / "u/c/11/0", "damaged");
    st::npy::save(here.path / "other.npy", counting(st::shape{12, 6}));
    st::npy::save(here.path / "floats.npy", counting<st::host, float>(u.shape()));
  }
  st::fill(u.local(), 1);
  const auto problem = [&](const char* name) {
    return message_of<st::io_error>([&] { st::mpi::load(here.path / name, u); });
  };
  CHECK(has(problem("u"), "chunk c/11/0"));
  CHECK(has(problem("other.npy"), "has shape (12, 6), but the array (12, 5)"));
  CHECK(has(problem("floats.npy"), "float32"));
  for (const st::load_options& odd :
       std::vector<st::load_options>{{.convert = true, .decode_cf = true},
                                     {.convert = true, .decode_cf = false},
                                     {.convert = true, .shared = true},
                                     {.convert = true, .accept_interrupted = true}}) {
    if (rank_count() == 1) break;
    const st::load_options own = is_last() ? odd : st::load_options{.convert = true};
    CHECK(has(message_of<st::io_error>([&] { st::mpi::load(here.path / "floats.npy", u, own); }),
              "the ranks disagree"));
  }
  CHECK(st::mpi::sum(u) == 60);
  st::mpi::load(here.path / "floats.npy", u, {.convert = true});
  CHECK(equals(u, counting(u.shape())));
}

// Subdomains and their halos, against plain loops and against one process.
#include <optional>

#include "support.hpp"

namespace {

/// Exchanges a random array, and compares every cell with its place in the whole.
template <int N, class Space>
void check_random_halo(int seed) {
  CAPTURE(seed);
  property::dice d(seed);
  const st::shape<N> grid = random_grid<N>(d);
  st::shape<N> whole, halo, periodic;
  for (int k = 0; k != N; ++k) {
    halo[k] = d.between(0, 2);
    periodic[k] = d.between(0, 1);
    whole[k] = halo[k] * grid[k] + d.between(halo[k] == 0 ? 1 : 0, 7);
  }
  st::mpi::array<int, N, Space> u(MPI_COMM_WORLD, whole,
                                  {.halo = halo, .periodic = periodic, .grid = grid});
  const auto values = counting(whole);
  st::fill(u.padded(), -1);
  scatter(u, values);
  u.exchange();

  const auto got = st::to<st::host>(u.padded());
  index_t wrong = 0;
  st::foreach(st::serial, got, st::indices, [&](int value, st::coords<N> at) {
    bool outside = false;
    for (int k = 0; k != N; ++k) {
      at[k] += u.offset()[k] - halo[k];
      outside = outside || (periodic[k] == 0 && (at[k] < 0 || at[k] >= whole[k]));
      at[k] = (at[k] + whole[k]) % whole[k];
    }
    wrong += value != (outside ? -1 : values(at)) ? 1 : 0;
  });
  CHECK(wrong == 0);
  CHECK(equals(u, values));
}

/// Reads corners too.
struct blur {
  template <class Window>
  STRATA_HD void operator()(double& out, const Window& w) const {
    out = (w(0, 0, 0) + w(-1, 1, -1) + w(1, 0, 1) + w(0, -1, 0) + w(1, 1, 0)) / 4.9;
  }
};

}  // namespace

TEST_CASE_TEMPLATE("random grids, halos and periodic axes", Space, st::host, st::device) {
  for (int seed = 0; seed != 25; ++seed) {
    check_random_halo<1, Space>(seed);
    check_random_halo<3, Space>(seed);
  }
}

TEST_CASE("halos in pinned and managed memory") {
  for (int seed = 0; seed != 4; ++seed) {
    check_random_halo<3, st::pinned>(seed);
    check_random_halo<3, st::managed>(seed);
  }
}

TEST_CASE_TEMPLATE("stencils give the bits of one process", Space, st::host, st::device) {
  const st::shape whole{13, 11, 17};
  const auto start = counting<st::host, double>(whole);
  auto wanted = st::to<Space>(start);
  auto spare = st::to<Space>(start);
  const st::mpi::options options{.halo = 1, .periodic = true};
  st::mpi::array<double, 3, Space> u(MPI_COMM_WORLD, whole, options);
  st::mpi::array<double, 3, Space> next(MPI_COMM_WORLD, whole, options);
  scatter(u, start);
  for (int step = 0; step != 6; ++step) {
    st::foreach(st::discard(spare), st::windows(wanted, 1, st::edge::wrap), blur{});
    std::swap(wanted, spare);
    const auto advance = [&](const st::mpi::part<3>& p) {
      st::foreach(st::discard(next.local(p)), st::windows(u.padded(p), 1), blur{});
    };
    auto under_way = u.begin_exchange();
    advance(u.interior());
    while (step % 2 == 0 && !under_way.ready()) {
    }
    under_way.wait();
    for (const auto& p : u.border()) advance(p);
    std::swap(u, next);
  }
  CHECK(equals(u, st::to<st::host>(wanted)));
}

TEST_CASE("an exchange on a stream sends the edges as they were, and outlives its array") {
  const index_t n = 3L * rank_count();
  std::optional<st::mpi::array<int, 1, st::device>> u;
  u.emplace(MPI_COMM_WORLD, st::shape{n}, st::mpi::options{.halo = 1, .periodic = true});
  const st::stream s;
  st::fill(s, u->local(), own_rank() + 1);
  auto under_way = u->begin_exchange(s);
  st::fill(s, u->local(), 0);
  CHECK(has(message_of<st::error>([&] { u->exchange(); }), "has not been waited for"));
  under_way.wait();
  const int before = (own_rank() + rank_count() - 1) % rank_count();
  CHECK(elements(u->padded()) == ints{before + 1, 0, 0, 0, (own_rank() + 1) % rank_count() + 1});
  under_way = u->begin_exchange(s);
  u.reset();
}

TEST_CASE("an exchange outlives its stream, and loses no callback's error") {
  st::mpi::array<int, 1, st::device> u(MPI_COMM_WORLD, {rank_count()},
                                       {.halo = 1, .periodic = true});
  st::fill(u.local(), 1);
  auto under_way = u.begin_exchange(st::stream());
  under_way.wait();
  CHECK(elements(u.padded()) == ints{1, 1, 1});

  st::fill(u.local(), 2);
  const st::stream s;
  {
    const auto dropped = u.begin_exchange(s);
    s.then([] { throw st::io_error("from a callback"); });
  }
  CHECK(message_of<st::io_error>([&] { s.sync(); }) == "from a callback");
  CHECK(elements(u.padded()) == ints{2, 2, 2});
}

TEST_CASE("an exchange outlives a wrapped stream, and follows an array that is swapped") {
  const st::mpi::options options{.halo = 1, .periodic = true};
  st::mpi::array<int, 1, st::device> u(MPI_COMM_WORLD, {rank_count()}, options);
  st::mpi::array<int, 1, st::device> other(MPI_COMM_WORLD, {rank_count()}, options);
  for (const bool destroys_first : {false, true}) {
    const int value = destroys_first ? 2 : 1;
    st::fill(u.local(), value);
    auto native = std::make_unique<st::stream>();
    auto under_way = u.begin_exchange(st::stream::wrap(native->native_handle()));
    if (destroys_first) native.reset();
    std::swap(u, other);
    under_way.wait();
    CHECK(elements(other.padded()) == ints{value, value, value});
  }
}

TEST_CASE("a view of the halo completes an exchange, and a view of the interior does not") {
  st::mpi::array<int, 1> u(MPI_COMM_WORLD, {3 * rank_count()}, {.halo = 1, .periodic = true});
  const auto earlier = u.padded();
  st::fill(u.local(), 1);
  auto under_way = u.begin_exchange();
  CHECK(elements(u.padded(u.interior())) == ints{1, 1, 1});
  if (rank_count() > 1) CHECK(earlier(0) == 0);
  CHECK(elements(u.padded(u.border().front())) == ints{1, 1, 1});
  u.padded()(0) = 7;
  CHECK(under_way.ready());
  under_way.wait();
  CHECK(elements(earlier) == ints{7, 1, 1, 1, 1});
}

TEST_CASE("arrays of one shape are cut alike, whatever their halos") {
  const st::shape whole{24, 24, 24};
  const st::mpi::array<int, 3> u(MPI_COMM_WORLD, whole, {.halo = {1, 0, 1}});
  const st::mpi::array<int, 3> v(MPI_COMM_WORLD, whole, {.halo = {0, 2, 0}});
  const st::mpi::array<int, 3> own(MPI_COMM_WORLD, whole, {.grid = {1, 1, 0}});
  CHECK(v.grid() == u.grid());
  CHECK(own.grid() == st::shape{1, 1, rank_count()});
}

TEST_CASE("the interior and the border cover a subdomain once") {
  for (const index_t n : {2, 3, 4, 9}) {
    st::mpi::array<int, 2> u(MPI_COMM_SELF, {n, 5}, {.halo = {2, 1}});
    auto parts = u.border();
    parts.push_back(u.interior());
    for (const auto& p : parts) st::foreach(u.local(p), increment{});
    CHECK(elements(u.local()) == ints(n * 5, 1));
    CHECK_THROWS_AS(u.local({{0, 1}, {1, 5}}), st::index_error);
  }
}

TEST_CASE("the chosen grid cuts long axes, and is that of the communicator") {
  const st::mpi::array<char, 3> u(MPI_COMM_WORLD, {2, 600, 3}, {.halo = 1, .periodic = {0, 1, 0}});
  CHECK(u.grid() == st::shape{1, rank_count(), 1});
  int counts[3], wraps[3], place[3];
  MPI_Cart_get(u.communicator(), 3, counts, wraps, place);
  CHECK(ints{counts[1], wraps[0], wraps[1], place[1]} == ints{rank_count(), 0, 1, own_rank()});
  CHECK(u.offset() == st::coords{0, 600 / rank_count() * own_rank(), 0});
  const auto grid_for = [](int ranks, const st::mpi::options& options) {
    return st::detail::decomposition<3>("", {512, 512, 512},
                                        {options.halo, options.periodic, options.grid}, ranks)
        .grid;
  };
  CHECK(grid_for(1024, {.halo = 1}) == st::shape{16, 16, 4});
  CHECK(grid_for(4, {.halo = {1, 0, 0}})[0] == 1);
  CHECK(grid_for(12, {.grid = {0, 1, 3}}) == st::shape{4, 1, 3});
  CHECK(st::mpi::choose_device(MPI_COMM_WORLD) == st::get_device());
}

TEST_CASE("a bad array is refused on every rank") {
  const auto problem = [](st::shape<2> whole, const st::mpi::options& options) {
    return message_of<st::shape_error>(
        [&] { st::mpi::array<int, 2>(MPI_COMM_WORLD, whole, options); });
  };
  const int ranks = rank_count();
  CHECK(has(problem({3 * ranks - 1, 9}, {.halo = 3, .grid = {0, 1}}), "is wider than a subdomain"));
  CHECK(has(problem({9, 9}, {.grid = {7, 1}}), "the grid (7, 1) cannot have"));
  CHECK(has(problem({9, 9}, {.halo = {1, 1, 1}}), ".halo is (1, 1, 1)"));
  CHECK(has(problem({9, 9}, {.halo = -1}), ".halo is (-1,)"));
  CHECK(has(problem({-1, 9}, {}), "(-1, 9)"));
  CHECK(has(problem({1L << 40, 0}, {}), "exceeds the limit"));
  CHECK_THROWS_AS((st::mpi::array<int, 2>(MPI_COMM_WORLD, {1 << 25, 1 << 25})), st::memory_error);
  if (ranks == 1) return;
  CHECK(has(problem({9, is_last() ? 8 : 9}, {}), "the ranks disagree: it has shape (9, 8)"));
  CHECK(has(problem({9, 9}, {.periodic = is_last()}), "on rank " + std::to_string(ranks - 1)));
}

#ifdef __CUDACC__

// Makes this MPI take device memory, through its profiling interface.
namespace {

struct host_copy {
  std::vector<char> bytes;
  void* target;
};
std::vector<host_copy> in_flight;
int device_messages = 0;

/// As MPI's own copies, it does not wait for the program's kernels.
void copy_apart(void* to, const void* from, std::size_t bytes) {
  cudaStream_t own = nullptr;
  cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
  cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, own);
  cudaStreamSynchronize(own);
  cudaStreamDestroy(own);
}

bool is_on_device(const void* data) {
  cudaPointerAttributes found{};
  return st::has_gpu() && cudaPointerGetAttributes(&found, data) == cudaSuccess &&
         found.type == cudaMemoryTypeDevice;
}

}  // namespace

extern "C" int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag,
                         MPI_Comm comm, MPI_Request* request) {
  ++messages_sent;
  if (is_on_device(data)) {
    in_flight.push_back({std::vector<char>(count), nullptr});
    copy_apart(in_flight.back().bytes.data(), data, count);
    data = in_flight.back().bytes.data();
    ++device_messages;
  }
  return PMPI_Isend(data, count, type, to, tag, comm, request);
}

extern "C" int MPI_Irecv(void* data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
                         MPI_Request* request) {
  if (is_on_device(data)) {
    in_flight.push_back({std::vector<char>(count), data});
    data = in_flight.back().bytes.data();
  }
  return PMPI_Irecv(data, count, type, from, tag, comm, request);
}

extern "C" int MPI_Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
  const int status = PMPI_Waitall(count, requests, statuses);
  for (const host_copy& s : std::exchange(in_flight, {})) {
    if (s.target != nullptr) copy_apart(s.target, s.bytes.data(), s.bytes.size());
  }
  return status;
}

TEST_CASE("a CUDA-aware MPI gets device buffers" * doctest::skip(!st::has_gpu())) {
  setenv("STRATA_MPI_CUDA_AWARE", "1", 1);
  for (int seed = 0; seed != 10; ++seed) check_random_halo<3, st::device>(seed);
  unsetenv("STRATA_MPI_CUDA_AWARE");
  CHECK((device_messages > 0) == (rank_count() > 1));
}

#endif

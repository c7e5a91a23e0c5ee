// Reductions over all ranks, and gather.
#include <bit>

#include "support.hpp"

namespace {

struct spread {
  int least, greatest;
};

bool same_on_all_ranks(double value) {
  auto first = std::bit_cast<long>(value);
  MPI_Bcast(&first, 1, MPI_LONG, 0, MPI_COMM_WORLD);
  return first == std::bit_cast<long>(value);
}

template <int N>
int intersection(const st::mpi::part<N>&, const st::mpi::part<N>&) {
  return N;
}

template <class A>
int max(const A&, double) {
  return 7;
}

int mean(const st::mpi::array<int, 1>&) { return 8; }

}  // namespace

TEST_CASE("unqualified calls choose among st::, st::mpi:: and the user's functions") {
  st::mpi::array<int, 1> u(MPI_COMM_WORLD, {12});
  CHECK(sum(u) == 0);
  CHECK(mean(u) == 8);
  CHECK(sum(u.local()) == 0);
  CHECK(max(u.local(), 0.5) == 7);
  CHECK(intersection(u.interior(), u.interior()) == 1);
}

TEST_CASE_TEMPLATE("reductions leave out halos, and take empty subdomains", Space, st::host,
                   st::device) {
  for (const int rows : {2, 23}) {
    st::mpi::array<int, 2, Space> u(MPI_COMM_WORLD, {rows, 5}, {.halo = {0, 1}, .grid = {0, 1}});
    st::fill(u.padded(), -1000);
    scatter(u, counting(u.shape()));
    const int n = rows * 5;
    CHECK(st::mpi::sum(u) == n * (n - 1L) / 2);
    CHECK(st::mpi::mean(u) == (n - 1) / 2.0);
    CHECK(st::mpi::min(u) == 0);
    CHECK(st::mpi::max(u) == n - 1);
    const auto join = STRATA_FN((spread a, spread b) {
      return spread{std::min(a.least, b.least), std::max(a.greatest, b.greatest)};
    });
    const spread s = st::mpi::reduce(MPI_COMM_WORLD, spread{999, 0}, join, u.local(),
                                     STRATA_FN((int& x) { return spread{++x, x}; }));
    CHECK(ints{s.least, s.greatest} == ints{1, n});
    CHECK(equals(u, st::eval(counting(u.shape()) + 1)));
  }
}

TEST_CASE("float sums are accurate, and have the same bits on every rank") {
  st::mpi::array<float, 1> u(MPI_COMM_WORLD, {1000});
  st::array<float, 1> whole({1000}, 0.1f);
  whole(0) = 1e8f;
  whole(999) = -1e8f;
  scatter(u, whole);
  CHECK(st::mpi::sum(st::serial, u) == doctest::Approx(99.8).epsilon(1e-6));
  CHECK(same_on_all_ranks(st::mpi::reduce(st::cpu, MPI_COMM_WORLD, 0.0, st::plus, u.local(),
                                          [](float x) { return x / 3.0; })));
  if (is_last()) u.local()(0) = no_number;
  CHECK(std::isnan(st::mpi::max(u)));
}

TEST_CASE("all ranks name the label of the rank that has failed, once") {
  const st::mpi::array<int, 1> u(MPI_COMM_WORLD, {12});
  const st::label scope(is_last() ? "last" : "other");
  const auto failing = [](int x) { return is_last() ? throw st::error("too hot") : x; };
  CHECK(message_of<st::error>([&] {
          st::mpi::reduce(st::serial, MPI_COMM_WORLD, 0, st::plus, u.local(), failing);
        }) == "mpi::reduce: on rank " + std::to_string(rank_count() - 1) +
                  ": too hot (in label \"last\")");
}

TEST_CASE("what one rank throws, all throw") {
  const st::mpi::array<int, 1> u(MPI_COMM_WORLD, {12});
  const std::string from_last = "on rank " + std::to_string(rank_count() - 1);
  const auto failing = [](int x) { return is_last() ? throw std::range_error("too hot") : x; };
  CHECK(message_of<st::error>([&] {
          st::mpi::reduce(st::serial, MPI_COMM_WORLD, 0, st::plus, u.local(), failing);
        }) == "mpi::reduce: " + from_last + ": too hot");
  CHECK_THROWS_AS(st::mpi::gather(u, rank_count()), st::index_error);
  CHECK_THROWS_AS(st::mpi::gather(u, is_last() ? -1 : 0), st::index_error);
  CHECK_THROWS_AS(st::mpi::min(st::mpi::array<int, 1>(MPI_COMM_WORLD, {0})), st::shape_error);
  CHECK(st::mpi::sum(u) == 0);
  CHECK(has(message_of<st::error>([&] {
              st::mpi::reduce(st::serial, MPI_COMM_WORLD, 0, st::plus, u.local(),
                              [](int) { return 200000000; });
            }),
            "the sum 2400000000 does not fit"));
}

TEST_CASE("ranks that differ in the call, the array or a type all throw") {
  if (rank_count() == 1) {
    MESSAGE("Skipped: it needs several ranks.");
    return;
  }
  const auto problem = [](const auto& on_last, const auto& on_others) {
    return message_of<st::error>([&] { is_last() ? void(on_last()) : void(on_others()); });
  };
  const auto make_ints = [] { return st::mpi::array<int, 1>(MPI_COMM_WORLD, {12}); };
  CHECK(has(problem([] { st::mpi::array<float, 1>(MPI_COMM_WORLD, {12}); }, make_ints),
            "it has shape (12,) of float32 with"));
  CHECK(has(problem([] { st::mpi::array<int, 2>(MPI_COMM_WORLD, {12, 1}); }, make_ints),
            "but rank 0 shape (12,) of int32"));

  const auto u = make_ints();
  const auto v = make_ints();
  const auto sum_u = [&] { return st::mpi::sum(u); };
  CHECK(has(problem([&] { st::mpi::max(u); }, sum_u), "it has called mpi::max on array number"));
  CHECK(has(problem([&] { st::mpi::sum(v); }, sum_u), "the ranks disagree"));
  CHECK(has(problem([&] { st::mpi::gather(v); }, sum_u), "the ranks disagree"));
  CHECK(has(problem(make_ints, sum_u), "it has called mpi::array"));

  const auto reduce = [&](auto identity, auto op) {
    return [&u, identity, op] {
      return st::mpi::reduce(st::serial, MPI_COMM_WORLD, identity, op, u.local(), itself{});
    };
  };
  CHECK(has(problem(reduce(0.0, st::plus), reduce(0L, st::plus)), "mpi::reduce of float64"));
  CHECK(has(problem(reduce(0L, st::maximum), reduce(0L, st::plus)), "the ranks disagree"));
  CHECK(sum_u() == 0);
}

TEST_CASE_TEMPLATE("reduce_into gives all ranks the combined results", Space, st::host,
                   st::device) {
  const int ranks = rank_count();
  const auto own = st::eval(counting<Space>(st::shape{own_rank(), 3}) * 0 + 2);
  const auto itself = STRATA_FN((int x) { return x; });
  st::array<long, 2, Space> columns({1, 6});
  st::mpi::reduce_into(MPI_COMM_WORLD, columns.slice(st::all, st::range(0, 6, 2)), 0L, st::plus,
                       own, itself);
  const long sum = ranks * (ranks - 1L);
  CHECK(elements(columns) == longs{sum, 0, sum, 0, sum, 0});
  if (ranks == 1) return;
  CHECK_THROWS_AS(
      st::mpi::reduce_into(MPI_COMM_WORLD, columns.slice(st::all, st::range(0, is_last() ? 1 : 3)),
                           0L, st::plus, own, itself),
      st::shape_error);
  CHECK(elements(columns) == longs{sum, 0, sum, 0, sum, 0});
}

TEST_CASE("ranks are combined in their order, in a tree") {
  struct trace {
    long digits, scale;
    int depth;
  };
  const auto join = [](trace a, trace b) {
    return a.scale == 1   ? b
           : b.scale == 1 ? a
                          : trace{a.digits * b.scale + b.digits, a.scale * b.scale,
                                  std::max(a.depth, b.depth) + 1};
  };
  const trace all = st::mpi::reduce(st::serial, MPI_COMM_WORLD, trace{0, 1, 0}, join, own_rank(),
                                    [](int rank) { return trace{rank + 1, 10, 0}; });
  CHECK(std::to_string(all.digits) == std::string("123456789").substr(0, rank_count()));
  CHECK(all.depth == static_cast<int>(std::bit_width(rank_count() - 1U)));
}

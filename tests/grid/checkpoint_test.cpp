// save_fields and load_fields.
#include "support.hpp"

#ifndef STRATA_NO_LIBRARY
namespace {

/// A new directory that all ranks share.
struct shared_directory {
  shared_directory() {
    std::string name = std::filesystem::temp_directory_path() / "strata-grid-XXXXXX";
    if (own_rank() == 0) REQUIRE(mkdtemp(name.data()) != nullptr);
#ifdef GRID_ON_RANKS
    MPI_Bcast(name.data(), static_cast<int>(name.size()), MPI_CHAR, 0, MPI_COMM_WORLD);
#endif
    path = name;
  }
  shared_directory(const shared_directory&) = delete;
  ~shared_directory() {
#ifdef GRID_ON_RANKS
    MPI_Barrier(MPI_COMM_WORLD);
#endif
    std::error_code ignored;
    if (own_rank() == 0) std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path path;
};

}  // namespace

TEST_CASE_TEMPLATE("a checkpoint loads on other ranks", Space, st::host, st::device) {
  const shared_directory here;
  const auto g = make_grid<2>({13, 11}, {.ghosts = 1, .periodic = {true, false}});
  st::field<double, 2, Space> p(g, {.name = "p"});
  st::field<int, 2, Space> u(g, {.name = "u", .faces = {0, 1}});
  st::foreach(p.points(), p, st::indices, set_code{});
  st::foreach(u.points(), u, st::indices, set_code{});
  for (const char* name : {"run.zarr", "run.zarr", "run.nc"}) {
    try {
      st::save_fields(here.path / name, {{"time", 0.1}, {"step", 7}}, p, u);
    } catch (const st::io_error& e) {
      if (!has(e.what(), "which this build of Strata lacks")) throw;
      MESSAGE("Skipped netCDF, which this build lacks.");
      continue;
    }
    for (const auto& other : {st::grid<2>(g.shape(), {.periodic = {true, false}}),
                              make_grid(g.shape(), {.periodic = {true, false}, .ranks = {1, 0}})}) {
      st::field<double, 2, Space> q(other, {.name = "p"});
      st::field<int, 2, Space> w(other, {.name = "u", .faces = {0, 1}});
      const st::attribute_map attributes = st::load_fields(here.path / name, w, q);
      CHECK(attributes == st::attribute_map{{"time", 0.1}, {"step", 7}});
      const auto differs =
          STRATA_FN((double x, st::coords<2> at) { return x != code_of(at) ? 1 : 0; });
      CHECK(st::reduce(0, st::plus, q.points(), q, st::indices, differs) == 0);
      CHECK(st::reduce(0, st::plus, w.points(), w, st::indices, differs) == 0);
    }
  }
}

TEST_CASE("a checkpoint that does not suit the fields changes none of them") {
  const shared_directory here;
  const auto path = here.path / "run.zarr";
  const auto g = make_grid<1>({12}, {.periodic = true});
  st::field<int, 1> p(g, {.name = "p"}), u(g, {.name = "u", .faces = {0}});
  st::save_fields(path, std::vector{&p, &u});
  st::fill(p.view(), 5);
  const auto problem = [&](auto other) {
    return message_of<st::io_error>([&] { st::load_fields(path, p, other); });
  };
  CHECK(
      has(problem(st::field<int, 1>(g, {.name = "u"})), "(x_face), but field \"u\" has (x_cell)"));
  CHECK(has(problem(st::field<float, 1>(g, {.name = "u", .faces = {0}})),
            "int32, but field \"u\" has float32"));
  CHECK(has(problem(st::field<int, 1>(g, {.name = "w"})), "no variable \"w\"; it holds p, u"));
  CHECK(has(problem(st::field<int, 1>(g, {.name = "p"})), "two fields are called \"p\""));
  CHECK(has(problem(st::field<int, 1>(g)), "needs a .name"));
  st::field<int, 1> longer(make_grid<1>({13}, {}), {.name = "p"});
  CHECK(has(message_of<st::io_error>([&] { st::load_fields(path, longer); }),
            "shape (12,), but field \"p\" has (13,)"));
  CHECK(st::all_of(p.view() == 5));

  // A save that fails after its first field leaves the old checkpoint, and nothing beside it.
  const st::field<int, 1> misnamed(g, {.name = "../x"});
  CHECK_THROWS_AS(st::save_fields(path, {}, p, misnamed), st::io_error);
  st::load_fields(path, p, u);
  CHECK(st::count_nonzero(p.view()) == 0);
  CHECK(std::distance(std::filesystem::directory_iterator(here.path), {}) == 1);
}
#endif

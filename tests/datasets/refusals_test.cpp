// What data sets refuse, and that a refusal leaves nothing half written.
#include <fstream>
#include <strata/netcdf.hpp>
#include <strata/zarr.hpp>

#include "support.hpp"

TEST_CASE("attributes convert exactly, or say why not") {
  const st::attribute_map all{{"units", "K"}, {"count", 300}, {"range", {0.5, 2.0}}, {"id", ~0UL}};
  CHECK(all.get<std::string>("units") == "K");
  CHECK(all.get<double>("count") == 300);
  CHECK(all.get<ints>("count") == ints{300});
  CHECK(all.get<unsigned long>("id") == ~0UL);
  std::ostringstream printed;
  for (const auto& [name, value] : all) printed << value << ';';
  CHECK(printed.str() == "300;18446744073709551615;0.5, 2;K;");
  const auto objection = [&]<class T>(const T&, const char* name) {
    return message_of<st::io_error>([&] { all.get<T>(name); });
  };
  CHECK(objection(0, "unit") ==
        "attributes.get: there is no attribute \"unit\"; there are count, id, range, units");
  CHECK(has(objection(std::uint8_t{}, "count"), "uint8 cannot hold"));
  CHECK(has(objection(ints{}, "range"), "int32 cannot hold"));
  CHECK(has(objection(0.0, "range"), "has 2 values"));
  CHECK(has(objection(0.0, "units"), "is not a number"));
}

TEST_CASE("a call that is refused changes nothing") {
  const workspace here;
  const st::cache cache = cache_of(1_MiB);
  const st::array<float, 1> row({3}, 1);
  for (const std::string& suffix : dataset_suffixes(here)) {
    const fs::path path = here / ("run" + suffix);
    st::dataset_writer out(cache, path);
    out.add("a", {"x"}, row);
    out.append("u", {"t", "x"}, row);
    const auto says = [&](const char* cause, const auto& call) {
      const std::string said = message_of<st::error>(call);
      CHECK_MESSAGE((has(said, path.string()) && has(said, cause)), said);
    };
    for (const char* name : {"../x", "/x", "a/b", "..", ".zattrs"}) {
      says("cannot be called", [&] { out.add(name, {"x"}, row); });
      says("cannot be called", [&] { out.add("b", {name}, row); });
    }
    says("UTF-8", [&] { out.add(std::string("b\0c", 3), {"x"}, row); });
    says("already has", [&] { out.add("a", {"x"}, row); });
    says("\"x\" has length 3 in \"u\", but 2 in \"b\"",
         [&] { out.add("b", {"x"}, row.slice(st::range(0, 2))); });
    says("2 dimension names", [&] { out.add("b", {"y", "x"}, row); });
    says("only dimension", [&] { out.add("x", {"y"}, row); });
    says("reserved", [&] { out.set_attribute("_NCProperties", 1); });
    says("_FillValue", [&] { out.add("b", {}, 1, {.attributes = {{"_FillValue", 0.5}}}); });
    says("entries of shape (3,)", [&] { out.append("u", {"t", "x"}, row.slice(st::range(0, 2))); });
    says("holds float32", [&] { out.append("u", {"t", "x"}, doubles{1, 2, 3}); });
    says("has no units, but the entry has \"K\"",
         [&] { out.append("u", {"t", "x"}, row, {{{"units", "K"}}}); });
    says("NaN for those", [&] { out.add("b", {"x"}, row, {{{"_FillValue", -999.0}}}); });
    says("is open", [&] { st::dataset_writer(cache, path); });
    out.append("u", {"t", "x"}, row);
    out.append("t", {"t"}, 0);
    says("\"t\" has length 1 in \"t\", but 2 in \"u\"", [&] { out.commit(); });
    out.append("t", {"t"}, 1);
    out.commit();

    const st::dataset in(cache, path);
    CHECK(in.variables() == std::vector<std::string>{"a", "t", "u"});
    says("has no variable \"../a\"; it holds a, t, u", [&] { in.info("../a"); });
    says("rank 2", [&] { in.load<float, 1>("u"); });
    says("days since", [&] { in.dates("t"); });
    says("exists", [&] { st::dataset_writer(cache, path); });
    const auto info = suffix == ".nc" ? st::netcdf::info : st::zarr::info;
    CHECK(info(path, {.variable = "u"}).shape == longs{2, 3});
  }
  CHECK(here.entries() == std::ssize(dataset_suffixes(here)));
}

TEST_CASE("only a commit changes the path") {
  const workspace here;
  const st::cache cache = cache_of(1_MiB);
  for (const std::string& suffix : dataset_suffixes(here)) {
    const fs::path path = here / ("run" + suffix);
    const auto stored = [&] { return elements(st::dataset(cache, path).load<int, 1>("a")); };
    st::tiered_array<int, 1> a;
    {
      st::dataset_writer out(cache, path);
      a = out.create<int, 1>("a", {"x"}, {2});
      out.commit();
      if (suffix == ".nc") {
        CHECK(has(message_of<st::io_error>([&] { st::fill(a, 1); }), "has been committed"));
      } else {
        st::fill(a, 1);
        a.flush();
        CHECK(stored() == ints{0, 0});
        out.commit();
        CHECK(stored() == ints{1, 1});
        st::fill(a, 2);
      }
    }
    CHECK(has(message_of<st::io_error>([&] { st::fill(a, 3); }), "writer is gone"));
    a = {};
    const ints before = stored();
    CHECK(before[0] < 2);

    st::dataset_writer out(cache, path, {.overwrite = true});
    const auto fails =
        st::map(counting(st::shape{2}), [](int) -> int { throw std::domain_error("no"); });
    CHECK_THROWS_AS(out.add("a", {"x"}, fails), std::domain_error);
    CHECK(has(message_of<st::io_error>([&] { out.commit(); }), "incomplete"));
    CHECK(stored() == before);
  }
  CHECK(here.entries() == std::ssize(dataset_suffixes(here)));
}

TEST_CASE("a data set replaces neither other files nor its own input") {
  const workspace here;
  const st::cache cache = cache_of(1_MiB);
  const auto objection = [&](const char* name) {
    return message_of<st::io_error>(
        [&] { st::dataset_writer(cache, here / name, {.overwrite = true}); });
  };
  st::zarr::save(here / "run.zarr/a", counting(st::shape{3}), {.dimension_names = {"x"}});
  {
    const auto a = st::dataset(cache, here / "run.zarr").open<int, 1>("a");
    CHECK(has(objection("run.zarr"), "is open"));
  }
  put(here / "run.zarr/notes.txt", "mine");
  CHECK(has(objection("run.zarr"), "notes.txt"));
  CHECK(has(objection("run.npy"), "ends in .npy"));
  CHECK(has(message_of<st::io_error>([&] { st::dataset(cache, here / "run.zarr/a"); }),
            "is a Zarr array"));
  CHECK_THROWS_AS(
      st::zarr::save(here / "b.zarr", counting(st::shape{9}), {.chunks = {2}, .shards = {5}}),
      st::shape_error);
}

TEST_CASE("how one variable is stored never changes the meaning of other values") {
  const workspace here;
  const st::cache cache = cache_of(1_MiB);
  const auto write = [&](const char* name, int time, int fill) {
    st::dataset_writer out(cache, here / name, {.overwrite = true});
    out.append("time", {"time"}, time, {{{"units", "days since 2001-01-01"}}});
    out.append("v", {"time"}, static_cast<short>(fill),
               {{{"_FillValue", fill}, {"add_offset", 0}}});
    out.commit();
  };
  write("a.zarr", 0, -1);
  write("b.zarr", 1, -999);
  const st::dataset both(cache, {here / "a.zarr", here / "b.zarr"});
  CHECK(st::all_of(st::isnan(both.load<float, 1>("v"))));
  CHECK(has(message_of<st::io_error>([&] { both.load<int, 1>("v"); }), "ask for a real type"));
  write("b.zarr", -1, -999);
  CHECK(has(message_of<st::io_error>([&] { both.load<float, 1>("v"); }), "replaced"));

  const st::attribute_map of_shorts = st::zarr::info(here / "a.zarr/v").attributes;
  std::filesystem::create_directory(here / "a.zarr/inner");
  std::ofstream(here / "a.zarr/inner/zarr.json") << R"({"zarr_format": 3, "node_type": "group"})";
  st::dataset_writer out(cache, here / "a.zarr", {.append = true});
  CHECK(has(message_of<st::io_error>(
                [&] { out.append("time", {"time"}, 1, {{{"units", "days since 2002-01-01"}}}); }),
            "has units \"days since 2001-01-01\", but"));
  CHECK(has(message_of<st::io_error>([&] { out.add("inner", {}, 1); }), "already has a group"));
  out.add("count", {"x"}, ints{-1, 4}, {of_shorts});
  out.add("mask", {"x"}, std::vector{true, false});
  out.commit();
  const st::dataset in(cache, here / "a.zarr");
  CHECK(in.info("count").attributes.empty());
  CHECK(elements(in.load<int, 1>("mask")) == ints{1, 0});
}

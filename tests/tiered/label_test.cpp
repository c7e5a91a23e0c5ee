// The errors of tiered calls name the caller's label, whichever thread has met the failure.
#include <strata/zarr.hpp>

#include "../support/tiered.hpp"

namespace {

bool names_once(const std::string& text, const std::string& path) {
  const std::string ending = " (in label \"" + path + "\")";
  return text.ends_with(ending) && text.find(" (in label") == text.size() - ending.size();
}

}  // namespace

TEST_CASE("a chunk that a worker cannot read names the label of the loop") {
  const workspace here;
  // A loop would read chunks of up to 32 KiB on its own thread.
  st::zarr::save(here / "a.zarr", counting(st::shape{4, 1 << 15}), {.chunks = {1, 1 << 15}});
  put(here / "a.zarr/c/2/0", "damaged");
  const auto a = st::cache().open<const int, 2>(here / "a.zarr");
  const auto problem = [&] { return message_of<st::io_error>([&] { st::to<st::host>(a); }); };
  for (const char* name : {"first", "second"}) {
    const st::label outer("read");
    const st::label inner(name);
    CHECK(names_once(problem(), std::string("read/") + name));
  }
  CHECK((has(problem(), "damaged") && !has(problem(), "in label")));
}

TEST_CASE("a damaged header, whose error is quoted by another, names the label once") {
  const workspace here;
  put(here / "a.npy", "no header");
  const st::label scope("open");
  const auto open = [&] { st::cache().open<const int, 2>(here / "a.npy"); };
  CHECK(names_once(message_of<st::io_error>(open), "open"));
}

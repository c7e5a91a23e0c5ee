// What STRATA_CHECKS reports on the host.
#define STRATA_CHECKS
#include "../support/matrix.hpp"

TEST_CASE("an index out of range is reported with the shape") {
  st::array<int, 2> a({2, 3});
  CHECK(message_of<st::index_error>([&] { a(1, 3) = 1; }) ==
        "view: index (1, 3) is outside shape (2, 3)");
  CHECK_THROWS_AS(a(-1, 0), st::index_error);
}

TEST_CASE("memory used from the wrong side is reported") {
  st::array<int, 1, st::device> card({3});
  st::array<int, 1> here({3});
  const auto on_card = card.view();
  const auto on_host = here.view();
  CHECK_THROWS_AS(on_card(0), st::device_error);
  const auto box = st::box(card.shape());
  CHECK_THROWS_AS(st::foreach(st::gpu, box, STRATA_FN((index_t i) { on_host(i) = 1; })),
                  st::device_error);
  st::foreach(st::gpu, box, STRATA_FN((index_t i) { on_card(i) = 1; }));
  CHECK(elements(card) == ints{1, 1, 1});
}

TEST_CASE("an offset beyond a window's radius is reported") {
  const st::array<int, 2> a({4, 4});
  CHECK(message_of<st::index_error>([&] {
          st::foreach(st::windows(a, st::reach{1, 0}), [](const auto& w) { w(0, 1); });
        }) == "window: offset 2 of (0, 1) is not from -1 to 0");
}

// Graphs.
#include <functional>

#include "../support/stall.hpp"

namespace {

struct add_neighbours {
  template <class Window>
  STRATA_HD void operator()(int& y, const Window& w) const {
    y = (w(-1) + w(1)) % 1000;
  }
};
struct reverse_through {
  template <class Lane, class Scratch>
  STRATA_HD void operator()(const Lane& lane, const Scratch& s) const {
    for (index_t i = 0; i < lane.size(); ++i) s(i) = lane(i);
    for (index_t i = 0; i < lane.size(); ++i) lane(i) = s(lane.size() - 1 - i);
  }
};

/// A step that needs every kind of temporary.
struct model {
  void step(const st::stream& s) {
    st::copy(s, u.slice(st::range(0, 4)), forcing.slice(st::range(0, 8, 2)));
    st::foreach(s, u, st::windows(u, 1, st::edge::wrap), add_neighbours{});
    st::foreach(s, st::lanes(u.reshaped(st::shape{-1, 10}), 1), st::scratch<int>(10),
                reverse_through{});
    st::reduce_into(s, report.slice(0), 0, st::plus, u, itself{});
    st::reduce_into(s, report.slice(1), -5, st::maximum, u.slice(st::range(0, 0)), itself{});
    st::copy(s, report.slice(st::range(2, 6)), u.slice(st::range(0, 4)));
  }

  card_ints u = counting<st::device>(st::shape{100000});
  st::array<int, 1, st::pinned> forcing{{8}};
  st::array<int, 1, st::pinned> report{{6}};
};

}  // namespace

TEST_CASE("a graph executes nothing, and then replays its calls") {
  const st::stream s;
  model direct;
  model replayed;
  int bodies = 0;
  const st::graph step([&](st::stream& on) {
    ++bodies;
    replayed.step(on);
  });
  CHECK(elements(replayed.u) == elements(direct.u));
  CHECK((step.native_handle() != nullptr) == st::has_gpu());
  for (int round = 0; round < 4; ++round) {
    direct.forcing(2) = replayed.forcing(2) = 100 * round;
    direct.step(s);
    s.sync();
    if (round % 2 == 0) {
      step.launch();
    } else {
      step.launch(s);
      s.sync();
    }
    CHECK(std::ranges::equal(replayed.report, direct.report));
    CHECK(replayed.report(1) == -5);
    CHECK(elements(replayed.u) == elements(direct.u));
  }
  CHECK(bodies == 1);
}

TEST_CASE("scalars and captures are frozen, and a queued launch outlives its graph") {
  const st::stream s;
  const st::stream other;
  card_ints a({4});
  int step = 2;
  const auto body = STRATA_FN((int& y, int x) { y += step * x; });
  st::graph first([&](st::stream& on) { st::foreach(on, a, a.flipped(0) + step, body); });
  step = 100;
  stall held(s);
  {
    const st::graph moved = std::move(first);
    moved.launch(s);
    moved.launch(other);
    const st::event second = other.record();
    if (stalls_hold) CHECK(!second.done());
  }
  held.release();
  CHECK(all_are(a, 16));
  st::graph([](st::stream&) {}).launch();
}

TEST_CASE("a graph's body refuses what cannot be replayed, and the library goes on") {
  const st::stream other;
  card_ints a({4});
  st::array<int, 1> here({4});
  const auto refusal = [](const std::function<void(st::stream&)>& body) {
    return message_of<st::error>([&] { st::graph{body}; });
  };
  const std::string elsewhere = "must be on the body's stream";
  CHECK(has(refusal([&](st::stream&) { st::fill(a, 1); }), elsewhere));
  CHECK(has(refusal([&](st::stream&) { st::fill(other, a, 1); }), elsewhere));
  CHECK(has(refusal([&](st::stream&) { st::fill(here, 1); }), elsewhere));
  CHECK(has(refusal([&](st::stream& s) { st::sum(s, a); }), "sum: a graph's body cannot wait"));
  CHECK(has(refusal([&](st::stream& s) { st::copy(s, a, here); }), "use pinned memory"));
  CHECK(has(refusal([&](st::stream& s) { s.sync(); }), "cannot wait"));
  CHECK(has(refusal([&](st::stream&) { a.at(0); }), "cannot wait"));
  CHECK(has(refusal([&](st::stream& s) { s.then([] {}); }), "cannot queue callbacks"));
  CHECK(has(refusal([&](st::stream& s) { st::eval(s, a + 1); }), "cannot create an array"));
  CHECK(has(refusal([&](st::stream&) { st::graph([](st::stream&) {}); }), "cannot create a graph"));
  CHECK(has(refusal([&](st::stream& s) {
              st::fill(s, a, 1);
              st::copy(s, a, a.slice(st::range(0, 2)));
            }),
            "does not broadcast"));
  st::foreach(a, increment{});
  CHECK(all_are(a, 1));
  CHECK(all_are(here, 0));
}

TEST_CASE("a graph refuses to launch once one of its operands has been freed") {
  card_ints a({4});
  card_ints unused({4});
  st::array<int, 1, st::pinned> source({4}, 1);
  const st::graph step([&](st::stream& on) {
    st::copy(on, a, source.flipped(0));
    st::foreach(on, a, increment{});
  });
  unused = {};
  const card_ints moved = std::move(a);
  step.launch();
  source = st::array<int, 1, st::pinned>({4}, 5);
  CHECK(has(message_of<st::error>([&] { step.launch(); }), "the graph's copy uses has been"));
  CHECK(all_are(moved, 2));
}

// Streams, events and host callbacks.
#include <atomic>
#include <strata/algorithm.hpp>
#include <strata/npy.hpp>

#include "../support/child.hpp"
#include "../support/stall.hpp"

TEST_CASE("calls on a stream return at once, and run in order") {
  const st::stream s;
  st::array<int, 1, st::pinned> a({100});
  st::array<int, 0, st::pinned> total;
  stall held(s);
  st::fill(s, a, 2);
  st::foreach(s, a, increment{});
  st::reduce_into(s, total, 0, st::plus, a, itself{});
  const st::event end = s.record();
  if (stalls_hold) CHECK((!end.done() && a(0) == 0));
  held.release();
  end.sync();
  CHECK(end.done());
  CHECK(total() == 300);
}

TEST_CASE("only wait orders two streams") {
  const st::stream s;
  const st::stream t({.priority = -1});
  for (int way = 0; way < 3; ++way) {
    card_ints a({100});
    card_ints b({100});
    stall held(s);
    st::fill(s, a, 5);
    st::foreach(t, b, increment{});
    t.sync();
    st::event_set writers;
    writers.add(s.record());
    way == 0 ? t.wait(s) : way == 1 ? t.wait(s.record()) : t.wait(writers);
    st::foreach(t, b, a, add_to{});
    held.release();
    t.sync();
    CHECK(all_are(b, 6));
  }
}

TEST_CASE("gpu calls follow streams, and conversely") {
  const st::stream s;
  const st::stream t;
  card_ints a({100});
  card_ints b({100});
  card_ints c({100});
  stall held(s);
  st::fill(s, a, 5);
  st::foreach(b, a, add_to{});
  st::foreach(t, c, b, add_to{});
  st::array<int, 1> here({100});
  st::foreach(here, increment{});
  held.release();
  CHECK(st::sum(t, c) == 500);
}

TEST_CASE("every kind of call takes a stream") {
  const st::stream s;
  card_ints a({4});
  const auto values = holding<st::pinned>({3, 1, 2, 1});
  stall held(s);
  auto x = st::to<st::device>(s, values);
  st::assign(s, a, x + 1);
  const auto doubled = st::eval(s, a * 2);
  const auto sums = st::cumsum(s, x, 0);
  const auto counts = st::bincount(s, x, 4);
  const auto greatest = st::max(s, x.reshaped(st::shape{2, 2}), st::axes{1});
  st::sort(s, x);
  if (stalls_hold) CHECK(!s.record().done());
  held.release();
  CHECK(elements(st::unique(s, doubled)) == ints{4, 6, 8});
  CHECK(elements(sums) == longs{3, 4, 6, 7});
  CHECK(elements(counts) == longs{0, 2, 1, 1});
  CHECK(elements(greatest) == ints{3, 2});
  CHECK(elements(x) == ints{1, 1, 2, 3});
}

TEST_CASE_TEMPLATE("a copy on a stream uses host memory in its turn, and is done with it on return",
                   Space, st::pinned, st::managed, st::device) {
  const st::stream s;
  st::array<int, 1, Space> a({1000});
  auto here = counting(st::shape{1000});
  const ints wanted = elements(here);
  st::fill(here, 0);
  s.then([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    st::copy(here, counting(here.shape()));
  });
  st::fill(s, a, -1);
  st::copy(s, a, here);
  st::fill(here, 0);
  st::copy(s, here, a);
  CHECK(elements(here) == wanted);
}

TEST_CASE("callbacks run in order, and may own arrays and loop on the CPU") {
  const st::stream s;
  st::array<int, 1, st::pinned> a({10});
  longs seen;
  for (int round = 0; round < 3; ++round) {
    st::foreach(s, a, increment{});
    s.then([&, owned = card_ints({5})]() mutable {
      seen.push_back(st::sum(st::cpu, a));
      const card_ints dropped = std::move(owned);
    });
  }
  s.sync();
  CHECK(seen == longs{10, 20, 30});
}

TEST_CASE("a callback may own its stream") {
  auto owner = std::make_shared<st::stream>();
  const std::weak_ptr<st::stream> watcher = owner;
  stall held(*owner);
  owner->then([owner] {});
  owner.reset();
  held.release();
  st::sync();
  CHECK(watcher.expired());
}

TEST_CASE_TEMPLATE("files are saved and loaded in the order of a stream", Space, st::pinned,
                   st::device) {
  const auto path = std::filesystem::temp_directory_path() /
                    ("strata-stream-" + std::to_string(getpid()) + ".npy");
  const st::stream s;
  st::array<int, 1, Space> a({10});
  s.then([] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
  st::fill(s, a, 7);
  st::npy::save(s, path, a);
  CHECK(st::sum(s, st::npy::load<int, 1, Space>(s, path)) == 70);
  std::filesystem::remove(path);
}

TEST_CASE("what a callback throws reaches the next wait, once") {
  const st::stream s;
  const st::stream other;
  card_ints a({3});
  const auto fails = [] { throw std::out_of_range("from the callback"); };
  s.then(fails);
  st::foreach(s, a, increment{});
  other.sync();
  CHECK(message_of<std::out_of_range>([&] { s.sync(); }) == "from the callback");
  CHECK(st::sum(s, a) == 3);
  s.then(fails);
  CHECK_THROWS_AS(s.record().sync(), std::out_of_range);
  s.then(fails);
  CHECK_THROWS_AS(st::sum(s, a), std::out_of_range);
  s.then(fails);
  st::event_set ends;
  ends.add(s.record());
  while (!ends.done()) std::this_thread::yield();
  CHECK_THROWS_AS(ends.sync(), std::out_of_range);
  st::stream().then(fails);
  CHECK_THROWS_AS(st::sync(), std::out_of_range);
  st::sync();
}

TEST_CASE("a callback can neither queue work nor wait") {
  const st::stream s;
  card_ints a({3});
  s.then([&] { st::fill(s, a, 1); });
  CHECK(message_of<st::error>([&] { s.sync(); }) == "fill: a host callback cannot queue work");
  s.then([&] { s.sync(); });
  CHECK(message_of<st::error>([&] { s.sync(); }) == "sync: a host callback cannot wait");
  CHECK(all_are(a, 0));
}

TEST_CASE("events outlive their streams, and time what is between them") {
  st::event start;
  st::event stop;
  CHECK(start.done());
  CHECK_THROWS_AS(st::elapsed(start, stop), st::error);
  {
    st::stream first;
    const st::stream s = std::move(first);
    // NOLINTNEXTLINE(bugprone-use-after-move)
    CHECK_THROWS_AS(st::fill(first, card_ints({1}), 1), st::error);
    start = s.record();
    stall held(s);
    stop = s.record();
    held.release();
  }
  CHECK(stop.done());
  CHECK(st::elapsed(start, stop) > 0.01);
  CHECK((stop.native_handle() != nullptr) == st::has_gpu());
}

TEST_CASE("an event set drops finished events") {
  const st::stream s;
  const st::stream t;
  st::event_set readers;
  CHECK(readers.done());
  stall held(s);
  readers.add(s.record());
  for (int i = 0; i < 100; ++i) readers.add(t.record());
  t.sync();
  if (stalls_hold) CHECK(readers.size() == 1);
  held.release();
  readers.sync();
  CHECK(readers.done());
}

TEST_CASE("a wrapped stream stays the caller's") {
  decltype(st::stream().native_handle()) native = nullptr;
#ifdef __CUDACC__
  if (st::has_gpu()) REQUIRE(cudaStreamCreateWithFlags(&native, cudaStreamNonBlocking) == 0);
#endif
  {
    const auto u = st::stream::wrap(native);
    CHECK(u.native_handle() == native);
    const auto a = holding<st::device>({2, 3, 1});
    u.wait(st::gpu);
    stall held(u);
    const auto order = st::argsort(u, a);
    held.release();
    CHECK(elements(st::to<st::host>(u, order)) == longs{2, 0, 1});
  }
#ifdef __CUDACC__
  if (st::has_gpu()) CHECK(cudaStreamDestroy(native) == 0);
#endif
}

TEST_CASE("eight threads use their own streams, arrays, graphs and the pools at once") {
  const st::profile watching;
  std::atomic<int> wrong = 0;
  st::event_set all;
  const auto work = [&](int me) {
    for (int round = 0; round < 40; ++round) {
      st::stream s;
      const index_t n = 100 + 1000 * ((round + me) % 5);
      card_ints total({n});
      const st::graph twice([&](st::stream& on) {
        st::foreach(on, total, increment{});
        st::foreach(on, total, increment{});
      });
      if (round % 2 == 0) s.then([] { std::this_thread::yield(); });
      for (int step = 0; step < 3; ++step) {
        const st::array<int, 1, st::pinned> source({n}, me);
        st::foreach(s, total, st::to<st::device>(s, source), add_to{});
      }
      twice.launch(s);
      if (round % 8 == me) st::foreach(total, 0, add_to{});
      all.add(s.record());
      wrong +=
          st::sum(s, total) != n * (3 * me + 2) || !all_are(st::to<st::host>(s, total), 3 * me + 2);
      if (round == 5 * me) me % 2 == 0 ? st::trim() : st::sync();
    }
  };
  std::vector<std::future<void>> threads(8);
  for (int me = 0; me < 8; ++me) threads[me] = std::async(std::launch::async, work, me);
  for (auto& thread : threads) thread.get();
  all.sync();
  CHECK(wrong == 0);
  CHECK(has(watching.report(), " 320 "));
}

TEST_CASE("a callback may destroy the stream that it runs on") {
  auto owner = std::make_unique<st::stream>();
  card_ints a({3});
  stall held(*owner);
  owner->then([&] { owner.reset(); });
  st::fill(*owner, a, 4);
  held.release();
  st::sync();
  CHECK((!owner && all_are(a, 4)));
}

TEST_CASE("the child of a fork neither runs nor waits for its parent's queued work") {
  auto s = std::make_unique<st::stream>();
  card_ints a({3});
  std::atomic<int> calls = 0;
  stall held(*s);
  s->then([&] { ++calls; });
  st::fill(*s, a, 1);
  const st::event end = s->record();
  CHECK(holds_in_child([&] {
    const bool is_refused = has(message_of<st::error>([&] { end.sync(); }), "fork: ");
    if (!st::has_gpu()) st::fill(*s, a, 2);
    const bool goes_on = st::has_gpu()
                             ? has(message_of<st::device_error>([&] { st::fill(a, 2); }), "fork: ")
                             : st::sum(*s, a) == 6;
    s.reset();
    a = {};
    return is_refused && goes_on && (calls == 0 || !stalls_hold);
  }));
  held.release();
  s->sync();
  CHECK((calls == 1 && all_are(a, 1)));
}

TEST_CASE("the child of a fork finds no lock held by its parent's other threads") {
  const st::profile watching;
  const auto use_everything = [] {
    const st::stream s;
    card_ints a({10});
    const st::graph step([&](st::stream& on) { st::foreach(on, a, increment{}); });
    s.then([] {});
    step.launch(s);
    return st::sum(s, a) == 10;
  };
  CHECK(use_everything());
  const std::jthread other([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) use_everything();
  });
  for (int round = 0; round < 30; ++round) {
    CHECK(holds_in_child([&] {
      bool is_right = false;
      const auto problem = message_of<st::error>([&] { is_right = use_everything(); });
      return st::has_gpu() ? has(problem, "fork: ") : is_right;
    }));
  }
}

// Profiles, and labels in profiles and in error messages.
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <strata/algorithm.hpp>

#include "../support/stall.hpp"

namespace {

/// The calls and bytes of each "label operation", having checked the row's other figures.
std::map<std::string, longs> rows_of(const st::profile& p) {
  std::istringstream text(p.report());
  std::string label;
  std::getline(text, label);
  std::map<std::string, longs> rows;
  std::string call;
  longs counts(2);
  for (double seconds = 0, gbps = 0;
       text >> label >> call >> counts[0] >> seconds >> counts[1] >> gbps;) {
    CHECK(seconds > 0);
    CHECK(gbps == doctest::Approx(double(counts[1]) / seconds * 1e-9).epsilon(0.2));
    rows[label.append(" ").append(call)] = counts;
  }
  return rows;
}

/// The path at the end of a message, or "none". The message must name no other label.
std::string label_in(const std::string& text) {
  CHECK(text != "nothing thrown");
  const std::string opening = " (in label \"";
  const std::size_t at = text.find(opening);
  if (at == std::string::npos) return "none";
  CHECK(at == text.rfind(opening));
  CHECK(text.ends_with("\")"));
  return text.substr(at + opening.size(), text.size() - at - opening.size() - 2);
}

/// Reads beyond a window of radius 1 where the window's centre has that value.
struct stray_at {
  template <class Window>
  STRATA_HD void operator()(int& y, const Window& w) const {
    y = w(w(0) == value ? 2 : 1);
  }
  int value;
};

}  // namespace

TEST_CASE("a profile counts each call once, under its labels") {
  const index_t n = 1 << 20;
  const st::stream s;
  st::array<int, 1, st::device> a({n});
  st::array<int, 1> here({n});
  const st::graph twice([&](st::stream& on) {
    st::foreach(on, a, increment{});
    st::foreach(on, a, increment{});
  });
  const st::profile p;
  auto replaced = std::make_unique<st::label>("one");
  replaced = std::make_unique<st::label>("two");
  here += here;
  replaced.reset();
  st::foreach(here, increment{});
  {
    const st::label outer(std::string("step"));
    for (int i = 0; i < 200; ++i) st::foreach(s, a, a.slice(st::range(0, 1)) * 0, add_to{});
    const st::label inner("advect");
    st::copy(a, here);
    twice.launch(s);
  }
  const st::profile late;
  CHECK(st::var(a) == 0);
  st::sort(s, a.slice(st::range(0, 10000)));
  const auto rows = rows_of(p);
  CHECK(rows.size() == 7);
  CHECK(rows.at("two operator+=") == longs{1, 4 * n});
  CHECK(rows.at("- foreach") == longs{1, 4 * n});
  CHECK(rows.at("step foreach") == longs{200, 200 * (4 * n + 4)});
  CHECK(rows.at("step/advect copy") == longs{1, 8 * n});
  CHECK(rows.at("step/advect graph") == longs{1, 8 * n});
  CHECK(rows.at("- var") == longs{1, 8 * n});
  CHECK(rows.at("- sort")[0] == 1);
  CHECK(rows_of(late).size() == 2);
}

TEST_CASE("an error ends in the path of the active labels") {
  const st::array<int, 1> a({3});
  const auto misuse = [&] { a.at(3); };
  const std::string plain = message_of<st::index_error>(misuse);
  CHECK(!has(plain, "label"));
  {
    const st::label outer("step");
    CHECK(message_of<st::index_error>(misuse) == plain + " (in label \"step\")");
    const st::label inner("flux");
    CHECK(message_of<st::index_error>(misuse) == plain + " (in label \"step/flux\")");
    const std::string long_text(1000, 'x');
    CHECK(st::io_error(long_text).what() == long_text + " (in label \"step/flux\")");
    CHECK(std::async(std::launch::async, [&] { return message_of<st::error>(misuse); }).get() ==
          plain);
  }
  CHECK(message_of<st::index_error>(misuse) == plain);
}

TEST_CASE("an error that quotes another names the first one's label, once and at the end") {
  std::string cause;
  {
    const st::label odd("f(\"x\")");
    cause = st::error("cause").what();
    CHECK(st::error("call: " + cause).what() == "call: " + cause);
  }
  const std::string wanted = "call: cause; advice (in label \"f(\"x\")\")";
  CHECK(st::error("call: " + cause + "; advice").what() == wanted);
  const st::label other("other");
  CHECK(st::error("call: " + cause + "; advice").what() == wanted);
  CHECK(st::error("a (in label \"b").what() == std::string("a (in label \"b (in label \"other\")"));
}

TEST_CASE("the threads of a CPU loop have their caller's labels during that loop") {
  st::array<int, 1> y({1 << 18});
  const auto x = counting(y.shape());
  const auto strays = [&] {
    st::foreach(st::cpu.threads(3), y, st::windows(x, 1, st::edge::wrap), stray_at{(1 << 18) - 9});
  };
  {
    const st::label scope("stencil");
    CHECK(label_in(message_of<st::index_error>(strays)) == "stencil");
  }
  CHECK(label_in(message_of<st::index_error>(strays)) == "none");
}

TEST_CASE("an error of queued work names the label that the work was queued under") {
  const st::stream s;
  card_ints y({100});
  const auto x = counting<st::device>(y.shape());
  const auto stencil = [&](const st::stream& on, int at) {
    st::foreach(on, y, st::windows(x, 1, st::edge::wrap), stray_at{at});
  };
  const st::graph recorded([&](st::stream& on) {
    const st::label scope("recording");
    stencil(on, 50);
  });
  const std::function<void()> failures[] = {
      [&] { stencil(s, 50); },
      [&] { recorded.launch(s); },
      [&] { s.then([] { throw st::io_error("the disk is full"); }); },
      [&] { s.then([&] { s.sync(); }); },
  };
  for (const auto& queue_failure : failures) {
    for (const bool has_label : {true, false}) {
      // Without a GPU, a call on an idle stream would run at once.
      std::optional<stall> held;
      if (!st::has_gpu()) held.emplace(s);
      CHECK(label_in(message_of<st::error>([&] {
              {
                std::optional<st::label> scope;
                if (has_label) scope.emplace("queued");
                queue_failure();
              }
              const st::label later("later");
              stencil(s, -1);
              if (held) held->release();
              s.sync();
            })) == (has_label ? "queued" : "none"));
    }
  }
}

TEST_CASE("a stray offset keeps its label among many others") {
  const st::stream s;
  card_ints y({100});
  const auto x = counting<st::device>(y.shape());
  const auto steps = [&] {
    for (int step = 0; step < 400; ++step) {
      const st::label scope("step " + std::to_string(step));
      st::foreach(s, y, st::windows(x, 1, st::edge::wrap), stray_at{step == 300 ? 50 : -1});
    }
    s.sync();
  };
  CHECK(label_in(message_of<st::index_error>(steps)) == "step 300");
}

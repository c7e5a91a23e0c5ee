// The cases of the GPU's runtime: graphs, temporaries and transfers.
#pragma once

#include "../harness/gpu_backend.hpp"
#include "workbench.hpp"

namespace bench {

struct runtime_cases : workbench<gpu_backend, float> {
  /// A hundred calls of `launch`, replayed.
  void graph() {
    if (!wants("graph")) return;
    const int nodes = 100;
    const auto c = make(st::shape{4096});
    const view<const float, 1> a = make(c.shape());
    const view<const float, 1> b = make(c.shape());
    const problem<float> p{formula::triad, {1, 1, c.size()}, plain(c), plain(a), plain(b)};
    const st::graph ours([&](st::stream& s) {
      for (int i = 0; i < nodes; ++i) run_triad(s, c, a, b);
    });
    const contenders all{{"Strata", [&] { ours.launch(); }},
                         triad_graph(c.data(), a.data(), b.data(), c.size(), nodes)};
    for (const contender& one : all) {
      verify("graph", one, [=] { st::fill(c, -99.0f); }, [&] { return count_wrong_on_gpu(p); });
    }
    backend.out.results.push_back(
        race_calls("graph", "gpu", all, c.size(), st::sync, backend.given, nodes));
    memory.clear();
  }

  static void run_triad(const st::stream& s, view<float, 1> cs, view<const float, 1> as,
                        view<const float, 1> bs) {
    st::foreach(s, cs, as, bs, STRATA_FN((float& c, float a, float b) { c = triad(a, b); }));
  }

  /// Creating an array, writing it and dropping it, against writing one that exists.
  void temporary(const std::string& name, const st::stream* s) {
    if (!wants(name)) return;
    const auto kept = make(st::shape{4096});
    const auto write = [&](view<float, 1> v) {
      s != nullptr ? st::fill(*s, v, 1.0f) : st::fill(v, 1.0f);
    };
    const contenders all{{"Strata",
                          [&] {
                            st::array<float, 1, st::device> fresh(kept.shape(), st::uninitialized);
                            write(fresh);
                          }},
                         {"kept array", [&] { write(kept); }}};
    backend.out.results.push_back(
        race_calls(name, "gpu", all, kept.size(), st::sync, backend.given));
    memory.clear();
  }

  /// Between ordinary memory and the GPU, whole or as the interior of a square on both sides.
  void transfer(const std::string& name, bool uploads, bool is_slice) {
    if (!wants(name)) return;
    const index_t m = side(gpu_backend::m, 2);
    const auto original = make(st::shape{m, m});
    auto card = st::to<st::device>(original);
    auto ordinary = st::to<st::host>(original);
    auto pinned = st::to<st::pinned>(original);
    const st::range part = is_slice ? st::range(1, -1) : st::range(0, m);
    const auto there = card.slice(part, part);
    const auto here = ordinary.slice(part, part);
    const std::size_t row = there.extent(1) * sizeof(float);
    const std::size_t pitch = m * sizeof(float);
    const auto by_cuda = [&](float* host) {
      float* const to = uploads ? there.data() : host;
      const float* const from = uploads ? host : there.data();
      check(host == here.data() && is_slice
                ? cudaMemcpy2D(to, pitch, from, pitch, row, there.extent(0), cudaMemcpyDefault)
                : cudaMemcpy(to, from, row * there.extent(0), cudaMemcpyDefault));
    };
    const contenders all{
        {"Strata", [&] { uploads ? st::copy(there, here) : st::copy(here, there); }},
        {"pinned copy", [&] { by_cuda(pinned.data()); }},
        {"cudaMemcpy", [&] { by_cuda(here.data()); }}};
    verify(
        name, all[0], [&] { uploads ? st::fill(there, -99.0f) : st::fill(here, -99.0f); },
        [&] {
          if (!uploads)
            check(cudaMemcpy(card.data(), ordinary.data(), pitch * m, cudaMemcpyDefault));
          return st::count_nonzero(card != original);
        });
    const double bytes = double(there.size()) * sizeof(float);
    backend.out.results.push_back(
        tabulate(name, "gpu", all, race(all, wall_seconds, backend.given), bytes, bytes));
    memory.clear();
  }

  void all() {
    graph();
    temporary("temporary", nullptr);
    {
      const st::stream s;
      temporary("temporary_stream", &s);
    }
    transfer("upload", true, false);
    transfer("upload_slice", true, true);
    transfer("download", false, false);
    transfer("download_slice", false, true);
  }
};

}  // namespace bench

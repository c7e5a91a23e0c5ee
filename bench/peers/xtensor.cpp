// The cases in xtensor, with its OpenMP loops switched on.
#define XTENSOR_USE_OPENMP
#if __has_include(<xtensor/containers/xadapt.hpp>)  // the layout from version 0.26 on
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/core/xnoalias.hpp>
#include <xtensor/misc/xmanipulation.hpp>
#include <xtensor/views/xview.hpp>
#else
#include <xtensor/xadapt.hpp>
#include <xtensor/xmanipulation.hpp>
#include <xtensor/xnoalias.hpp>
#include <xtensor/xview.hpp>
#endif

#include "../harness/series.hpp"

namespace bench {
namespace {

template <class T, class... I>
auto wrap(T* data, I... extents) {
  const std::array<std::size_t, sizeof...(I)> shape{static_cast<std::size_t>(extents)...};
  return xt::adapt(std::move(data), static_cast<std::size_t>((extents * ...)), xt::no_ownership(),
                   shape);
}

template <class Out, class Expression>
void assign(Out&& out, const Expression& e) {
  xt::noalias(out) = e;
}

void run(const std::string& name, const problem<float>& p) {
  const index_t m = p.n[2];
  if (name == "interior3d") {
    const index_t c = m + 2;
    const auto interior = [&](auto* data) {
      const auto inner = [&] { return xt::range(1, c - 1); };
      return xt::view(wrap(data - (c * c + c + 1), c, c, c), inner(), inner(), inner());
    };
    assign(interior(p.out.data), interior(p.a.data) + 0.4f * interior(p.b.data));
  } else if (name == "stencil7") {
    const index_t c = m + 2;
    const auto from = [&](auto* data, index_t i, index_t j, index_t k) {
      return xt::view(wrap(data - (c * c + c + 1), c, c, c), xt::range(i, i + m),
                      xt::range(j, j + m), xt::range(k, k + m));
    };
    const float* const u = p.b.data;
    assign(
        from(p.out.data, 1, 1, 1),
        0.4f * from(u, 1, 1, 1) + 0.1f * (from(u, 0, 1, 1) + from(u, 2, 1, 1) + from(u, 1, 0, 1) +
                                          from(u, 1, 2, 1) + from(u, 1, 1, 0) + from(u, 1, 1, 2)));
  } else if (name == "bcast_row") {
    assign(wrap(p.out.data, m, m), wrap(p.a.data, m, m) + wrap(p.b.data, m));
  } else if (name.starts_with("add_transposed")) {
    assign(wrap(p.out.data, m, m), wrap(p.a.data, m, m) + xt::transpose(wrap(p.b.data, m, m)));
  } else if (name == "permute210") {
    assign(wrap(p.out.data, m, m, m), xt::transpose(wrap(p.b.data, m, m, m)));
  } else if (name == "hwc_to_chw") {
    assign(wrap(p.out.data, 3, m, m), xt::transpose(wrap(p.b.data, m, m, 3), {2, 0, 1}));
  } else {
    assign(wrap(p.out.data, m), wrap(p.a.data, m) + 0.4f * wrap(p.b.data, m));
  }
}

void run(const std::string&, const problem<std::uint8_t>& p) {
  assign(wrap(p.out.data, p.size()), wrap(p.a.data, p.size()) + wrap(p.b.data, p.size()));
}

// In double, since its running sums of floats stall.
void run(const series<float>& p) {
  const auto now = xt::evaluation_strategy::immediate;
  const bool along = p.b.stride[2] == 1;
  const auto x = wrap(p.b.data, along ? p.lanes() : p.n[2], along ? p.n[2] : p.lanes());
  if (p.work == walk::dot) {
    *p.sums =
        static_cast<float>(xt::sum<double>(wrap(p.a.data, p.n[2]) * wrap(p.b.data, p.n[2]))());
  } else {
    assign(wrap(p.sums, p.lanes()), xt::sum<double>(x, {along ? 1 : 0}, now));
  }
}

}  // namespace

template <class T>
void add_xtensor(const std::string& name, const problem<T>& p, contenders& to) {
  if (p.work == formula::gather || name.starts_with("stencil7_")) return;
  to.push_back({"xtensor", [=] { run(name, p); }});
}

void add_xtensor(const std::string&, const series<float>& p, contenders& to) {
  if (p.work == walk::sum || p.work == walk::dot) to.push_back({"xtensor", [=] { run(p); }});
}

template void add_xtensor(const std::string&, const problem<float>&, contenders&);
template void add_xtensor(const std::string&, const problem<std::uint8_t>&, contenders&);

}  // namespace bench

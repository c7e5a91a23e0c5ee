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

#include "../problem.hpp"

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
  } else if (name == "bcast_row") {
    assign(wrap(p.out.data, m, m), wrap(p.a.data, m, m) + wrap(p.b.data, m));
  } else if (name == "add_transposed") {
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

}  // namespace

template <class T>
void add_xtensor(const std::string& name, const problem<T>& p, contenders& to) {
  if (p.work != formula::gather) to.push_back({"xtensor", [=] { run(name, p); }});
}

template void add_xtensor(const std::string&, const problem<float>&, contenders&);
template void add_xtensor(const std::string&, const problem<std::uint8_t>&, contenders&);

}  // namespace bench

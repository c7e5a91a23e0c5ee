// The real loops as a careful user would write them, compiled for this very processor.
#include "../harness/cells.hpp"
#include "blocked.hpp"

namespace bench {
namespace {

/// It is flattened, so that it compiles as if the formula were written out in the loop.
template <index_t Step, class Rule>
[[gnu::flatten]] void row(const Rule rule, index_t i, index_t j, index_t length) {
  const assign_result store;
#pragma omp simd
  for (index_t k = 0; k < length; ++k) rule.at(i, j, k, Step, store);
}

template <index_t Step, class Rule>
void loop(const cells<Rule>& p) {
#pragma omp parallel for collapse(2)
  for (index_t i = 0; i < p.n[0]; ++i) {
    for (index_t j = 0; j < p.n[1]; ++j) row<Step>(p.rule, i, j, p.n[2]);
  }
}

void blocked_loop(const cells<permute_rule>& p) {
  for_each_in_blocks(p.n[0], p.n[1], p.n[2], [rule = p.rule](index_t i, index_t j, index_t k) {
    const assign_result store;
    rule.at(i, j, k, 1, store);
  });
}

}  // namespace

template <class Rule>
contenders openmp_loops(const cells<Rule>& p) {
  contenders all{{"OpenMP loop", [=] { p.step == 1 ? loop<1>(p) : loop<-1>(p); }}};
  if constexpr (std::is_same_v<Rule, permute_rule>) {
    all.insert(all.begin(), {"blocked loop", [=] { blocked_loop(p); }});
  }
  return all;
}

template <class Rule>
index_t count_wrong_on_cpu(const cells<Rule>& p, bool) {
  index_t wrong = 0;
#pragma omp parallel for collapse(2) reduction(+ : wrong)
  for (index_t i = 0; i < p.n[0]; ++i) {
    for (index_t j = 0; j < p.n[1]; ++j) {
      count_mistakes mistakes;
      for (index_t k = 0; k < p.n[2]; ++k) p.rule.at(i, j, k, p.step, mistakes);
      wrong += mistakes.wrong;
    }
  }
  return wrong;
}

#define BENCH_INSTANTIATE(Rule)                         \
  template contenders openmp_loops(const cells<Rule>&); \
  template index_t count_wrong_on_cpu(const cells<Rule>&, bool);
BENCH_RULES(BENCH_INSTANTIATE)

}  // namespace bench

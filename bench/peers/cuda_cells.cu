// The real loops with one cell a thread, and the check of their results on the GPU.
#include "../harness/cells.hpp"
#include "cuda_grid.hpp"

namespace bench {
namespace {

__device__ unsigned long long mistakes_found;

template <int Step, class Rule>
__global__ void cell_kernel(cells<Rule> p) {
  const thread_cell c;
  assign_result store;
  if (c.is_inside(p.n)) p.rule.at(c.i, c.j, c.k, Step, store);
}

template <class Rule>
__global__ void check_kernel(cells<Rule> p) {
  const thread_cell c;
  count_mistakes mistakes;
  if (c.is_inside(p.n)) p.rule.at(c.i, c.j, c.k, p.step, mistakes);
  if (mistakes.wrong != 0) atomicAdd(&mistakes_found, 1ULL);
}

}  // namespace

template <class Rule>
void add_plain_kernel(const cells<Rule>& p, contenders& to) {
  void (*const kernel)(cells<Rule>) = p.step == 1 ? &cell_kernel<1, Rule> : &cell_kernel<-1, Rule>;
  to.push_back({"plain", [=] { kernel<<<cell_grid(p.n), cell_block()>>>(p); }});
}

template <class Rule>
index_t count_wrong_on_gpu(const cells<Rule>& p, bool) {
  unsigned long long wrong = 0;
  check(cudaMemcpyToSymbol(mistakes_found, &wrong, sizeof(wrong)));
  check_kernel<<<cell_grid(p.n), cell_block()>>>(p);
  check(cudaGetLastError());
  check(cudaMemcpyFromSymbol(&wrong, mistakes_found, sizeof(wrong)));
  return static_cast<index_t>(wrong);
}

#define BENCH_INSTANTIATE(Rule)                                    \
  template void add_plain_kernel(const cells<Rule>&, contenders&); \
  template index_t count_wrong_on_gpu(const cells<Rule>&, bool);
BENCH_RULES(BENCH_INSTANTIATE)

}  // namespace bench

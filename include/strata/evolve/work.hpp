// evolve_work: the kind of work that takes a box of cells any number of steps on, in passes. The
// box is a whole array in memory, a tile of a tiered array, or the subdomain of a rank.
#pragma once

#include "cpu_passes.hpp"
#include "gpu_passes.hpp"

namespace strata::inline STRATA_ABI::detail {

/// A pass cannot write the memory that it reads, so the passes go back and forth between two
/// places. Where the destination is one of those, the number of passes must be even or odd.
enum class pass_count { any, even, odd };

/// The fewest passes that take `steps`, at most `depth` each, after `done` passes.
inline index_t passes_for(index_t steps, index_t depth, pass_count wanted, index_t done) {
  const index_t passes = steps == 0 ? 1 : (steps - 1) / depth + 1;
  const bool is_even = done % 2 == passes % 2;
  const bool suits = wanted == pass_count::any || is_even == (wanted == pass_count::even);
  return suits || passes == max_index ? passes : passes + 1;
}

/// The steps of the next pass, if these are spread evenly over that many. A pass takes about as
/// long with fewer steps, but has narrower margins.
inline index_t share_of(index_t steps, index_t passes) {
  return steps == 0 ? 0 : (steps - 1) / passes + 1;
}

/// If a field fills its memory but is not in C order, the same memory in C order. The passes
/// between the first and the last are faster there.
inline field_memory in_c_order(const field_memory& field, const shape<3>& extents, index_t size) {
  const region cells{0, 1, 3, extents.values, field.stride};
  const span filled = span_of(cells);
  if (field.stride[2] == 1 || filled.length() != cells_in(extents)) return field;
  return {field.data + filled.low * size, {extents[1] * extents[2], extents[2], 1}, true};
}

/// Depth is the number of steps in a pass that the user asked for, or 0.
template <int OperandCount, int Depth>
struct evolve_work : compiled_work {
  static constexpr bool takes_loop_as_it_is = true;
  using pass_type = evolve_pass<OperandCount>;

  template <class Backend, class Scheme, class Arguments>
  bool run(const Backend& backend, const prepared_loop& p, const Scheme& given,
           const Arguments&) const {
    const auto scheme = given.template for_backend<Backend>(p.call);
    using own_scheme = std::remove_const_t<decltype(scheme)>;
    const evolve_tuning* tuning = &default_evolve_tuning;
    if constexpr (requires { backend.evolve_limits; }) tuning = backend.evolve_limits;

    evolve_work work = *this;
    temp_buffer copy;
    if (is_in_place) copy = work.template add_second_copy<own_scheme>(p.call, Backend::memory);
    pass_type largest = all;
    largest.steps = divide_up(lesser(all.steps, max_index - 1), passes == pass_count::even ? 2 : 1);
    if (Depth != 0) largest.steps = lesser<index_t>(largest.steps, Depth);
    largest.steps = greater<index_t>(largest.steps, 1);
    largest.target = work.target_with(greater<index_t>(all.steps - 1, 0));
    if constexpr (Backend::on_gpu) {
      work.template run_passes<own_scheme>(
          backend, gpu_passes<Backend, own_scheme, Depth>(backend, scheme, largest, *tuning));
    } else {
      work.template run_passes<own_scheme>(
          backend, cpu_passes<Backend, own_scheme>(backend, scheme, largest, Depth != 0, *tuning));
    }
    return true;
  }

  /// All the steps, as if they were one pass. With `is_in_place`, `from` and `to` are the same.
  pass_type all;
  /// Whether the fields are whole arrays, for which this allocates the second place itself.
  bool is_in_place;
  pass_count passes;
  /// Where the first pass and the second leave the fields, unless they are the last. Further passes
  /// take turns. These have room for the target with the margins of all the steps.
  field_memory between[2][OperandCount];

 private:
  template <class Scheme>
  temp_buffer add_second_copy(const char* call, memory_kind memory) {
    const field_buffers<Scheme> buffers(all.target.shape, false);
    temp_buffer copy(call, memory, buffers.bytes());
    buffers.place(copy.data(), all.target, true, all.from, between[0]);
    for (int k = 0; k != OperandCount; ++k) {
      const bool is_written = Scheme::roles[k] == operand_role::written;
      between[1][k] =
          is_written ? in_c_order(all.from[k], all.target.shape, Scheme::sizes[k]) : all.from[k];
    }
    return copy;
  }

  /// The cells that a pass must produce if that many steps follow it.
  cell_box target_with(index_t later_steps) const {
    return is_in_place ? all.target : all.domain.before_steps(all.target, later_steps);
  }

  template <class Scheme, class Backend, class Passes>
  void run_passes(const Backend& backend, Passes&& runner) const {
    pass_type pass = all;
    index_t steps_left = all.steps;
    for (index_t done = 0, left = 2; left > 1; ++done) {
      left = passes_for(steps_left, runner.depth(), passes, done);
      pass.steps = share_of(steps_left, left);
      steps_left -= pass.steps;
      pass.target = target_with(steps_left);
      for (int k = 0; k != OperandCount; ++k) {
        if (Scheme::roles[k] != operand_role::written) continue;
        if (done > 0) pass.from[k] = pass.to[k];
        pass.to[k] = left == 1 ? all.to[k] : between[done % 2][k];
      }
      pass.steps > 0 ? runner.run(pass) : copy_written_fields<Scheme>(backend, pass);
      pass.first_step += pass.steps;
    }
  }
};

}  // namespace strata::inline STRATA_ABI::detail

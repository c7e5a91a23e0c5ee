// Quantiles along lanes, as a kind of work. Its loop is that of a reduction (plan/reducer.hpp).
//
// A batch of lanes at a time, an ordinary loop writes the elements' sort keys to a buffer in which
// each lane is contiguous. The back end then selects from each lane there.
#pragma once

#include "../plan/groups/loop.hpp"
#include "cpu_select.hpp"
#include "gpu_select.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class T>
struct key_of {
  STRATA_HD typename sort_keys<T>::key operator()(const T& x) const { return sort_keys<T>::of(x); }
};

template <class T>
struct quantile_work : compiled_work {
  using key = typename sort_keys<T>::key;

  /// The keys in a batch, for a loop of `size` elements. Measured against quantile_time of
  /// strata-bench: the GPU needs many lanes to fill it, and the CPU a buffer that its cache holds.
  index_t batch_size(index_t size, bool on_gpu) const {
    const index_t bytes = on_gpu ? 256 << 20 : 16 << 20;
    return lesser(size, greater(bytes / index_t{sizeof(key)}, length));
  }

  template <class Backend, class Function, class... Slots>
  bool run(const Backend& backend, const prepared_loop& p, const Function& function,
           const arguments<Slots...>& slots) const {
    const index_t most =
        given_keys != nullptr ? given_size : batch_size(p.l.size(), Backend::on_gpu);
    const temp_buffer own(p.call, Backend::memory,
                          given_keys != nullptr ? 0 : most * index_t{sizeof(key)});
    const auto& form = form_for<Backend>(function);
    using key_slot = slot<-1, (0 + ... + Slots::tracks), element<key, access::discard>>;
    const auto b = make_body(storing<std::remove_cvref_t<decltype(form)>>{form}, key_slot{},
                             slot_for<Backend>(p.call, argument_of<Slots>(slots))...);
    const int kept = put_kept_axes_first(p.l, 0).rank;
    run_batches(backend, p.call, b, p.l, kept, given_keys != nullptr ? given_keys : own.data(),
                most);
    return true;
  }

  quantile_rule<T> rule;
  mean_t<T>* results;
  index_t length;    // of a lane
  unsigned reduced;  // a bit for each of its axes, in C order
  // A tiered loop gives the buffer, so that its budget counts it.
  char* given_keys = nullptr;
  index_t given_size = 0;

 private:
  template <class Backend, class Body>
  void run_batches(const Backend& backend, const char* call, const Body& b, loop& l, int kept,
                   char* keys, index_t most) const {
    if (l.size() > most) {
      int axis = kept - 1;
      while (l.extent[axis] == 1) --axis;
      const index_t whole = l.extent[axis];
      const index_t fitting = greater<index_t>(most / (l.size() / whole), 1);
      // Whole cache lines of the operand go into one batch.
      const index_t step = fitting > 128 ? fitting / 64 * 64 : fitting;
      for (index_t first = 0; first < whole; first += step) {
        l.extent[axis] = lesser(step, whole - first);
        advance(l, axis, first);
        run_batches(backend, call, b, l, kept, keys, most);
        advance(l, axis, -first);
      }
      l.extent[axis] = whole;
      return;
    }
    track tracks[Body::tracks];
    for (int k = 0; k != Body::tracks; ++k) tracks[k] = l.tracks[k];
    loop writing = l;
    writing.tracks = tracks;
    track& to = result_track(writing) = {keys, 0, {}, sizeof(key), access::discard, false, 0};
    for (index_t k = 0, stride = sizeof(key); k < l.rank; ++k) {
      const index_t d = (kept + k) % l.rank;
      to.stride[d] = stride;
      stride *= l.extent[d];
    }
    simplify(writing);
    backend.run(call, b, writing);
    select(backend, call, reinterpret_cast<key*>(keys), l.size() / length,
           results + result_track(l).start,
           axis_offsets<max_rank, 1>::of(l, 0, kept, l.track_count - 1));
  }

  template <class Backend>
  void select(const Backend& backend, [[maybe_unused]] const char* call, key* keys, index_t lanes,
              mean_t<T>* first, const axis_offsets<max_rank, 1>& places) const {
    if constexpr (Backend::on_gpu) {
      using kernel = select_kernel<T>;
      const int shift = kernel::team_shift_for(length);
      backend.launcher.template launch_cooperative<kernel>(
          call, static_cast<unsigned>(divide_up(lanes << shift, kernel::threads)),
          kernel::shared_bytes(shift),
          {rule, keys, static_cast<unsigned>(lanes), static_cast<unsigned>(length), shift, first,
           places});
    } else {
      const auto select_lane = multiversioned<cpu_lane_select<T>, const quantile_rule<T>&, key*,
                                              index_t, mean_t<T>&>::compiled_for(best_isa());
      parallel_for(lanes, team_size(lanes * length * 16, backend.threads),
                   [&](index_t begin, index_t end) {
                     for (index_t lane = begin; lane < end; ++lane) {
                       index_t at = 0;
                       places.add_to(&at, static_cast<unsigned>(lane));
                       select_lane(rule, keys + lane * length, length, first[at]);
                     }
                   });
    }
  }
};

}  // namespace strata::inline STRATA_ABI::detail

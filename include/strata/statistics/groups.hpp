// A reduction by groups as a kind of work, and the function that starts one for a named reduction.
// plan/groups/loop.hpp describes its loop.
#pragma once

#include "arguments.hpp"
#include "cpu_groups.hpp"
#include "gpu_groups.hpp"

namespace strata::inline STRATA_ABI::detail {

/// The labels of one call. Work that waits in a stream shares them.
struct group_labels : ref_counted {
  label_table table() const { return {values.data(), groups, row_length}; }

  /// Labels with one position for each group, which is skipped if the group is empty here.
  const ref_ptr<group_labels>& one_of_each() {
    if (one_of_each_) return one_of_each_;
    one_of_each_ = ref_ptr<group_labels>(new group_labels);
    one_of_each_->groups = groups;
    one_of_each_->values.assign(groups, -1);
    for (const int label : values) {
      if (label >= 0) one_of_each_->values[label] = label;
    }
    return one_of_each_;
  }

  std::vector<int> values;
  int groups = 0;
  index_t row_length = 0;

 private:
  ref_ptr<group_labels> one_of_each_;
};

/// Reduces what the function returns, for a loop with Reduced reduced axes and Kept kept ones.
template <class Reducer, int Kept, int Reduced>
struct group_work : compiled_work {
  using A = typename Reducer::accumulator;

  template <class Backend, class Function, class... Slots>
  bool run(const Backend& backend, const prepared_loop& p, const Function& function,
           const arguments<Slots...>& slots) const {
    const auto b = make_body(form_for<Backend>(function),
                             slot_for<Backend>(p.call, argument_of<Slots>(slots))...);
    using body_type = std::remove_const_t<decltype(b)>;
    if constexpr (body_type::has_windows || body_type::has_subarrays) {
      // The loops over groups cannot make these calls. So an ordinary loop stores every term first.
      const temp_buffer terms(p.call, Backend::memory, p.l.size() * index_t{sizeof(A)});
      track tracks[] = {{terms.data(), 0, {}, sizeof(A), access::discard, false, 0},
                        position_track(p.l),
                        result_track(p.l)};
      loop stored = p.l;
      stored.tracks = tracks;
      stored.track_count = 3;
      for (index_t d = 0, stride = sizeof(A); d < p.l.rank; stride *= p.l.extent[d++])
        tracks[0].stride[d] = stride;
      position_track(p.l) = tracks[0];
      --p.l.track_count;
      using term = slot<-1, body_type::tracks, element<A, access::discard>>;
      backend.run(
          p.call,
          make_body(storing<decltype(b.function)>{b.function}, term{}, argument_of<Slots>(b)...),
          p.l);
      tracks[0].mode = access::read;
      reduce(backend, p.call, partial_body<A>{}, stored);
    } else {
      reduce(backend, p.call, b, p.l);
    }
    return true;
  }

  Reducer r;
  group_target<typename Reducer::result> target;
  ref_ptr<group_labels> labels;
  unsigned reduced;  // a bit for each reduced axis, in C order

 private:
  template <class Backend, class Body>
  void reduce(const Backend& backend, const char* call, const Body& b, loop& l) const {
    // The tests' back ends have limits of their own.
    constexpr bool has_limits = requires { backend.group_limits; };
    if constexpr (Backend::on_gpu) {
      const gpu_group_tuning* tuning = &default_gpu_group_tuning;
      if constexpr (has_limits) tuning = backend.group_limits;
      const gpu_group_passes<Backend, Reducer, Kept> passes{call, backend, r, target, *tuning};
      passes.template reduce<Reduced>(b, l, labels->table());
    } else {
      const cpu_group_tuning* tuning = &default_cpu_group_tuning;
      if constexpr (has_limits) tuning = backend.group_limits;
      reduce_groups_on_cpu(call, r, b, l, labels->table(), target, backend.threads, *tuning);
    }
  }
};

template <class I, int N, class Space>
void convert_labels(const view<const I, N, Space>& given, group_labels& to) {
  const auto convert = [&](auto from) {
    const int groups = to.groups;
    for (int& value : to.values) {
      const I label = *from++;
      value =
          !less_by_value(label, 0) && less_by_value(label, groups) ? static_cast<int>(label) : -1;
    }
  };
  to.values.resize(given.size());
  given.is_contiguous() ? convert(given.data()) : convert(given.begin());
}

/// Where the axes of an operand and of its labels go in a reduction by groups.
template <int Rank, int K>
struct group_shapes {
  static_assert(K <= Rank, "There are more axes to reduce than the operand has.");

  /// Throws index_error for a bad axis, and shape_error unless the labels suit the axes.
  template <class Labels>
  group_shapes(const char* call, const shape<Rank>& extents, const grouping<Labels, K>& by)
      : over(checked_axes(call, by.over, Rank)) {
    shape<K> wanted;
    for (int k = 0; k != K; ++k) wanted[k] = extents[over.axis[k]];
    const auto given = by.labels.extents();
    bool suits = checked_count(call, wanted) == by.labels.elements.size();
    for (int k = 0; k != Labels::rank && !by.is_flat; ++k) suits = suits && given[k] == wanted[k];
    if (!suits) {
      fail<shape_error>(call, ": the labels have shape ", given, ", but axes ", by.over,
                        " of shape ", extents, " have the extents ", wanted);
    }
    const coords<K> label_strides = c_order(call, wanted).strides;
    for (int k = 0; k != K; ++k) position.stride[Rank - 1 - over.axis[k]] = label_strides[k];

    for (int k = 0, count = 0; k != Rank; ++k) {
      if (k == over.axis[0] || !over.has(k)) results[count++] = over.has(k) ? by.count : extents[k];
    }
    const auto strides = c_order(call, results).strides;
    for (int k = 0, count = 0; k != Rank; ++k) {
      if (k == over.axis[0]) group_step = strides[count++];
      if (!over.has(k)) result.stride[Rank - 1 - k] = strides[count++];
    }
  }

  axis_set<K> over;
  shape<greater(Rank - K, 0) + 1> results;
  index_t group_step = 0;
  track position = count_from(0), result = count_from(0);
};

inline namespace STRATA_BUILD {

/// Reads the labels. If they are not in host memory, this waits for the executor.
template <class Executor, class Labels, int K>
ref_ptr<group_labels> read_labels(const Executor& on, const grouping<Labels, K>& by) {
  ref_ptr<group_labels> labels(new group_labels);
  labels->groups = by.count;
  if constexpr (std::is_same_v<typename Labels::space, host>) {
    convert_labels(by.labels.elements, *labels);
  } else {
    const auto on_host = strata::to<host>(on, by.labels.elements);
    convert_labels(on_host.view(), *labels);
  }
  return labels;
}

/// Reduces `function(x, more...)` by groups into a new array. With Chooses, an empty group gives
/// NaN, or for integers throws shape_error.
template <class Executor, class Labels, int K, bool Chooses, class Reducer, class Function, class X,
          class... More>
auto reduce_by_groups(const char* call, const Executor& on, const grouping<Labels, K>& by,
                      std::bool_constant<Chooses>, const Reducer& r, const Function& function,
                      const X& x, const More&... more) {
  using R = typename Reducer::result;
  using S = signature<Function, indices_for<X, More...>, X, More...>;
  using space = result_space<Executor, typename X::space>;
  const group_shapes<X::rank, K> shapes(call, x.extents(), by);
  const ref_ptr<group_labels> labels = read_labels(on, by);
  labels->row_length = x.extents()[shapes.over.axis[K - 1]];
  auto if_empty = static_cast<R>(r.finish(r.identity));
  if constexpr (Chooses && std::is_integral_v<R>) {
    const std::vector<int>& filled = labels->one_of_each()->values;
    for (int group = 0; group < by.count; ++group) {
      if (filled[group] < 0)
        fail<shape_error>(call, ": group ", group, " has no element to choose");
    }
  } else if constexpr (Chooses) {
    if_empty = static_cast<R>(__builtin_nanf(""));
  }

  array<R, decltype(shapes.results)::size(), space> result(shapes.results, uninitialized);
  if constexpr (S::template check<Executor>()) {
    auto shaped = prepare_loop<2>(call, S{}, x, more...);
    if (shaped.size == 0 || result.empty()) {
      fill_view(call, on, result.view(), if_empty);
      return result;
    }
    position_track(shaped.l) = shapes.position;
    result_track(shaped.l) = shapes.result;
    const group_work<Reducer, greater(X::rank - K, 0), K> work{
        {},
        r,
        {reinterpret_cast<char*>(result.data()), shapes.group_step, true, if_empty},
        labels,
        shapes.over.bits};
    run_loop<S, space>(shaped, on, work, function, x, more...);
  }
  return result;
}

}  // namespace STRATA_BUILD
}  // namespace strata::inline STRATA_ABI::detail

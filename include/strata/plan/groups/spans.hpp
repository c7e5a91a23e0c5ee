// Plans the first pass of a reduction by groups for the GPU, where a reduced axis is the fastest in
// memory. See loop.hpp and segments.hpp for the terms.
//
// The members of a group are then scattered over memory in short runs, which the GPU reads slowly.
// So a thread block copies a *span* of consecutive positions into shared memory, for a few results,
// and its threads pick their members from there. Each group in the span has a team of as many
// threads as its size calls for, and leaves a row of partial accumulators. If there are results
// enough to fill the GPU, a thread block takes a *bundle* of spans, one after the other. A group
// then has one row for the whole bundle, which saves memory traffic.
#pragma once

#include "segments.hpp"

namespace strata::inline STRATA_ABI::detail {

struct span_header {
  unsigned table;  // where the span's `span_thread`s start, in words; its members follow them
  unsigned first, length;  // its positions
  unsigned short members, largest_team;
};

/// A span's members are sorted by group, and count from the span's first position.
using span_member = unsigned short;

/// The threads of a team take turns through its members, and so read different banks.
struct span_thread {
  unsigned short number, team;  // its number in its team, and the team's size, which is 0 if idle
  unsigned short begin, end;    // the team's members
  int partial;  // the team's row, or `~row` if an earlier span of the bundle has begun that
};

struct span_plan {
  /// A header for each span, and then the tables of all, as one upload. Empty if spans do not suit.
  std::vector<unsigned> tables;
  index_t span_count = 0;
  index_t in_bundle = 1;  // spans
  std::vector<int> partial_labels;
};

/// Collects the runs of one span after the other, and appends their tables to a plan.
class span_planner {
 public:
  span_planner(index_t length, index_t positions, int groups, index_t wanted_bundles)
      : length_(length), positions_(positions), team_of_(groups, -1), partial_of_(groups, -1) {
    const index_t spans = divide_up(positions, length);
    plan_.in_bundle = divide_up(spans, wanted_bundles);
    const std::size_t headers = spans * header_words;
    plan_.tables.reserve(headers + spans * (thread_words + length / 2));
    plan_.tables.resize(headers);
  }

  void add(int label, index_t start, index_t count) {
    for (const index_t end = start + count; start < end && suits_;) {
      if (start >= first_ + length_) {
        close_span();
        first_ = start / length_ * length_;
      }
      if (team_of_[label] < 0) {
        team_of_[label] = static_cast<int>(teams_.size());
        teams_.push_back({label});
      }
      const auto taken = static_cast<int>(lesser(end, first_ + length_) - start);
      runs_.push_back({team_of_[label], static_cast<int>(start - first_), taken});
      teams_[team_of_[label]].size += taken;
      members_ += taken;
      start += taken;
    }
  }

  /// `least_share` is the average number of members in a team below which spans do not pay.
  span_plan finish(index_t least_share) && {
    close_span();
    if (!suits_ || members_ == 0 || members_ < team_count_ * least_share) return {};
    return std::move(plan_);
  }

 private:
  static constexpr std::size_t header_words = sizeof(span_header) / sizeof(unsigned);
  static constexpr std::size_t thread_words =
      sizeof(span_thread) / sizeof(unsigned) * thread_block_size;

  static constexpr std::size_t last_table = ~0U;  // that `span_header::table` can point to

  struct team {
    int label, size = 0;
    int next = 0;  // the place of its next member in the list
  };
  struct run {
    int team, start, count;
  };

  /// The fewest members for each thread with which all teams fit a thread block.
  int shortest_chain(int members) const {
    for (int chain = (members - 1) / thread_block_size + 1;; chain += 1 + chain / 8) {
      int threads = 0;
      for (const team& t : teams_) threads += (t.size - 1) / chain + 1;
      if (threads <= thread_block_size) return chain;
    }
  }

  int partial_count() const { return static_cast<int>(plan_.partial_labels.size()); }

  /// The value of `span_thread::partial` for a group in the current span.
  int partial_for(int label) {
    if (partial_of_[label] >= bundle_start_) return ~partial_of_[label];
    partial_of_[label] = partial_count();
    plan_.partial_labels.push_back(label);
    return partial_of_[label];
  }

  void close_span() {
    suits_ = suits_ && teams_.size() <= thread_block_size && plan_.tables.size() <= last_table;
    if (teams_.empty() || !suits_) return;
    int members = 0;
    for (team& t : teams_) t.next = std::exchange(members, members + t.size);
    const int chain = shortest_chain(members);
    span_thread threads[thread_block_size] = {};
    int used = 0;
    int largest = 0;
    if (plan_.span_count % plan_.in_bundle == 0) bundle_start_ = partial_count();
    for (const team& t : teams_) {
      const int size = (t.size - 1) / chain + 1;
      largest = greater(largest, size);
      const int partial = partial_for(t.label);
      for (int k = 0; k < size; ++k)
        threads[used++] = {narrow(k), narrow(size), narrow(t.next), narrow(t.next + t.size),
                           partial};
      team_of_[t.label] = -1;
    }
    list_.resize(round_up(members, 8));  // the kernel copies 16 bytes at a time
    for (const run& r : runs_) {
      span_member* const to = list_.data() + teams_[r.team].next;
      for (int k = 0; k < r.count; ++k) to[k] = narrow(r.start + k);
      teams_[r.team].next += r.count;
    }

    const std::size_t table = plan_.tables.size();
    const span_header header{static_cast<unsigned>(table), static_cast<unsigned>(first_),
                             static_cast<unsigned>(lesser(length_, positions_ - first_)),
                             narrow(members), narrow(largest)};
    plan_.tables.resize(table + thread_words + list_.size() / 2);
    __builtin_memcpy(&plan_.tables[plan_.span_count++ * header_words], &header, sizeof header);
    __builtin_memcpy(&plan_.tables[table], threads, sizeof threads);
    __builtin_memcpy(&plan_.tables[table + thread_words], list_.data(),
                     list_.size() * sizeof(span_member));
    team_count_ += std::ssize(teams_);
    teams_.clear();
    runs_.clear();
  }

  static unsigned short narrow(int number) { return static_cast<unsigned short>(number); }

  index_t length_, positions_, first_ = 0, members_ = 0, team_count_ = 0;
  int bundle_start_ = 0;  // the first row of partials of the current bundle
  bool suits_ = true;
  std::vector<int> team_of_, partial_of_;  // for each group
  std::vector<team> teams_;
  std::vector<run> runs_;
  std::vector<span_member> list_;
  span_plan plan_;
};

/// Plans a loop whose kept axes come first, with spans of `length` positions.
inline span_plan plan_spans(const loop& l, const kept_axes& kept, const label_table& labels,
                            index_t length, const gpu_group_tuning& tuning) {
  span_planner planner(length, l.size() / kept.size, labels.groups,
                       divide_up(tuning.enough_bundles, teams_per_segment(l, kept)));
  for_each_label_run({l, kept.rank, labels}, [&](int label, index_t start, index_t count) {
    planner.add(label, start, count);
  });
  return std::move(planner).finish(tuning.least_span_share);
}

}  // namespace strata::inline STRATA_ABI::detail

// external_set, as an external merge sort that drops duplicates. Records that outgrow the memory go
// to a spill file as sorted runs. Each merge pass then combines groups of runs into a new file,
// until one run is left.
#include <algorithm>
#include <queue>
#include <strata/tiered/algorithms/slab_api.hpp>

#include "../cache/state.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Record>
class external_set<Record>::state {
 public:
  state(selection sibling, index_t bytes)
      : sibling_(std::move(sibling)), capacity_(bytes / 2 / record_size) {}

  void insert(std::span<const Record> records) {
    if (std::ssize(records) > capacity_) return append(runs_.emplace_back(), records);
    if (std::ssize(held_) + std::ssize(records) > capacity_) spill_held();
    spare_.clear();
    spare_.reserve(capacity_);
    std::ranges::set_union(held_, records, std::back_inserter(spare_));
    held_.swap(spare_);
  }

  index_t finish() {
    spare_ = std::vector<Record>();
    if (runs_.empty()) return std::ssize(held_);
    spill_held();
    held_ = std::vector<Record>();
    const index_t runs_per_merge =
        greater<index_t>(2 * capacity_ * record_size / smallest_read - 1, 2);
    while (runs_.size() > 1) {
      const std::shared_ptr<spill_file> from = std::exchange(file_, nullptr);
      const std::vector<run> old = std::exchange(runs_, {});
      for (index_t first = 0; first < std::ssize(old); first += runs_per_merge)
        merge(*from,
              std::span(old).subspan(first, lesser(runs_per_merge, std::ssize(old) - first)));
    }
    return runs_[0].count;
  }

  void for_each_batch(index_t most, const std::function<void(std::span<Record>)>& visit) {
    for (index_t first = 0; first < std::ssize(held_); first += most)
      visit(std::span(held_).subspan(first, lesser(most, std::ssize(held_) - first)));
    for (run rest : runs_) {
      for (std::vector<Record> batch; read(*file_, rest, lesser(most, capacity_), batch);)
        visit(batch);
    }
  }

 private:
  static constexpr index_t record_size = sizeof(Record);
  static constexpr index_t smallest_read = 16 << 10;  // bytes; hides the cost of a system call

  struct run {
    index_t offset = 0, count = 0;
  };

  void spill_held() {
    if (!held_.empty()) append(runs_.emplace_back(), held_);
    held_.clear();
  }

  /// Appends records to a run, which must be the last one in the file.
  void append(run& to, std::span<const Record> records) {
    if (records.empty()) return;
    cache_state& cache = array_of(sibling_).cache;
    if (!file_) file_ = std::make_shared<spill_file>(cache.directory);
    const auto bytes = static_cast<index_t>(records.size_bytes());
    const index_t offset = file_->take(bytes, false);
    file_->write(reinterpret_cast<const char*>(records.data()), offset, bytes);
    if (to.count == 0) to.offset = offset;
    to.count += std::ssize(records);
    const held_lock lock = cache.workers.hold();
    cache.traffic.bytes_written += bytes;
  }

  /// Moves up to `most` records from the front of a run to `batch`. Returns false if none were
  /// left.
  bool read(const spill_file& from, run& rest, index_t most, std::vector<Record>& batch) const {
    batch.resize(lesser(most, rest.count));
    const index_t bytes = std::ssize(batch) * record_size;
    from.read(reinterpret_cast<char*>(batch.data()), rest.offset, bytes);
    rest = {rest.offset + bytes, rest.count - std::ssize(batch)};
    cache_state& cache = array_of(sibling_).cache;
    const held_lock lock = cache.workers.hold();
    cache.traffic.bytes_read += bytes;
    return bytes > 0;
  }

  /// Merges runs of the old file into one new run.
  void merge(const spill_file& from, std::span<const run> group) {
    struct input {
      run rest;
      std::vector<Record> batch;
      std::size_t next = 0;
    };
    using head = std::pair<Record, input*>;
    const auto comes_later = [](const head& a, const head& b) { return b.first < a.first; };
    std::priority_queue<head, std::vector<head>, decltype(comes_later)> heads(comes_later);
    const index_t batch_size = 2 * capacity_ / (std::ssize(group) + 1);
    const auto advance = [&](input& in) {
      if (in.next == in.batch.size()) {
        if (!read(from, in.rest, batch_size, in.batch)) return;
        in.next = 0;
      }
      heads.emplace(in.batch[in.next++], &in);
    };
    std::vector<input> inputs(group.size());
    for (std::size_t k = 0; k != group.size(); ++k) {
      inputs[k].rest = group[k];
      advance(inputs[k]);
    }
    run& merged = runs_.emplace_back();
    std::vector<Record> output;
    output.reserve(batch_size);
    while (!heads.empty()) {
      const auto [record, source] = heads.top();
      heads.pop();
      advance(*source);
      if (!output.empty() && output.back() == record) continue;
      if (std::ssize(output) == batch_size) {
        append(merged, output);
        output.clear();
      }
      output.push_back(record);
    }
    append(merged, output);
  }

  selection sibling_;
  index_t capacity_;           // in records, of each of the two vectors
  std::vector<Record> held_;   // the sorted records that are not yet in a run
  std::vector<Record> spare_;  // where `insert` builds the next `held_`
  std::shared_ptr<spill_file> file_;
  std::vector<run> runs_;
};

template <class Record>
external_set<Record>::external_set(const selection& sibling, index_t bytes)
    : state_(std::make_unique<state>(sibling, bytes)) {}

template <class Record>
external_set<Record>::~external_set() = default;

template <class Record>
void external_set<Record>::insert(std::span<const Record> records) {
  state_->insert(records);
}

template <class Record>
index_t external_set<Record>::finish() {
  return state_->finish();
}

template <class Record>
void external_set<Record>::for_each_batch(index_t most,
                                          const std::function<void(std::span<Record>)>& visit) {
  state_->for_each_batch(most, visit);
}

template class external_set<unsigned_t<1>>;
template class external_set<unsigned_t<2>>;
template class external_set<unsigned_t<4>>;
template class external_set<unsigned_t<8>>;
template class external_set<wanted_element>;

}  // namespace strata::inline STRATA_ABI::detail

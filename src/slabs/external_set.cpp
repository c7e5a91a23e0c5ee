// external_set: an external merge sort that drops duplicates. Records that outgrow the memory go to
// a spill file as ordered runs, and each pass merges groups of runs into a new file.
#include <algorithm>
#include <queue>
#include <strata/tiered/algorithms/slab_api.hpp>

#include "../cache/state.hpp"

namespace strata::inline STRATA_ABI::detail {

template <class Record>
class external_set<Record>::state {
 public:
  state(selection beside, index_t bytes)
      : beside_(std::move(beside)), capacity_(bytes / 2 / record_size) {}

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
    const index_t ways = greater<index_t>(2 * capacity_ * record_size / smallest_read - 1, 2);
    while (runs_.size() > 1) {
      const std::shared_ptr<spill_file> from = std::exchange(file_, nullptr);
      const std::vector<run> old = std::exchange(runs_, {});
      for (index_t first = 0; first < std::ssize(old); first += ways)
        merge(*from, std::span(old).subspan(first, lesser(ways, std::ssize(old) - first)));
    }
    return runs_[0].count;
  }

  void for_each_block(index_t most, const std::function<void(std::span<Record>)>& visit) {
    for (index_t first = 0; first < std::ssize(held_); first += most)
      visit(std::span(held_).subspan(first, lesser(most, std::ssize(held_) - first)));
    for (run rest : runs_) {
      for (std::vector<Record> block; read(*file_, rest, lesser(most, capacity_), block);)
        visit(block);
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

  /// Extends the run that ends the file.
  void append(run& to, std::span<const Record> records) {
    if (records.empty()) return;
    cache_state& cache = array_of(beside_).cache;
    if (!file_) file_ = std::make_shared<spill_file>(cache.directory);
    const auto bytes = static_cast<index_t>(records.size_bytes());
    const index_t offset = file_->take(bytes, false);
    file_->write(reinterpret_cast<const char*>(records.data()), offset, bytes);
    if (to.count == 0) to.offset = offset;
    to.count += std::ssize(records);
    const held_lock lock = cache.team.hold();
    cache.traffic.bytes_written += bytes;
  }

  /// Moves up to `most` records from the front of a run to `block`. False if none were left.
  bool read(const spill_file& from, run& rest, index_t most, std::vector<Record>& block) const {
    block.resize(lesser(most, rest.count));
    const index_t bytes = std::ssize(block) * record_size;
    from.read(reinterpret_cast<char*>(block.data()), rest.offset, bytes);
    rest = {rest.offset + bytes, rest.count - std::ssize(block)};
    cache_state& cache = array_of(beside_).cache;
    const held_lock lock = cache.team.hold();
    cache.traffic.bytes_read += bytes;
    return bytes > 0;
  }

  void merge(const spill_file& from, std::span<const run> group) {
    struct input {
      run rest;
      std::vector<Record> block;
      std::size_t next = 0;
    };
    using head = std::pair<Record, input*>;
    const auto comes_later = [](const head& a, const head& b) { return b.first < a.first; };
    std::priority_queue<head, std::vector<head>, decltype(comes_later)> heads(comes_later);
    const index_t block_size = 2 * capacity_ / (std::ssize(group) + 1);
    const auto advance = [&](input& in) {
      if (in.next == in.block.size()) {
        if (!read(from, in.rest, block_size, in.block)) return;
        in.next = 0;
      }
      heads.emplace(in.block[in.next++], &in);
    };
    std::vector<input> inputs(group.size());
    for (std::size_t k = 0; k != group.size(); ++k) {
      inputs[k].rest = group[k];
      advance(inputs[k]);
    }
    run& merged = runs_.emplace_back();
    std::vector<Record> output;
    output.reserve(block_size);
    while (!heads.empty()) {
      const auto [record, source] = heads.top();
      heads.pop();
      advance(*source);
      if (!output.empty() && output.back() == record) continue;
      if (std::ssize(output) == block_size) {
        append(merged, output);
        output.clear();
      }
      output.push_back(record);
    }
    append(merged, output);
  }

  selection beside_;
  index_t capacity_;  // of each of the two vectors
  std::vector<Record> held_, spare_;
  std::shared_ptr<spill_file> file_;
  std::vector<run> runs_;
};

template <class Record>
external_set<Record>::external_set(const selection& beside, index_t bytes)
    : own_(std::make_unique<state>(beside, bytes)) {}

template <class Record>
external_set<Record>::~external_set() = default;

template <class Record>
void external_set<Record>::insert(std::span<const Record> records) {
  own_->insert(records);
}

template <class Record>
index_t external_set<Record>::finish() {
  return own_->finish();
}

template <class Record>
void external_set<Record>::for_each_block(index_t most,
                                          const std::function<void(std::span<Record>)>& visit) {
  own_->for_each_block(most, visit);
}

template class external_set<unsigned_t<1>>;
template class external_set<unsigned_t<2>>;
template class external_set<unsigned_t<4>>;
template class external_set<unsigned_t<8>>;
template class external_set<wanted_element>;

}  // namespace strata::inline STRATA_ABI::detail

// Reads each chunk of a joined variable from the chunks of its parts.
//
// A store's chunks all have one shape, but a year has 365 or 366 days. So the chunks of later files
// seldom line up with those of the whole, and two of the whole's chunks need each of them.
#include "joined_store.hpp"

#include <condition_variable>

#include "../store/chunking.hpp"
#include "../store/spill.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

/// Keeps the last decoded chunks that straddle a border in a temporary file, since reading one back
/// is much quicker than decompressing it again. Without room on disk it keeps none.
class straddling_chunks {
 public:
  using key = std::pair<const store*, index_t>;

  straddling_chunks(const std::filesystem::path& directory, index_t slot_bytes, index_t count)
      : file_(directory), slot_bytes_(slot_bytes), slots_(count) {}

  /// Fills `to` from the file, or else by `decode()`. Returns what that does, or 0.
  template <class Decode>
  index_t read(const key& wanted, char* to, index_t bytes, const Decode& decode) {
    std::unique_lock hold(lock_);
    // Neighbouring chunks are usually fetched at the same time.
    filled_.wait(hold,
                 [&] { return !places_.contains(wanted) || slots_[places_[wanted]].is_filled; });
    const bool is_kept = places_.contains(wanted);
    const std::size_t place = is_kept ? places_[wanted] : take_slot(wanted);
    if (place == slots_.size()) {
      hold.unlock();
      return decode();
    }
    slot& own = slots_[place];
    ++own.users;
    bool is_good = false;
    const auto leave = [&] {
      hold.lock();
      --own.users;
      own.is_filled = own.is_filled || is_good;
      if (!own.is_filled) places_.erase(wanted);
      filled_.notify_all();
    };
    hold.unlock();
    index_t moved = 0;
    try {
      is_kept ? file_.read(to, own.offset, bytes) : void(moved = decode());
    } catch (...) {
      leave();
      throw;
    }
    is_good = is_kept || keep(own, to, bytes);
    leave();
    return moved;
  }

 private:
  struct slot {
    key holds{};
    index_t offset = -1;
    int users = 0;
    bool is_filled = false;
  };

  /// The oldest slot, or the number of slots if that one is in use.
  std::size_t take_slot(const key& wanted) {
    const std::size_t place = next_;
    next_ = (next_ + 1) % slots_.size();
    slot& oldest = slots_[place];
    if (oldest.users > 0) return slots_.size();
    if (std::exchange(oldest.is_filled, false)) places_.erase(oldest.holds);
    oldest.holds = wanted;
    return places_[wanted] = place;
  }

  bool keep(slot& own, const char* from, index_t bytes) try {
    if (own.offset < 0) own.offset = file_.take(slot_bytes_, false);
    file_.write(from, own.offset, bytes);
    return true;
  } catch (const io_error&) {
    return false;
  }

  spill_file file_;
  index_t slot_bytes_;
  std::mutex lock_;
  std::condition_variable filled_;
  std::vector<slot> slots_;
  std::map<key, std::size_t> places_;
  std::size_t next_ = 0;
};

class joined_chunks : public store {
 public:
  joined_chunks(std::vector<store_ptr> parts, int axis, index_t most_chunk_bytes,
                const std::filesystem::path& spill_directory)
      : parts_(std::move(parts)), axis_(axis) {
    for (const store_ptr& part : parts_)
      starts_.push_back(starts_.back() + part->extent[part->order[axis]]);
    const store& longest = **std::ranges::max_element(
        parts_, {}, [&](const store_ptr& part) { return part->extent[part->order[axis]]; });
    std::vector<index_t> shape(longest.rank);
    for (int k = 0; k < longest.rank; ++k) {
      shape[k] = k == axis ? starts_.back() : longest.extent[longest.order[k]];
      chunk[k] = longest.chunk[longest.order[k]];
    }
    describe(longest.type, shape);
    allows_partial_chunks = std::ranges::all_of(
        parts_, [](const store_ptr& part) { return part->allows_partial_chunks; });
    if (allows_partial_chunks) choose_contiguous_chunks(*this, most_chunk_bytes);

    for (std::size_t k = 0; k != parts_.size(); ++k) {
      work_bytes = greater(work_bytes, parts_[k]->work_bytes);
      if (allows_partial_chunks || !lines_up(k))
        buffer_bytes_ = greater(buffer_bytes_, round_up(parts_[k]->chunk_bytes(), 16));
    }
    work_bytes += buffer_bytes_;
    if (buffer_bytes_ == 0 || allows_partial_chunks) return;
    // A loop in C order comes back to a chunk after all the others at its place along the axis.
    const index_t in_layer =
        chunk_count() / greater<index_t>(pieces_of(extent[axis], chunk[axis]), 1);
    constexpr index_t most_kept_bytes = 1 << 30;
    straddling_.emplace(spill_directory, buffer_bytes_,
                        clamped<index_t>(most_kept_bytes / buffer_bytes_, 1,
                                         lesser<index_t>(2 * in_layer + 32, 1 << 14)));
  }

  index_t read(const chunk_box& box, char* to, char* work) override {
    index_t moved = 0;
    const auto first = std::ranges::upper_bound(starts_, box.offset[axis_]) - starts_.begin() - 1;
    for (std::size_t k = first; k < parts_.size() && starts_[k] < end_on(box, axis_); ++k) {
      if (starts_[k] != starts_[k + 1]) moved += read_part(k, box, to, work);
    }
    return moved;
  }

 private:
  /// Whether each chunk of a part is a chunk of the whole.
  bool lines_up(std::size_t number) const {
    const store& part = *parts_[number];
    const auto is_border = [&](index_t at) {
      return at % chunk[axis_] == 0 || at == extent[axis_];
    };
    bool is_same = is_border(starts_[number]) && is_border(starts_[number + 1]);
    for (int k = 0; k < rank; ++k)
      is_same = is_same && part.order[k] == k && part.chunk[k] == chunk[k];
    return is_same;
  }

  index_t read_part(std::size_t number, const chunk_box& box, char* to, char* work) {
    store& part = *parts_[number];
    char* const part_work = work + buffer_bytes_;
    // From here on, everything is in the part's own axes and indices.
    dynamic_box whole_box{};
    index_list to_strides{};
    const index_list dense = dense_strides(box.room, rank);
    for (int k = 0; k < rank; ++k) {
      whole_box.offset[part.order[k]] = box.offset[k] - (k == axis_ ? starts_[number] : 0);
      whole_box.shape[part.order[k]] = box.shape[k];
      to_strides[part.order[k]] = dense[k] * size;
    }
    if (!allows_partial_chunks && lines_up(number))
      return part.read(part.whole(part.chunk_at(whole_box.offset)), to, part_work);

    const dynamic_box wanted = intersection(whole_box, dynamic_box{{}, part.extent});
    index_t moved = 0;
    for (index_list at = wanted.offset;;) {
      chunk_box source = part.whole(part.chunk_at(at));
      const dynamic_box piece = intersection<index_list, index_list>(source, wanted);
      if (part.allows_partial_chunks) source = {piece, source.chunk, piece.shape};
      const auto decode = [&] { return part.read(source, work, part_work); };
      moved += piece.shape == source.shape || !straddling_
                   ? decode()
                   : straddling_->read({&part, source.chunk}, work, part.chunk_bytes(), decode);

      index_list from_strides = dense_strides(source.room, rank);
      for (index_t& stride : from_strides) stride *= size;
      copy_strided(
          rank, size, piece.shape,
          to + (offset_of(piece.offset, to_strides) - offset_of(whole_box.offset, to_strides)),
          to_strides,
          work + (offset_of(piece.offset, from_strides) - offset_of(source.offset, from_strides)),
          from_strides);
      int k = rank - 1;
      for (; k >= 0 && (at[k] = end_on(piece, k)) == end_on(wanted, k); --k)
        at[k] = wanted.offset[k];
      if (k < 0) return moved;
    }
  }

  std::vector<store_ptr> parts_;
  int axis_;
  std::vector<index_t> starts_{0};
  index_t buffer_bytes_ = 0;  // at the start of `work`, for one chunk of a part
  std::optional<straddling_chunks> straddling_;
};

}  // namespace

store_ptr joined_store(std::vector<store_ptr> parts, int axis, index_t chunk_bytes,
                       const std::filesystem::path& spill_directory) {
  return std::make_unique<joined_chunks>(std::move(parts), axis, chunk_bytes, spill_directory);
}

void copy_strided(int rank, int size, const index_list& count, char* to,
                  const index_list& to_strides, const char* from, const index_list& from_strides) {
  int outer = rank;
  index_t run = size;
  while (outer > 0 && (count[outer - 1] == 1 ||
                       (to_strides[outer - 1] == run && from_strides[outer - 1] == run)))
    run *= count[--outer];
  for (index_list at{};;) {
    std::memcpy(to + offset_of(at, to_strides), from + offset_of(at, from_strides), run);
    int k = outer - 1;
    while (k >= 0 && ++at[k] == count[k]) at[k--] = 0;
    if (k < 0) return;
  }
}

}  // namespace strata::inline STRATA_ABI::detail

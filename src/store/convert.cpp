// A store seen as another element type, or through its CF attributes.
#include "cf/coder.hpp"
#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

class converting_store : public store_wrapper {
 public:
  converting_store(const opening& o, store_ptr wrapped, cf_coder coder)
      : store_wrapper(std::move(wrapped)), coder_(std::move(coder)) {
    type = o.elements.type;
    size = type.size;
    rounds_values = type != stored_->type || stored_->cf.is_packed();
    if (o.writes || !decodes_in_place()) work_bytes += stored_->chunk_bytes();
  }

  index_t read(const chunk_box& p, char* to, char* work) override {
    char* const raw = decodes_in_place() ? to : work;
    const index_t moved = stored_->read(p, raw, decodes_in_place() ? work : rest_of(work));
    for_runs(p, [&](index_t at, index_t length) {
      coder_.decode(raw + at * stored_->size, to + at * size, length);
    });
    return moved;
  }

  /// The stored elements are read first, so that those which have not changed keep their bits.
  index_t write(const chunk_box& p, char* from, char* work) override {
    bool is_plain = true;
    for_runs(p, [&](index_t at, index_t length) {
      is_plain = is_plain && coder_.stores_unchanged(from + at * size, length);
    });
    if (is_plain) return stored_->write(p, from, work);
    stored_->read(p, work, rest_of(work));
    for_runs(p, [&](index_t at, index_t length) {
      coder_.update(from + at * size, work + at * stored_->size, length);
    });
    return stored_->write(p, work, rest_of(work));
  }

 private:
  bool decodes_in_place() const { return size == stored_->size; }

  /// The work area starts with room for a chunk as it is stored.
  char* rest_of(char* work) const { return work + stored_->chunk_bytes(); }

  template <class Visit>
  void for_runs(const chunk_box& p, const Visit& visit) const {
    for_each_run(rank, p.shape, p.room, p.room,
                 [&](index_t at, index_t, index_t length) { visit(at, length); });
  }

  cf_coder coder_;
};

bool has_fractions(dtype type) { return type.kind == 'f' || type.kind == 'c'; }

/// The attributes that apply to the elements and options that were asked for.
cf_attributes attributes_to_apply(const opening& o, const file_name& name, const store& stored) {
  if (o.options.decode_cf == false) return {};
  cf_attributes cf = stored.cf;
  const bool by_default = !o.options.decode_cf.has_value();
  const bool is_numeric = stored.type.kind == 'f' || stored.type.is_integer();
  if (is_numeric && (!by_default || has_fractions(o.elements.type))) {
    const std::optional<exact_number> fill = by_default ? cf.default_fill : cf.plain_fill;
    if (fill) cf.missing.push_back(*fill);
    return cf;
  }
  if (cf.is_packed()) {
    name.refuse("is packed with scale_factor or add_offset, so its " + stored.type.name() +
                " elements are not its values; " +
                (is_numeric ? "a real type gives the values, and " : "") +
                "{.decode_cf = false} gives what is stored");
  }
  cf_attributes sign_only;
  if (o.elements.type != stored.type) sign_only.is_unsigned = cf.is_unsigned;
  return sign_only;
}

/// Refuses elements that are not those which the file holds, unless the options or the CF
/// attributes call for them.
void check_type(const opening& o, const file_name& name, const store& stored, dtype held) {
  const dtype wanted = o.elements.type;
  if (held == wanted) return;
  const cf_attributes& cf = stored.cf;
  const bool decodes = o.options.decode_cf.value_or(has_fractions(wanted)) && cf.is_given();
  if (o.writes && !(decodes && (held.kind == 'f' || held.is_integer()) && wanted.kind != 'c')) {
    name.refuse("holds " + held.name() + ", so it cannot be written as " + wanted.name() +
                "; only const elements are converted");
  }
  const bool needs_reals = cf.scale || cf.offset || (held.is_integer() && !cf.missing.empty());
  if (!(decodes && needs_reals && held.kind != 'c'))
    check_conversion(name, held, wanted, o.options);
}

}  // namespace

store_ptr converted(const opening& o, store_ptr stored) {
  const std::filesystem::path variable = std::filesystem::path(o.options.variable).relative_path();
  const file_name name(o.call(), variable.empty() ? o.path() : o.path() / variable);
  cf_coder coder(name, stored->type, o.elements, attributes_to_apply(o, name, *stored));
  check_type(o, name, *stored, coder.held());
  if (coder.changes_nothing() && stored->type == o.elements.type) return stored;
  return std::make_unique<converting_store>(o, std::move(stored), std::move(coder));
}

}  // namespace strata::inline STRATA_ABI::detail

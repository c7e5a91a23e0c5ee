// A store wrapper that converts to the element type that the caller asked for and applies the CF
// attributes, and the rules for when that is allowed.
#include "cf/coder.hpp"
#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

class converting_store : public store_wrapper {
 public:
  converting_store(const open_request& request, store_ptr wrapped, cf_coder coder)
      : store_wrapper(std::move(wrapped)), coder_(std::move(coder)) {
    type = request.elements.type;
    size = type.size;
    rounds_values = type != wrapped_->type || wrapped_->cf.is_packed();
    if (request.writes || !decodes_in_place()) work_bytes += wrapped_->chunk_bytes();
  }

  index_t read(const chunk_box& box, char* to, char* work) override {
    char* const raw = decodes_in_place() ? to : work;
    const index_t moved = wrapped_->read(box, raw, decodes_in_place() ? work : rest_of(work));
    for_runs(box, [&](index_t at, index_t length) {
      coder_.decode(raw + at * wrapped_->size, to + at * size, length);
    });
    return moved;
  }

  /// Reads the stored chunk first, so that elements which have not changed keep their bits.
  index_t write(const chunk_box& box, char* from, char* work) override {
    bool is_plain = true;
    for_runs(box, [&](index_t at, index_t length) {
      is_plain = is_plain && coder_.stores_unchanged(from + at * size, length);
    });
    if (is_plain) return wrapped_->write(box, from, work);
    wrapped_->read(box, work, rest_of(work));
    for_runs(box, [&](index_t at, index_t length) {
      coder_.update(from + at * size, work + at * wrapped_->size, length);
    });
    return wrapped_->write(box, work, rest_of(work));
  }

 private:
  bool decodes_in_place() const { return size == wrapped_->size; }

  /// `work` starts with a buffer for the chunk as it is stored. The wrapped store gets the rest.
  char* rest_of(char* work) const { return work + wrapped_->chunk_bytes(); }

  template <class Visit>
  void for_runs(const chunk_box& box, const Visit& visit) const {
    for_each_run(rank, box.shape, box.room, box.room,
                 [&](index_t at, index_t, index_t length) { visit(at, length); });
  }

  cf_coder coder_;
};

bool has_fractions(dtype type) { return type.kind == 'f' || type.kind == 'c'; }

/// The CF attributes that apply, given `decode_cf` and the requested type. The table in
/// docs/files.md states these rules. Throws io_error if packed values would pass for real ones.
cf_attributes attributes_to_apply(const open_request& request, const file_name& name,
                                  const store& stored) {
  if (request.options.decode_cf == false) return {};
  cf_attributes cf = stored.cf;
  const bool by_default = !request.options.decode_cf.has_value();
  const bool is_numeric = stored.type.kind == 'f' || stored.type.is_integer();
  if (is_numeric && (!by_default || has_fractions(request.elements.type))) {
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
  if (request.elements.type != stored.type) sign_only.is_unsigned = cf.is_unsigned;
  return sign_only;
}

/// Throws io_error if the requested type is not `held`, unless the options or the CF attributes
/// allow the conversion.
void check_type(const open_request& request, const file_name& name, const store& stored,
                dtype held) {
  const dtype wanted = request.elements.type;
  if (held == wanted) return;
  const cf_attributes& cf = stored.cf;
  const bool decodes = request.options.decode_cf.value_or(has_fractions(wanted)) && cf.is_given();
  if (request.writes &&
      !(decodes && (held.kind == 'f' || held.is_integer()) && wanted.kind != 'c')) {
    name.refuse("holds " + held.name() + ", so it cannot be written as " + wanted.name() +
                "; only const elements are converted");
  }
  const bool needs_reals = cf.scale || cf.offset || (held.is_integer() && !cf.missing.empty());
  if (!(decodes && needs_reals && held.kind != 'c'))
    check_conversion(name, held, wanted, request.options);
}

}  // namespace

store_ptr with_conversion(const open_request& request, store_ptr stored) {
  const std::filesystem::path variable =
      std::filesystem::path(request.options.variable).relative_path();
  const file_name name(request.call(),
                       variable.empty() ? request.path() : request.path() / variable);
  cf_coder coder(name, stored->type, request.elements, attributes_to_apply(request, name, *stored));
  check_type(request, name, *stored, coder.held());
  if (coder.changes_nothing() && stored->type == request.elements.type) return stored;
  return std::make_unique<converting_store>(request, std::move(stored), std::move(coder));
}

}  // namespace strata::inline STRATA_ABI::detail

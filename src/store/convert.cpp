// A store seen as another element type, with the CF conventions applied as xarray applies them.
#include "store.hpp"

namespace strata::inline STRATA_ABI::detail {
namespace {

class converting_store : public store {
 public:
  converting_store(const opening& o, store_ptr stored)
      : name_(o), convert_(o.elements.convert), stored_(std::move(stored)), held_(stored_->type) {
    static_cast<grid&>(*this) = *stored_;
    type = o.elements.type;
    size = type.size;
    order = stored_->order;
    serves_parts = stored_->serves_parts;
    work_bytes = stored_->chunk_bytes() + stored_->work_bytes;
    if (o.options.decode_cf == true && held_.kind != 'c') adopt(stored_->cf);
  }

  bool changes_nothing() const { return held_ == stored_->type && held_ == type && !unpacks_; }

  index_t read(const patch& p, char* to, char* work) override {
    const index_t moved = stored_->read(p, work, work + stored_->chunk_bytes());
    for_each_run(rank, p.count, p.room, p.room, [&](index_t at, index_t, index_t length) {
      const char* const from = work + at * held_.size;
      unpacks_ ? unpack(from, to + at * size, length)
               : convert(held_, from, to + at * size, length);
    });
    return moved;
  }

  store_ptr release() { return std::move(stored_); }

 private:
  void adopt(const cf_attributes& given) {
    cf = given;
    const double range = std::ldexp(1.0, 8 * held_.size);
    if (cf.is_unsigned && (held_.kind == 'i' || held_.kind == 'u'))
      held_.kind = *cf.is_unsigned ? 'u' : 'i';
    for (double& value : cf.missing) {
      if (held_.kind == 'u' && held_ != stored_->type && value < 0) value += range;
      if (held_.kind == 'i' && held_ != stored_->type && value >= range / 2) value -= range;
      if (float rounded = 0; held_ == dtype_of<float>() && convert_value(value, rounded))
        value = rounded;
    }
    std::erase_if(cf.missing, [](double value) { return std::isnan(value); });
    unpacks_ = cf.scale || cf.offset || !cf.missing.empty();
  }

  void convert(dtype from_type, const char* from, char* to, index_t count) const {
    const index_t fitted = convert_(from_type, from, to, count);
    if (fitted == count) return;
    name_.refuse("holds " + value_text(from_type, from + fitted * from_type.size) +
                 ", which does not fit in " + type.name());
  }

  template <class Real>
  void scale(double* values, index_t count) const {
    const auto factor = static_cast<Real>(cf.scale.value_or(1));
    const auto offset = static_cast<Real>(cf.offset.value_or(0));
    for (index_t i = 0; i < count; ++i) values[i] = static_cast<Real>(values[i]) * factor;
    for (index_t i = 0; i < count && cf.offset; ++i)
      values[i] = static_cast<Real>(values[i]) + offset;
  }

  void unpack(const char* from, char* to, index_t count) const {
    std::array<double, 1024> values;
    for (index_t done = 0; done < count; done += std::ssize(values)) {
      const index_t n = lesser(std::ssize(values), count - done);
      convert_elements(held_, from + done * held_.size, values.data(), n);
      for (const double missing : cf.missing) {
        std::replace(values.begin(), values.begin() + n, missing,
                     std::numeric_limits<double>::quiet_NaN());
      }
      cf.in_float ? scale<float>(values.data(), n) : scale<double>(values.data(), n);
      convert(dtype_of<double>(), reinterpret_cast<const char*>(values.data()), to + done * size,
              n);
    }
  }

  file_name name_;
  decltype(element_request::convert) convert_;
  store_ptr stored_;
  dtype held_;  // what the stored bytes mean
  bool unpacks_ = false;
};

}  // namespace

store_ptr converted(const opening& o, store_ptr stored) {
  auto result = std::make_unique<converting_store>(o, std::move(stored));
  if (result->changes_nothing()) return result->release();
  return result;
}

}  // namespace strata::inline STRATA_ABI::detail

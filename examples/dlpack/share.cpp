// A shared library that gives Python an array and takes one from it, through DLPack. See share.py.
#include <strata/dlpack.hpp>

namespace st = strata;

#ifdef DLPACK_MAJOR_VERSION
using managed_tensor = DLManagedTensorVersioned;
#else
using managed_tensor = DLManagedTensor;
#endif

namespace {

/// C has no exceptions, so each function returns null, or a message that lasts until the next call.
template <class Work>
const char* guarded(const Work& work) {
  thread_local std::string message;
  try {
    work();
    return nullptr;
  } catch (const std::exception& e) {
    return (message = e.what()).c_str();
  }
}

st::array<float, 2, st::device> make_ramp(long rows, long columns) {
  st::array<float, 2, st::device> a({rows, columns}, st::uninitialized);
  st::foreach(st::discard(a), st::indices,
              STRATA_FN((float& x, st::coords<2> at) { x = float(at[0] * columns + at[1]); }));
  return a;
}

}  // namespace

extern "C" {

/// Sets `*out` to a new tensor of 0, 1, 2..., which the caller owns.
const char* ramp(long rows, long columns, managed_tensor** out) {
  return guarded([&] { *out = st::to_dlpack(make_ramp(rows, columns)); });
}

/// Takes over a tensor and scales it in place. Unless it sets `*taken`, the tensor is still the
/// caller's.
const char* scale(managed_tensor* given, float factor, bool* taken) {
  return guarded([&] {
    auto a = st::from_dlpack<float, 2, st::device>(given);
    *taken = true;
    a *= factor;
  });
}

/// Whether those tensors are DLManagedTensorVersioned.
bool is_versioned() { return !std::is_same_v<managed_tensor, DLManagedTensor>; }
bool has_gpu() { return st::has_gpu(); }
}

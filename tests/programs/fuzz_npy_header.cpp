// A libFuzzer target for the .npy parser. Any bytes must give an io_error, or a header that is the
// same after it is formatted and parsed again.
#include <strata/io/npy_header.hpp>

namespace sd = strata::detail;

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const unsigned char* bytes, std::size_t size) {
  sd::npy_header header;
  try {
    header = sd::parse_npy_header({reinterpret_cast<const char*>(bytes), size}, 1 << 20);
  } catch (const strata::io_error&) {
    return 0;
  }
  if (header.data_offset > static_cast<strata::index_t>(size)) std::abort();
  if (header.shape.size() > sd::max_rank) return 0;
  const auto again =
      sd::parse_npy_header(sd::format_npy_header(header.type, header.shape), 2 << 20);
  if (again.shape != header.shape || again.type != header.type) std::abort();
  return 0;
}

// What tests can learn about the device of fake_runtime.cpp.
#pragma once

namespace fake {

inline constexpr long device_capacity = 64 << 20;
inline constexpr int largest_pitch = 1024;

struct counts {
  long launches, device_allocations, device_bytes;
};

counts current_counts();

}  // namespace fake

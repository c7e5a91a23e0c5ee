// The nvector interface, for programs written against that library. Its views and loops run on
// Strata's planner and back ends.
#pragma once

#include "detail/gpu_loop.hpp"
#include "detail/vector.hpp"

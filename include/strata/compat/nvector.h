// The nvector interface, as a thin layer over Strata.
#pragma once

#include "detail/gpu_loop.hpp"
#include "detail/vector.hpp"

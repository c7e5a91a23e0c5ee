// Views as std::mdspan or cuda::std::mdspan, and back, without copying.
#pragma once

#include "interop/mdspan.hpp"
#include "strata.hpp"

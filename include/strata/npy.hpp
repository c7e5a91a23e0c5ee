// NumPy's .npy files: st::npy::load, save and info.
#pragma once

#include "io/npy.hpp"
#include "strata.hpp"

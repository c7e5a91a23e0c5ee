// The public header for kernels that are compiled from text at run time: st::jit::elementwise and
// st::jit::module. Link libstrata.
#pragma once

#include "jit/elementwise.hpp"
#include "jit/module.hpp"
#include "strata.hpp"

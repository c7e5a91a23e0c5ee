// Kernels that are compiled at run time from text: st::jit::elementwise and module. Link libstrata.
#pragma once

#include "jit/elementwise.hpp"
#include "jit/module.hpp"
#include "strata.hpp"

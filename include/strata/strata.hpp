// Strata: N-dimensional views and arrays, and one foreach over them for the GPU and the CPU.
#pragma once

#include "core/complex.hpp"
#include "core/view.hpp"
#include "ops/array.hpp"
#include "ops/copy.hpp"
#include "ops/foreach.hpp"
#include "ops/print.hpp"

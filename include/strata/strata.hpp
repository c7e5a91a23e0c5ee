// Strata: N-dimensional views and arrays, and one foreach over them for the GPU and the CPU.
#pragma once

#include "core/atomic.hpp"
#include "core/complex.hpp"
#include "core/seq.hpp"
#include "core/version.hpp"
#include "core/view.hpp"
#include "interop/thrust.hpp"
#include "ops/array.hpp"
#include "ops/assign.hpp"
#include "ops/copy.hpp"
#include "ops/foreach.hpp"
#include "ops/math.hpp"
#include "ops/operators.hpp"
#include "ops/parts.hpp"
#include "ops/print.hpp"
#include "ops/reductions.hpp"
#include "ops/windows.hpp"
#include "runtime/devices.hpp"
#include "runtime/graph.hpp"

#undef STRATA_NEEDS_MEMORY

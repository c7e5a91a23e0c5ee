// Arrays as DLPack tensors, and back, without copying. Needs <dlpack/dlpack.h>.
#pragma once

#include "interop/dlpack_export.hpp"
#include "interop/dlpack_import.hpp"
#include "strata.hpp"

// Arrays larger than the GPU and than memory: st::cache, tiered arrays and blocks. Link libstrata.
#pragma once

#include "strata.hpp"
#include "tiered/cache.hpp"
#include "tiered/files.hpp"
#include "tiered/texture.hpp"

// Arrays larger than the GPU and than memory: st::cache, tiered arrays and blocks. Link libstrata.
#pragma once

#include "strata.hpp"
#include "tiered/cache.hpp"
#include "tiered/formats.hpp"
#include "tiered/texture.hpp"

// The algorithms on tiered arrays need libstrata and CUB, so only users of both headers get them.
#define STRATA_DETAIL_HAS_TIERED
#ifdef STRATA_DETAIL_HAS_ALGORITHMS
#include "tiered/algorithms/algorithms.hpp"
#endif
#ifdef STRATA_DETAIL_HAS_STATISTICS
#include "tiered/statistics.hpp"
#endif
#ifdef STRATA_DETAIL_HAS_EVOLVE
#include "tiered/evolve.hpp"
#endif

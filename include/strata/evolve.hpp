// The public header for st::evolve, which runs a time loop several steps for each pass through
// memory.
#pragma once

#include "evolve/evolve.hpp"
#include "strata.hpp"

// Only users of these other headers too get the code for their arrays.
#define STRATA_DETAIL_HAS_EVOLVE
#ifdef STRATA_DETAIL_HAS_TIERED
#include "tiered/evolve.hpp"
#endif
#ifdef STRATA_DETAIL_HAS_MPI
#include "mpi/evolve.hpp"
#endif

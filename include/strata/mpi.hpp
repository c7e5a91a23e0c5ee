// The public header for arrays and grids that are divided among the ranks of an MPI program. Link
// MPI, and for `save` and `load` also libstrata.
#pragma once

#include "grid.hpp"
#include "mpi/gather.hpp"
#include "mpi/grid.hpp"
#include "mpi/reduce.hpp"
#include "strata.hpp"

#ifndef STRATA_NO_LIBRARY
#include "mpi/files.hpp"
#endif

#define STRATA_DETAIL_HAS_MPI
#ifdef STRATA_DETAIL_HAS_EVOLVE
#include "mpi/evolve.hpp"
#endif

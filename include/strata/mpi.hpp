// Arrays that are spread over the ranks of an MPI program. Link MPI, and for files libstrata.
#pragma once

#include "mpi/gather.hpp"
#include "mpi/reduce.hpp"
#include "strata.hpp"

#ifndef STRATA_NO_LIBRARY
#include "mpi/files.hpp"
#endif

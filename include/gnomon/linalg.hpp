#pragma once

// Link the CMake target gnomon::linalg, or OpenBLAS and, for the gpu, cuBLAS. Only `potrf` and
// `potri` need LAPACK and cuSOLVER too.
#include <gnomon/gnomon.hpp>
#include <gnomon/linalg/cholesky.hpp>
#include <gnomon/linalg/dot/dot.hpp>
#include <gnomon/linalg/trsm.hpp>

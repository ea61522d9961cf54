#pragma once

// Link the CMake target gnomon::linalg, or a CBLAS and, for the gpu, cuBLAS.
#include <gnomon/gnomon.hpp>
#include <gnomon/linalg/dot.hpp>

#pragma once

// Apart from gnomon.hpp, because nvcc is slow to parse CUB's device algorithms.
#include <gnomon/expr/sort.hpp>
#include <gnomon/gnomon.hpp>

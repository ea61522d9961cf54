#include <gnomon/linalg.hpp>

#include "library.hpp"

float squared_length(gnomon::Tensor<gnomon::cpu, 1> x) { return dot(x, x).item(); }

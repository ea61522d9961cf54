#pragma once

// Automatic differentiation: variables, tapes, `vjp` and optimisers.

#include <gnomon/gnomon.hpp>
// After that, so that a compile error in the core shows a short chain of includes.
#include <gnomon/autograd/tracked.hpp>
// Likewise for the errors about variables.
#include <gnomon/autograd/custom_gradient.hpp>
#include <gnomon/autograd/optimisers.hpp>
#include <gnomon/autograd/tape.hpp>
#include <gnomon/autograd/vjp.hpp>

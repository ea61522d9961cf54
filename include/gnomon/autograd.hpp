#pragma once

// Automatic differentiation: variables, tapes, `vjp` and optimisers.

#include <gnomon/autograd/custom_gradient.hpp>
#include <gnomon/autograd/optimisers.hpp>
#include <gnomon/autograd/tape.hpp>
#include <gnomon/autograd/vjp.hpp>
#include <gnomon/gnomon.hpp>

#pragma once

#include <gnomon/gnomon.hpp>
#include <gnomon/random/distributions.hpp>
#include <gnomon/random/gamma.hpp>
#include <gnomon/random/poisson.hpp>

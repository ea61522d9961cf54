#pragma once

#include <gnomon/gnomon.hpp>

#include <gnomon/array/einsum.hpp>

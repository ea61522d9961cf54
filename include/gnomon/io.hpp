#pragma once

// Needs a POSIX system.
#include <gnomon/gnomon.hpp>
#include <gnomon/io/checkpoint.hpp>
#include <gnomon/io/npy.hpp>

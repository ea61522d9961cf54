#pragma once

// Needs a POSIX system.
#include <gnomon/io.hpp>
#include <gnomon/io/checkpoint_reader.hpp>

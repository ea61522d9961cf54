#pragma once

// Other libraries' types are recognised by their members, so this needs none of their headers.
#include <gnomon/gnomon.hpp>
#include <gnomon/interop/dlpack.hpp>
#include <gnomon/interop/elements.hpp>
#include <gnomon/interop/print.hpp>
#include <gnomon/interop/scratch_allocator.hpp>
#include <gnomon/interop/views.hpp>

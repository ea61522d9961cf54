// Built as gnu++20, which has more macros: `I`, `linux` and `unix`.
#include "../toolchains/system_headers.hpp"

#include <gnomon/autograd.hpp>
#include <gnomon/checkpoint_reader.hpp>
#include <gnomon/gnomon.hpp>
#include <gnomon/graph.hpp>
#include <gnomon/interop.hpp>
#include <gnomon/io.hpp>
#include <gnomon/layers.hpp>
#include <gnomon/linalg.hpp>
#include <gnomon/random.hpp>
#include <gnomon/testing.hpp>
#include <gnomon/tune.hpp>
#if defined(GNOMON_TEST_HAS_MPI)
#include <gnomon/distributed.hpp>
#endif

using namespace gnomon;

int main() { return sum(TensorContainer<cpu, 1>(Shape{3}, 1)).item() == 3 ? 0 : 1; }

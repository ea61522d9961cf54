#pragma once

#if defined(GNOMON_TEST_DLPACK_HEADER)
#include GNOMON_TEST_DLPACK_HEADER
#else
#include <dlpack/dlpack.h>
#endif

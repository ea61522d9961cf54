#pragma once

// The layers of published models. `conv` and `attention` link as `dot` does.
#include <gnomon/gnomon.hpp>
#include <gnomon/layers/attention/attention.hpp>
#include <gnomon/layers/batch_norm.hpp>
#include <gnomon/layers/conv/conv.hpp>
#include <gnomon/layers/norms.hpp>
#include <gnomon/layers/rope.hpp>
#include <gnomon/layers/sampling.hpp>
#include <gnomon/layers/silu.hpp>
#include <gnomon/layers/topk.hpp>
#include <gnomon/linalg.hpp>
#include <gnomon/random.hpp>

#pragma once

// Most compile errors are in these. In this order, the list of includes above an error is short.
// clang-format off
#include <gnomon/runtime/runtime.hpp>
#include <gnomon/expr/expr.hpp>
#include <gnomon/expr/evaluator.hpp>
// clang-format on

#include <gnomon/core/element_type.hpp>
#include <gnomon/expr/arange.hpp>
#include <gnomon/expr/complex.hpp>
#include <gnomon/expr/concat.hpp>
#include <gnomon/expr/copy.hpp>
#include <gnomon/expr/copy_async.hpp>
#include <gnomon/expr/cumsum.hpp>
#include <gnomon/expr/elementwise.hpp>
#include <gnomon/expr/functions.hpp>
#include <gnomon/expr/one_hot.hpp>
#include <gnomon/expr/reduce.hpp>
#include <gnomon/expr/reshape.hpp>
#include <gnomon/expr/sort.hpp>
#include <gnomon/expr/take.hpp>
#include <gnomon/expr/tie.hpp>
#include <gnomon/expr/views.hpp>
#include <gnomon/launch/kernel.hpp>
#include <gnomon/launch/kernel_tools.hpp>
#include <gnomon/nn/count_sketch.hpp>
#include <gnomon/nn/cross_entropy.hpp>
#include <gnomon/nn/ctc_loss.hpp>
#include <gnomon/nn/global_pool.hpp>
#include <gnomon/nn/im2col.hpp>
#include <gnomon/nn/pad.hpp>
#include <gnomon/nn/pool.hpp>
#include <gnomon/nn/roi_align.hpp>
#include <gnomon/nn/roi_pool.hpp>
#include <gnomon/nn/roi_pool_grad.hpp>
#include <gnomon/nn/sequence.hpp>
#include <gnomon/nn/softmax.hpp>
#include <gnomon/nn/svm.hpp>
#include <gnomon/runtime/interrupt_scope.hpp>
#include <gnomon/runtime/memory.hpp>
#include <gnomon/runtime/profiler.hpp>

#pragma once

// Tensors, formulas and kernels, without the sorts and the `nn` operators of `gnomon.hpp`.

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
#include <gnomon/expr/elementwise.hpp>
#include <gnomon/expr/functions.hpp>
#include <gnomon/expr/one_hot.hpp>
#include <gnomon/expr/reduce.hpp>
#include <gnomon/expr/reshape.hpp>
#include <gnomon/expr/tie.hpp>
#include <gnomon/expr/view_members.hpp>
#include <gnomon/indexing/cumsum/cumsum.hpp>
#include <gnomon/indexing/take/take.hpp>
#include <gnomon/launch/kernel.hpp>
#include <gnomon/launch/kernel_tools.hpp>
#include <gnomon/runtime/interrupt_scope.hpp>
#include <gnomon/runtime/memory.hpp>
#include <gnomon/runtime/profiler.hpp>

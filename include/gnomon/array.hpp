#pragma once

// The names of the Python array API standard, and NumPy's most used ones beside them.

#include <gnomon/gnomon.hpp>

#include <gnomon/array/axes.hpp>
#include <gnomon/array/bitwise.hpp>
#include <gnomon/array/creation.hpp>
#include <gnomon/array/functions.hpp>
#include <gnomon/array/histogram.hpp>
#include <gnomon/array/joining.hpp>
#include <gnomon/array/literals.hpp>
#include <gnomon/array/products.hpp>
#include <gnomon/array/repeating.hpp>
#include <gnomon/array/running.hpp>
#include <gnomon/array/selection.hpp>
#include <gnomon/array/spellings.hpp>
#include <gnomon/array/splitting.hpp>
#include <gnomon/array/triangles.hpp>
#include <gnomon/array/type_info.hpp>
#include <gnomon/array/unique.hpp>

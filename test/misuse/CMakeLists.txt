set(source ${CMAKE_CURRENT_SOURCE_DIR}/misuse.cu)
set(flags -std=c++20 -I${PROJECT_SOURCE_DIR}/include)

# Parsing the library is nine tenths of a case. This header takes the place of the source's own
# #include, so the messages have the same lines.
set(header ${CMAKE_CURRENT_BINARY_DIR}/precompiled.hpp)
set(includes array autograd einsum layers)
list(TRANSFORM includes REPLACE ".+" "#include <gnomon/\\0.hpp>\n")
list(JOIN includes "" includes)
file(CONFIGURE OUTPUT ${header} CONTENT "${includes}")
add_test(NAME misuse.precompile
  COMMAND ${CMAKE_CXX_COMPILER} ${flags} -x c++-header ${header} -o ${header}.gch)
set_tests_properties(misuse.precompile PROPERTIES FIXTURES_SETUP misuse_header)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
file(STRINGS ${source} cases REGEX "^#(el)?if CASE == ")
foreach(case IN LISTS cases)
  string(REGEX MATCH "== ([0-9]+) *(// )?((nvcc|c..17): )?(.*)" parsed "${case}")
  set(number ${CMAKE_MATCH_1})
  set(way "${CMAKE_MATCH_4}")
  set(pattern "${CMAKE_MATCH_5}")
  set(culprit "misuse.cu:[0-9]+")
  if(way STREQUAL "")
    set(command ${CMAKE_CXX_COMPILER} ${flags} -include ${header} -fsyntax-only -x c++)
  elseif(way STREQUAL "c++17")
    set(command ${CMAKE_CXX_COMPILER} ${flags} -std=c++17 -fsyntax-only -x c++)
  elseif(gnomon_has_cuda)
    set(command ${CMAKE_CUDA_COMPILER} ${flags} --ptx -o ${CMAKE_CURRENT_BINARY_DIR}/${number}.ptx)
    set(culprit host_only)  # For a call in device code, nvcc gives no chain of lines.
  else()
    continue()
  endif()
  add_test(NAME misuse.${number} COMMAND ${CMAKE_COMMAND}
    "-DCOMMAND=${command};-DCASE=${number};${source}" "-DPATTERN=${pattern}" "-DCULPRIT=${culprit}"
    -P ${CMAKE_CURRENT_SOURCE_DIR}/expect_error.cmake)
  if(way STREQUAL "")
    set_tests_properties(misuse.${number} PROPERTIES FIXTURES_REQUIRED misuse_header)
  endif()
endforeach()

file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/gnomon/*.hpp)
add_test(NAME misuse.no_exceptions COMMAND ${CMAKE_COMMAND} "-DCOMMAND=${CMAKE_CXX_COMPILER};${flags}"
  "-DHEADERS=${headers}" -P ${CMAKE_CURRENT_SOURCE_DIR}/no_exceptions.cmake)

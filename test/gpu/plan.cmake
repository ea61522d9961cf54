# Sorts the tests of the build in BUILD into the steps of test/run-on-gpu. In PLAN it writes
#   CTestTestfile.cmake  the build's tests, with the label step_STEP and this run's time limits
#   STEP.files           the programs and libraries that the step's tests name, if it has a test
cmake_minimum_required(VERSION 3.25)

set(needs_no_gpu "misuse|\\.cpu$|^(sim|run_on_gpu)\\.|^(simd|no_heap|manual_names)$")
# The other suites provoke CUDA errors on purpose, or spin. The last four have been clean on a card.
set(sanitized_suites layouts gathers losses regions aligned_regions alignments orders randoms
  widths tall_packs maps reductions windows scatters)
file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/proven.txt proven REGEX "^[^#]")

file(STRINGS ${BUILD}/CMakeFiles/TargetDirectories.txt targets)
list(TRANSFORM targets REPLACE ".*/(.*)\\.dir$" "\\1")

# Notes each built file that a test's command or properties name.
function(note_files test)
  string(REPLACE "${BUILD}/" "<build>/" text "${ARGN}")
  string(REGEX MATCHALL "<build>/[A-Za-z0-9_./+-]+" paths "${text}")
  foreach(path IN LISTS paths)
    cmake_path(GET path FILENAME name)
    string(REGEX REPLACE "^lib(.*)\\.(a|so)$" "\\1" name ${name})
    string(REPLACE "<build>" "${BUILD}" path ${path})
    if(name IN_LIST targets AND NOT IS_DIRECTORY ${path})
      set_property(GLOBAL APPEND PROPERTY files_of_${test} ${path})
    endif()
  endforeach()
endfunction()

# ctest will not list a command whose program is not built yet, so these read its files instead.
function(add_test test)
  set_property(GLOBAL APPEND PROPERTY tests ${test})
  note_files(${test} "${ARGN}")
endfunction()

function(set_tests_properties test)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "LABELS" "")
  set_property(GLOBAL APPEND PROPERTY labels_of_${test} ${given_LABELS})
  note_files(${test} "${ARGN}")
endfunction()

function(subdirs folder)
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${CMAKE_CURRENT_LIST_DIR})
  include(${folder}/CTestTestfile.cmake OPTIONAL)
endfunction()

function(assign test step limit)
  if(NOT test MATCHES "${ONLY}")
    return()
  endif()
  set(properties "LABELS step_${step} TIMEOUT ${limit}")
  get_property(labels GLOBAL PROPERTY labels_of_${test})
  if("alone" IN_LIST labels)
    string(APPEND properties " RUN_SERIAL ON")
  endif()
  file(APPEND ${PLAN}/CTestTestfile.cmake
    "set_tests_properties([[${test}]] PROPERTIES ${properties})\n")
  get_property(files GLOBAL PROPERTY files_of_${test})
  list(TRANSFORM files APPEND "\n")
  file(APPEND ${PLAN}/${step}.files "" ${files})
endfunction()

function(add_slow_test test step)
  list(JOIN ARGN "]] [[" command)
  file(APPEND ${PLAN}/CTestTestfile.cmake "add_test(${test} [[${command}]])\n")
  note_files(${test} ${ARGN})
  assign(${test} ${step} ${SLOW_LIMIT})
endfunction()

file(REMOVE_RECURSE ${PLAN})
file(WRITE ${PLAN}/CTestTestfile.cmake "subdirs([[${BUILD}]])\n")

subdirs(${BUILD})
get_property(tests GLOBAL PROPERTY tests)
list(FILTER tests EXCLUDE REGEX ${needs_no_gpu})
foreach(test IN LISTS tests)
  if(test MATCHES "^package\\.")
    assign(${test} package ${SLOW_LIMIT})
  elseif(test IN_LIST proven)
    assign(${test} proven ${LIMIT})
  else()
    assign(${test} unproven ${LIMIT})
  endif()
endforeach()

add_slow_test(example.pytorch pytorch ${CMAKE_CURRENT_LIST_DIR}/../../examples/pytorch/run)

foreach(tool memcheck racecheck synccheck initcheck)
  foreach(suite IN LISTS sanitized_suites)
    add_slow_test(${tool}.${suite} sanitizer compute-sanitizer --tool ${tool} --error-exitcode 1
      ${BUILD}/test/gnomon_suite --run_test=${suite})
  endforeach()
endforeach()

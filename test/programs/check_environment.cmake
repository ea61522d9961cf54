# Runs PROGRAM on DEVICE under each of the library's environment variables.

# Sets `output`. Further arguments are the program's.
function(run setting)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env ${setting} ${PROGRAM} ${DEVICE} ${ARGN}
    OUTPUT_VARIABLE printed ERROR_VARIABLE complaints RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "with ${setting} the status is ${status}:\n${printed}${complaints}")
  endif()
  set(output "${printed}" PARENT_SCOPE)
endfunction()

function(expect text pattern)
  if(NOT text MATCHES "${pattern}")
    message(SEND_ERROR "`${pattern}` is not in:\n${text}")
  endif()
endfunction()

run(GNOMON_CHECK_FINITE=0)
expect("${output}" "^$")

run(GNOMON_CHECK_FINITE=1)
set(infinity "infinity, its line: [^\n]*stored -inf at .[01], 0. of shape .2, 1.[^\n]*\n")
expect("${output}" "^${infinity}${infinity}${infinity}${infinity}nan, its line: [^\n]*stored nan[^\n]*\n\
second replay, elsewhere: [^\n]*stored inf at [^\n]*\n$")

set(trace ${CMAKE_CURRENT_BINARY_DIR}/${DEVICE}.json)
file(REMOVE ${trace})
run(GNOMON_PROFILE=${DEVICE}.json)
file(READ ${trace} json)
string(JSON rows LENGTH "${json}" table)
set(launches 0)
set(found "")
foreach(row RANGE 1 ${rows})
  math(EXPR row "${row} - 1")
  foreach(field count bytes device)
    string(JSON ${field} GET "${json}" table ${row} ${field})
  endforeach()
  math(EXPR launches "${launches} + ${count}")
  string(APPEND found "${count} launches move ${bytes} bytes on the ${device}\n")
endforeach()
expect("${found}" "5 launches move 160 bytes on the ${DEVICE}\n")
# The last launches have no wait after them, and count too.
expect("${launches}" "^19$")
string(JSON events LENGTH "${json}" traceEvents)
expect("${events}" "^20$")
string(JSON where GET "${json}" traceEvents 1 args where)
expect("${where}" "environment.cu:[0-9]+$")

if(DEVICE STREQUAL gpu)
  expect("${output}" "^range [^\n]*environment.cu:[0-9]+: gnomon's map kernel\n")
  run(GNOMON_SYNC=0 fault)
  expect("${output}" "^wait, its line: .*\n  [^\n]*environment.cu:[0-9]+: environment::store_at")
  run(GNOMON_SYNC=1 fault)
  expect("${output}" "^fault, its line: [^\n]*store_at with grid[^\n]*failed while running")
endif()

run(GNOMON_PROFILE=no/such/folder.json)
expect("${output}" "GNOMON_PROFILE: cannot write [^\n]*no/such/folder.json")

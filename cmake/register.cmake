# The registered names, for experiments/run.
file(WRITE "${CMAKE_BINARY_DIR}/registered/names.txt" "")

# slabkit_register(NAME HEADER TYPE [KEYS ...] [BACKENDS ...] [NO_TESTS] [NO_EXPERIMENTS] [conformance options...])
#
# Joins a structure, or a tuned variant of one, to the conformance suite and the experiments. HEADER is a file beside
# the caller or a name on the include path. TYPE is written in terms of Key, Value, Backend and Compare. KEYS and
# BACKENDS narrow what it is built for. ON_REQUEST builds its experiments only when `--structures` names it.
# tests/conformance/conformance.cmake has the other options.
function(slabkit_register NAME HEADER TYPE)
  cmake_parse_arguments(PARSE_ARGN arg "NO_TESTS;NO_EXPERIMENTS;ON_REQUEST;LOCK_FREE;SANITIZE" "TINY;LARGEST"
                        "KEYS;BACKENDS;PATHS;SELDOM")
  get_property(registered GLOBAL PROPERTY slabkit_registered)
  if(NOT NAME MATCHES "^[A-Za-z_][A-Za-z0-9_]*$" OR NAME IN_LIST registered)
    message(FATAL_ERROR "slabkit_register(${NAME}): the name must be an identifier that no other structure has.")
  endif()
  set_property(GLOBAL APPEND PROPERTY slabkit_registered ${NAME})
  file(APPEND "${CMAKE_BINARY_DIR}/registered/names.txt" "${NAME}\n")
  if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/${HEADER}")
    set(HEADER "${CMAKE_CURRENT_LIST_DIR}/${HEADER}")
  endif()

  if(SLABKIT_BUILD_TESTS AND NOT arg_NO_TESTS)
    list(REMOVE_ITEM ARGN NO_EXPERIMENTS ON_REQUEST)
    slabkit_add_conformance(${NAME} "${HEADER}" "${TYPE}" ${ARGN})
  endif()

  if(NOT arg_BACKENDS)
    set(arg_BACKENDS gpu cpu)
  endif()
  list(REMOVE_ITEM arg_BACKENDS simulated)
  set(template "${SLABKIT_ROOT}/experiments/harness/registration.cu.in")
  if(NOT SLABKIT_BUILD_EXPERIMENTS OR arg_NO_EXPERIMENTS OR NOT arg_BACKENDS)
    return()
  endif()
  if((SLABKIT_EXPERIMENT_STRUCTURES OR arg_ON_REQUEST) AND NOT NAME IN_LIST SLABKIT_EXPERIMENT_STRUCTURES)
    return()
  endif()
  set(LARGEST "${arg_LARGEST}")
  foreach(KEY IN LISTS SLABKIT_EXPERIMENT_KEYS)
    if(NOT arg_KEYS OR KEY IN_LIST arg_KEYS)
      set(source "${CMAKE_BINARY_DIR}/registered/experiments/${NAME}.${KEY}.cu")
      configure_file("${template}" "${source}" @ONLY)
      slabkit_add_experiment(SOURCES "${source}" BACKENDS ${arg_BACKENDS})
    endif()
  endforeach()
endfunction()

# slabkit_pick_keys(OUT BACKEND KEYS...)
# The key types that the latest registration is tested with on a backend: one of KEYS, a different one for each
# registration and backend in turn. SLABKIT_EXHAUSTIVE picks them all.
function(slabkit_pick_keys out backend)
  set(keys ${ARGN})
  if(NOT SLABKIT_EXHAUSTIVE)
    get_property(registered GLOBAL PROPERTY slabkit_registered)
    set(backends gpu cpu simulated)
    list(LENGTH registered turn)
    list(LENGTH keys count)
    list(FIND backends ${backend} place)
    math(EXPR index "(${turn} + ${place} + ${count} - 1) % ${count}")
    list(GET keys ${index} keys)
  endif()
  set(${out} ${keys} PARENT_SCOPE)
endfunction()

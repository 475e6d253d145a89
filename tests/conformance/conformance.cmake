file(GLOB slabkit_history_sources "${SLABKIT_ROOT}/tests/history/*.cpp")
list(FILTER slabkit_history_sources EXCLUDE REGEX "tests\\.cpp$")
add_library(slabkit_history STATIC EXCLUDE_FROM_ALL ${slabkit_history_sources})
target_link_libraries(slabkit_history PRIVATE slabkit_host)

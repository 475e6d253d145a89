slabkit_add_program(stress SOURCES main.cpp stress.cu LIBRARIES CLI11::CLI11)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(SLABKIT_BUILD_TESTS)
  foreach(backend IN ITEMS gpu cpu)
    _slabkit_add_ctest(stress ${backend} LABELS stress ARGUMENTS hot zipf uniform churn --operations 3e6)
  endforeach()
endif()

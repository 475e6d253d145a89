# find_package(slabkit) gives slabkit::slabkit. The component `kit` adds the conformance suite and the experiments.
cmake_policy(VERSION 4.4)

include("${CMAKE_CURRENT_LIST_DIR}/library.cmake")
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH slabkit_root)
slabkit_define_library("${slabkit_root}/include")

foreach(slabkit_component IN LISTS slabkit_FIND_COMPONENTS)
  if(slabkit_component STREQUAL "kit")
    include("${CMAKE_CURRENT_LIST_DIR}/kit.cmake")
    set(slabkit_kit_FOUND TRUE)
  elseif(slabkit_FIND_REQUIRED_${slabkit_component})
    set(slabkit_FOUND FALSE)
    set(slabkit_NOT_FOUND_MESSAGE "slabkit has no component '${slabkit_component}'; its one component is 'kit'.")
  endif()
endforeach()

# The package holds sources only, in share/slabkit, so that it suits any compiler and card. include/ and bin/ link there.
include(CMakePackageConfigHelpers)

set(staging "${PROJECT_BINARY_DIR}/package")
file(MAKE_DIRECTORY "${staging}")

foreach(folder IN ITEMS allocators cmake docs examples experiments include kernels papers scripts structures tests)
  install(DIRECTORY ${folder} DESTINATION share/slabkit USE_SOURCE_PERMISSIONS OPTIONAL
          PATTERN __pycache__ EXCLUDE PATTERN results EXCLUDE PATTERN plots EXCLUDE)
endforeach()

execute_process(COMMAND git --git-dir .git describe --always --dirty WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
                OUTPUT_VARIABLE commit ERROR_QUIET)
file(WRITE "${staging}/COMMIT" "package ${PROJECT_VERSION} ${commit}")
install(FILES CMakeLists.txt CMakePresets.json pyproject.toml "${staging}/COMMIT" DESTINATION share/slabkit)
install(FILES CHANGELOG.md README.md DESTINATION share/slabkit OPTIONAL)

function(_slabkit_install_link destination name path)
  if(EXISTS "${PROJECT_SOURCE_DIR}/${path}")
    file(CREATE_LINK "../share/slabkit/${path}" "${staging}/${name}" SYMBOLIC)
    install(FILES "${staging}/${name}" DESTINATION ${destination})
  endif()
endfunction()
_slabkit_install_link(include slabkit include/slabkit)
_slabkit_install_link(bin slabkit-experiments experiments/run)
_slabkit_install_link(bin slabkit-plot experiments/plot)
_slabkit_install_link(bin slabkit-reproduce papers/reproduce)

write_basic_package_version_file("${staging}/slabkit-config-version.cmake"
                                 COMPATIBILITY SemanticVersion ARCH_INDEPENDENT)
install(FILES "${staging}/slabkit-config-version.cmake" DESTINATION share/slabkit/cmake)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME slabkit-${PROJECT_VERSION})
set(CPACK_PACKAGE_VENDOR slabkit)
include(CPack)

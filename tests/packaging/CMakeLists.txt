slabkit_add_python_test(package test_package.py TIMEOUT 1200 LABELS package COMPILERS)
set_property(TEST test-package APPEND PROPERTY ENVIRONMENT "SLABKIT_HAS_SIMULATOR=$<TARGET_EXISTS:slabkit_simulator>"
                                                           "SLABKIT_EXHAUSTIVE=$<BOOL:${SLABKIT_EXHAUSTIVE}>")
set_tests_properties(test-package PROPERTIES COST 1000)

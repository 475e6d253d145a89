if(NOT TARGET slabkit_harness)
  return()
endif()

slabkit_add_test(harness SOURCES generators.cpp key_files.cpp plan.cpp self_checks.cu squares.cu BACKENDS cpu
                 LIBRARIES slabkit_harness)

# Every map experiment checks its own results, so small runs along each axis test the harness and the structures.
set(small --axis n=1500 --axis batch=700 --repetitions 1)
set(requests
    load insert erase update find range mixed/streams:1,3 ascending ascending_ref memory
    insert/calls:plain,ref/distribution:zipf,descending/hit_rate:30 erase/distribution:clustered/aged:3
    find/distribution:ascending/hit_rate:50 mixed/streams:2/calls:bulk,ref/mix:90-10/distribution:zipf:0.8
    mixed/streams:1/calls:bulk,ref/mix:a,b,c,d,e,f)
foreach(backend IN ITEMS gpu cpu)
  _slabkit_add_ctest(experiments ${backend} ARGUMENTS ${requests} ${small})
endforeach()

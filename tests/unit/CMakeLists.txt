pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_library(furrow_samples STATIC plain_rows.c random_run.c read_all.c sample.c)
target_link_libraries(furrow_samples PUBLIC furrow_scan)

foreach(name access_variant block_store damage differences encoder loans recipe residue round_trip routine scan skim syscall_names time)
    add_executable(test_${name} test_${name}.c)
    target_link_libraries(test_${name} PRIVATE furrow_samples PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND test_${name})
endforeach()

add_executable(test_names test_names.c)
target_link_libraries(test_names PRIVATE furrow_symbols PkgConfig::CMOCKA)
add_test(NAME names COMMAND test_names)

add_executable(test_paths test_paths.c)
target_link_libraries(test_paths PRIVATE furrow_analysis PkgConfig::CMOCKA)
add_test(NAME paths COMMAND test_paths)

add_executable(write_random_trace write_random_trace.c)
target_link_libraries(write_random_trace PRIVATE furrow_samples)

if(TARGET furrow_translate)
    foreach(name avx512 decode_memo translator)
        add_executable(test_${name} test_${name}.c)
        target_link_libraries(test_${name} PRIVATE furrow_translate furrow_trace PkgConfig::CMOCKA)
        add_test(NAME ${name} COMMAND test_${name})
    endforeach()
    target_sources(test_avx512 PRIVATE dry_run.c)
    target_link_options(test_decode_memo PRIVATE LINKER:--wrap=decode_instruction)
endif()

foreach(name cache locality sharers)
    add_executable(test_${name} test_${name}.c)
    target_link_libraries(test_${name} PRIVATE furrow_analysis PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND test_${name})
endforeach()

foreach(name growth probes)
    add_executable(test_${name} test_${name}.c)
    target_link_libraries(test_${name} PRIVATE furrow_analysis furrow_samples PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND test_${name})
endforeach()

add_executable(test_object_map test_object_map.c)
target_link_libraries(test_object_map PRIVATE furrow_scan PkgConfig::CMOCKA)
add_test(NAME object_map COMMAND test_object_map)

add_executable(test_pool test_pool.c ${PROJECT_SOURCE_DIR}/src/base/pool.c)
target_link_libraries(test_pool PRIVATE furrow_host PkgConfig::CMOCKA)
add_test(NAME pool COMMAND test_pool)

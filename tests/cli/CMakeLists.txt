pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Tools that the pytest files run.
add_executable(write_sample write_sample.c)
target_link_libraries(write_sample PRIVATE furrow_trace)
add_executable(list_symbols list_symbols.c)
target_link_libraries(list_symbols PRIVATE furrow_symbols)
add_executable(list_sources list_sources.c)
target_link_libraries(list_sources PRIVATE furrow_symbols)
if(TARGET furrow_record)
    add_executable(follow_live follow_live.c)
    target_link_libraries(follow_live PRIVATE furrow_record)
endif()

set(cli ${PROJECT_SOURCE_DIR}/src/cli)
add_executable(test_cli_text test_cli_text.c ${cli}/message.c ${cli}/text.c ${cli}/units.c)
target_link_libraries(test_cli_text PRIVATE furrow_host PkgConfig::CMOCKA)
add_test(NAME cli_text COMMAND test_cli_text)

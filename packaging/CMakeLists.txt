install(FILES furrow.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME furrow)

if(NOT CMAKE_CROSSCOMPILING AND NOT FURROW_FUZZ)
    add_custom_command(OUTPUT furrow.1.gz DEPENDS furrow make-manual manual-head.roff manual-tail.roff
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make-manual $<TARGET_FILE:furrow> furrow.1.gz)
    add_custom_target(manual ALL DEPENDS furrow.1.gz)
    install(FILES ${CMAKE_CURRENT_BINARY_DIR}/furrow.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The furrow maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "instruction and memory tracer for x86-64 programs")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "furrow records every instruction and memory access of an unmodified program
into one small file, and answers questions from it: caches, data races, hot
paths, coverage, phases and input for architecture simulators.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libdebuginfod1)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
include(CPack)

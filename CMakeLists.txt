cmake_minimum_required(VERSION 3.20)
project(furrow VERSION 0.1.0 LANGUAGES C ASM)

option(FURROW_SANITIZE "Use AddressSanitizer and UBSan outside the guest runtime" OFF)
option(FURROW_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g") # Assertions stay on.
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0)

add_compile_definitions(_GNU_SOURCE FURROW_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla -Wstrict-prototypes -Wmissing-prototypes)
if(FURROW_WERROR)
    add_compile_options(-Werror)
endif()
include_directories(src)

# What all code outside the traced program is built with.
add_library(furrow_host INTERFACE)
target_link_libraries(furrow_host INTERFACE PkgConfig::GLIB Threads::Threads)
if(FURROW_SANITIZE)
    target_compile_options(furrow_host INTERFACE -fsanitize=address,undefined -fno-sanitize-recover=all)
    target_link_options(furrow_host INTERFACE -fsanitize=address,undefined)
endif()

set(parts trace symbols select)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
    set(FURROW_CAN_RECORD ON)
    list(APPEND parts guest translate record)
endif()
foreach(part ${parts} cli)
    if(EXISTS ${CMAKE_SOURCE_DIR}/src/${part}/CMakeLists.txt)
        add_subdirectory(src/${part})
    endif()
endforeach()

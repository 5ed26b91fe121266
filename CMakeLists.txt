if(CMAKE_VERSION VERSION_LESS 4.4)
  message(FATAL_ERROR "ackmq needs CMake 4.4 or later, and this is CMake ${CMAKE_VERSION}.")
endif()
cmake_minimum_required(VERSION 4.4)
project(ackmq VERSION 0.1.0 LANGUAGES CXX)

option(ACKMQ_TESTS "Build the unit tests and the benchmarks" OFF)
set(ACKMQ_SANITIZERS "" CACHE STRING "A list for -fsanitize, such as address,undefined")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Folder.cmake)

add_subdirectory(support)
add_subdirectory(protocol)
add_subdirectory(storage)
add_subdirectory(config)
add_subdirectory(daemon)

if(ACKMQ_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(bench)
endif()

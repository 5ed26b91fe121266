find_package(Catch2 2 CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PUBLIC Catch2::Catch2)
target_include_directories(test_main PUBLIC .)
# The tests' own code compiles much faster this way. The code under test is unaffected.
target_compile_options(test_main PUBLIC -O0)

# One program for each folder here, which tests the broker's folder of the same name.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source PARENT_PATH folder)
  if(NOT TARGET ${folder}_test)
    add_executable(${folder}_test)
    target_link_libraries(${folder}_test PRIVATE test_main ackmq::${folder} rapidcheck)
    add_test(NAME ${folder} COMMAND ${folder}_test)
  endif()
  target_sources(${folder}_test PRIVATE ${source})
endforeach()

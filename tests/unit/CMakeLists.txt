find_package(Catch2 2 CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PUBLIC Catch2::Catch2)
target_include_directories(test_main PUBLIC .)

# One program for each folder of the broker. Further arguments are further libraries.
function(ackmq_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE test_main ackmq::${folder} ${ARGN})
  add_test(NAME ${folder} COMMAND ${folder}_test)
endfunction()

ackmq_test(config)

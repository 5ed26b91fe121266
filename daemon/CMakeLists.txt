add_subdirectory(dispatch)
add_subdirectory(routing)
add_subdirectory(access)
add_subdirectory(connection)
add_subdirectory(net)

add_executable(ackmq main.cpp)
target_link_libraries(ackmq PRIVATE ackmq::config ackmq::net)

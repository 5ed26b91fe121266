# Makes the current folder the library ackmq::<folder>, from all of its sources. The arguments go to
# target_link_libraries. Its headers are reachable, as "<folder>/name.h", only by targets that link
# it, so an include against the direction of the dependencies does not compile.
function(ackmq_folder)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  set(include_root ${CMAKE_CURRENT_BINARY_DIR}/include)
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${name} SYMBOLIC)

  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(ackmq_${name} STATIC ${sources})
  add_library(ackmq::${name} ALIAS ackmq_${name})
  target_include_directories(ackmq_${name} PUBLIC ${include_root})
  target_link_libraries(ackmq_${name} ${ARGN})
endfunction()

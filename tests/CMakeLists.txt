# tests/unit/FOLDER/NAME_test.c becomes the program unit/FOLDER/NAME_test, which test_units.py runs.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} unit/*_test.c)
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)

add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC sonde_internal PkgConfig::CMOCKA)

add_custom_target(threaded_tests)
foreach(source IN LISTS unit_sources)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET source STEM name)
  string(MAKE_C_IDENTIFIER ${folder}/${name} target)
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE test_support)
  set_target_properties(${target} PROPERTIES
                        OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
  if(name MATCHES "_threads_test$")
    add_dependencies(threaded_tests ${target})
  endif()
endforeach()

# Lets tests ask for the source of any address, and not only of those that samples happen to hit.
add_executable(symbolize drivers/symbolize.c)
target_link_libraries(symbolize PRIVATE sonde_internal)

# The same for symbols, in binaries of any architecture.
add_executable(name_addresses drivers/name_addresses.c)
target_link_libraries(name_addresses PRIVATE sonde_internal)

# Prints what an Intel PT trace holds: every branch, or the packets.
if(IPT_INCLUDE_DIR)
  add_executable(list_pt drivers/list_pt.c)
  target_link_libraries(list_pt PRIVATE sonde_internal)
endif()

# Puts any readings, such as those of a hybrid CPU, through the scaling of `sonde stat`.
add_executable(scripted_stat drivers/scripted_stat.c)
target_link_libraries(scripted_stat PRIVATE sonde_internal)

# `sonde stat` itself, with a test in the place of the kernel's counters.
add_executable(modelled_stat drivers/modelled_stat.c)
target_link_libraries(modelled_stat PRIVATE sonde_commands)

# The exporter's server of past profiles, which samples nothing.
add_executable(serve_past drivers/serve_past.c)
target_link_libraries(serve_past PRIVATE sonde_internal)

# Prints all that <sonde/recording.h> says of a recording, and fails if its own state has changed.
add_executable(list_samples drivers/list_samples.c)
target_link_libraries(list_samples PRIVATE sonde_recording)

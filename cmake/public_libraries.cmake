# The public libraries. Each holds only what its public functions reach, so libsonde needs nothing but
# the C library.

# Adds the shared library lib${name}, and sets ${target}_roots to the options that keep its functions.
function(add_public_library target name)
  set(version_script ${PROJECT_SOURCE_DIR}/src/lib${name}.map)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${version_script})
  file(STRINGS ${version_script} roots REGEX "sonde_")
  list(TRANSFORM roots REPLACE "[^a-z]*(sonde_[a-z_]+).*" "--undefined=\\1")
  list(FILTER roots INCLUDE REGEX "^--")
  set(${target}_roots ${roots} PARENT_SCOPE)

  # A target needs one source of its own.
  add_library(${target} SHARED base/error.c)
  target_link_libraries(${target} PRIVATE sonde_internal)
  target_include_directories(${target} INTERFACE ${PROJECT_SOURCE_DIR}/include)
  list(JOIN roots "," root_options)
  target_link_options(${target} PRIVATE LINKER:--version-script,${version_script},${root_options})
  set_target_properties(${target} PROPERTIES
                        OUTPUT_NAME ${name} VERSION ${PROJECT_VERSION} SOVERSION 0)
endfunction()

add_public_library(sonde_shared sonde)
add_public_library(sonde_recording sonde-recording)
# Its errors are read with libsonde's functions.
target_link_libraries(sonde_recording INTERFACE sonde_shared)

# The archive is one object whose other names are local, so that none clashes with a program's own.
# lld cannot tell the architecture from an archive alone, so one object is named too.
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/libsonde.a
                   COMMAND ${CMAKE_LINKER} --relocatable --gc-sections ${sonde_shared_roots}
                           -o libsonde.o $<TARGET_OBJECTS:sonde_shared>
                           $<TARGET_FILE:sonde_internal>
                   COMMAND ${CMAKE_OBJCOPY} --localize-hidden --strip-unneeded libsonde.o
                   COMMAND ${CMAKE_COMMAND} -E rm -f ${PROJECT_BINARY_DIR}/libsonde.a
                   COMMAND ${CMAKE_AR} rcs ${PROJECT_BINARY_DIR}/libsonde.a libsonde.o
                   DEPENDS sonde_internal sonde_shared VERBATIM)
add_custom_target(sonde_archive ALL DEPENDS ${PROJECT_BINARY_DIR}/libsonde.a)

# What `cmake --install` puts where, and the Debian package made of it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(packaging ${PROJECT_SOURCE_DIR}/packaging)

install(TARGETS sonde sonde_shared sonde_recording)
install(FILES ${PROJECT_BINARY_DIR}/libsonde.a TYPE LIB)
install(DIRECTORY include/sonde TYPE INCLUDE)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY examples TYPE DOC FILES_MATCHING PATTERN *.c)

# Both descriptions of the library find it from where they are, so that the prefix can move.
file(RELATIVE_PATH pkgconfig_to_headers
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(name IN ITEMS sonde sonde-recording)
  configure_file(${packaging}/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sonde)
configure_package_config_file(${packaging}/sonde-config.cmake.in package/sonde-config.cmake
                              INSTALL_DESTINATION ${package_folder}
                              PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(package/sonde-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_folder})

set(data ${CMAKE_INSTALL_DATADIR})
install(DIRECTORY ${packaging}/exporter DESTINATION ${data}/sonde)
# Where Debian's Python looks, whatever its version.
install(DIRECTORY ${packaging}/python/sonde DESTINATION lib/python3/dist-packages
        PATTERN __pycache__ EXCLUDE)
install(FILES ${packaging}/completions/sonde.bash DESTINATION ${data}/bash-completion/completions
        RENAME sonde)
install(FILES ${packaging}/completions/sonde.fish DESTINATION ${data}/fish/vendor_completions.d)
# Debian's zsh looks in the second below /usr, and every other zsh in the first.
foreach(folder IN ITEMS site-functions vendor-completions)
  install(FILES ${packaging}/completions/_sonde DESTINATION ${data}/zsh/${folder})
endforeach()

# The command writes its own manual, so a cross build has none.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(OUTPUT man1/sonde.1 COMMAND sonde manual -o man1 DEPENDS sonde VERBATIM)
  add_custom_target(manual ALL DEPENDS man1/sonde.1)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/man1 TYPE MAN)
endif()

file(STRINGS ${packaging}/loaded-libraries.txt loaded_packages REGEX "^lib")
list(TRANSFORM loaded_packages REPLACE "[^ ]+\\.so[^ ]* +" "")
list(JOIN loaded_packages ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The sonde maintainers")
set(CPACK_PACKAGE_DESCRIPTION
    "Counts events, records profiles and traces calls, here or on a device over ssh
or adb. Includes the command, its agents, the library and a Python package.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openssh-client, adb, python3")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
include(CPack)

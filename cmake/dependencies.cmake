# Libraries that are linked. Those that only some commands need are loaded on first use instead
# (src/base/dynlib.h), and contribute nothing but their headers to the build.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LINKED REQUIRED IMPORTED_TARGET libelf libdw libdeflate libzstd zlib liblzma)
find_library(IBERTY_LIBRARY iberty REQUIRED)
# Distributions have libipt on x86 only.
find_path(IPT_INCLUDE_DIR intel-pt.h)

add_library(sonde_dependencies INTERFACE)
target_link_libraries(sonde_dependencies INTERFACE
                      PkgConfig::LINKED ${IBERTY_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} m)

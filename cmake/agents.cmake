# Builds agents/sonde-agent-ARCH for each architecture whose compiler is present. An agent links
# libzstd if the system has it for that architecture, or if agents/zstd-ARCH is a prefix that does.
include(ExternalProject)

set(agents_folder ${PROJECT_BINARY_DIR}/agents)
add_custom_target(agents)

function(add_agent arch triplet)
  find_program(SONDE_CC_${arch} NAMES ${triplet}-gcc)
  if(NOT SONDE_CC_${arch})
    message(STATUS "No agent for ${arch}: ${triplet}-gcc is missing")
    return()
  endif()
  ExternalProject_Add(agent_${arch}
    SOURCE_DIR ${PROJECT_SOURCE_DIR}/src/agent
    PREFIX ${agents_folder}/${arch}
    BINARY_DIR ${agents_folder}/${arch}
    CMAKE_ARGS --log-level=WARNING
               -DCMAKE_SYSTEM_NAME=Linux
               -DCMAKE_C_COMPILER=${SONDE_CC_${arch}}
               # The host's flags, such as -march, are not for another architecture.
               -DCMAKE_C_FLAGS= -DCMAKE_EXE_LINKER_FLAGS=
               -DCMAKE_BUILD_TYPE=MinSizeRel
               -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=${agents_folder}
               -DSONDE_VERSION=${PROJECT_VERSION}
               -DSONDE_WERROR=${SONDE_WERROR}
               -DSONDE_AGENT_ARCH=${arch}
               -DSONDE_AGENT_ZSTD=${agents_folder}/zstd-${arch}
    BUILD_ALWAYS ON
    INSTALL_COMMAND ""
    LOG_CONFIGURE ON
    LOG_BUILD ON
    LOG_OUTPUT_ON_FAILURE ON)
  add_dependencies(agents agent_${arch})
  install(PROGRAMS ${agents_folder}/sonde-agent-${arch} DESTINATION libexec/sonde)
endfunction()

add_agent(x86-64 x86_64-linux-gnu)
add_agent(arm64 aarch64-linux-gnu)
add_agent(armhf arm-linux-gnueabihf)
add_agent(riscv64 riscv64-linux-gnu)

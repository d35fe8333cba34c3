# Builds the addon's native half into addons/ambit/bin. Godot itself writes the header that it is built against.
cmake_minimum_required(VERSION 3.21)
project(ambit_godot LANGUAGES C)

find_program(GODOT NAMES godot godot4 REQUIRED)
set(AMBIT_NET OFF)
add_subdirectory(../c c)

add_custom_command(OUTPUT gdextension_interface.h COMMAND ${GODOT} --headless --quiet --dump-gdextension-interface VERBATIM)
add_library(ambit_godot MODULE
  native/commands.c native/core.c native/events.c native/model.c native/platform.c native/variant.c gdextension_interface.h)
target_include_directories(ambit_godot SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(ambit_godot PRIVATE ambit::ambit)
# The generator expression keeps Visual Studio from adding a folder for the configuration.
set_target_properties(ambit_godot PROPERTIES
  PREFIX "" C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY $<1:${CMAKE_CURRENT_SOURCE_DIR}/addons/ambit/bin>)
if(APPLE)
  set_target_properties(ambit_godot PROPERTIES SUFFIX .dylib)
endif()
if(NOT MSVC)
  target_compile_options(ambit_godot PRIVATE -Wall -Wextra -Wconversion -Wshadow -Wno-cast-function-type)
endif()

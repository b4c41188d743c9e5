# The extension, as the Makefile builds and installs it.

find_program(PG_CONFIG NAMES "$ENV{PG_CONFIG}" pg_config REQUIRED DOC "The pg_config of the PostgreSQL to build for")
foreach(directory includedir includedir-server libdir pkglibdir sharedir)
    execute_process(COMMAND ${PG_CONFIG} --${directory} OUTPUT_VARIABLE pg_${directory}
                    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
if(NOT EXISTS ${pg_includedir-server}/postgres.h)
    message(FATAL_ERROR "PostgreSQL's server headers are not in ${pg_includedir-server}. Install them, or set PG_CONFIG.")
endif()

# A PostgreSQL that brings its own OpenSSL, as conda's does, loads that one.
if(EXISTS ${pg_includedir}/openssl)
    cmake_path(GET pg_includedir PARENT_PATH OPENSSL_ROOT_DIR)
endif()
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_library(LIBPQ pq HINTS ${pg_libdir} REQUIRED)

file(GLOB_RECURSE module_sources CONFIGURE_DEPENDS src/*.cpp)
list(REMOVE_ITEM module_sources ${core_sources})
add_library(hevo_history MODULE ${module_sources})
set_target_properties(hevo_history PROPERTIES PREFIX "" INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(hevo_history SYSTEM PRIVATE ${pg_includedir-server} ${pg_includedir})
# PostgreSQL's headers rely on the last two.
target_compile_options(hevo_history PRIVATE -fno-rtti -fno-strict-aliasing -fwrapv)
target_compile_options(hevo_history PRIVATE -idirafter ${PROJECT_SOURCE_DIR}/src/pg/fallback)
# GCC fears for the flag in PG_FINALLY, which is set only after the longjmp.
target_compile_options(hevo_history PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-clobbered>)
target_link_libraries(hevo_history PRIVATE hevo_core OpenSSL::Crypto ${LIBPQ})

file(STRINGS hevo_history.control version REGEX "^default_version")
string(REGEX REPLACE ".*'(.*)'" "\\1" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS hevo_history.control)

file(GLOB_RECURSE sql_parts CONFIGURE_DEPENDS extension/*)

# Any further argument is the release that the script updates.
function(add_sql_script versions)
    set(script ${PROJECT_BINARY_DIR}/hevo_history--${versions}.sql)
    add_custom_command(OUTPUT ${script} DEPENDS ${sql_parts}
                       COMMAND bash ${PROJECT_SOURCE_DIR}/extension/assemble ${ARGN} > ${script})
    add_custom_target(sql_${versions} ALL DEPENDS ${script})
    install(FILES ${script} DESTINATION ${pg_sharedir}/extension)
endfunction()

add_sql_script(${version})
file(GLOB releases RELATIVE ${PROJECT_SOURCE_DIR}/extension/updates CONFIGURE_DEPENDS extension/updates/[0-9]*)
foreach(release ${releases})
    add_sql_script(${release}--${version} ${release})
endforeach()

install(TARGETS hevo_history LIBRARY DESTINATION ${pg_pkglibdir})
install(FILES hevo_history.control DESTINATION ${pg_sharedir}/extension)

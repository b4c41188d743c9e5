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

file(GLOB module_sources CONFIGURE_DEPENDS src/*/*.cpp)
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

# A script is the definitions, between the one-time steps in a directory and those that all scripts share.
function(add_sql_script versions directory)
    set(script ${PROJECT_BINARY_DIR}/hevo_history--${versions}.sql)
    set(parts ${PROJECT_SOURCE_DIR}/sql/include/preamble.sql)
    foreach(pattern ${directory}/before*.sql sql/unreleased/before*.sql sql/definitions/*.sql
                    ${directory}/after*.sql sql/unreleased/after*.sql)
        file(GLOB found CONFIGURE_DEPENDS ${pattern})
        list(APPEND parts ${found})
    endforeach()
    add_custom_command(OUTPUT ${script} COMMAND ${CMAKE_COMMAND} -E cat ${parts} > ${script} DEPENDS ${parts})
    add_custom_target(sql_${versions} ALL DEPENDS ${script})
    install(FILES ${script} DESTINATION ${pg_sharedir}/extension)
endfunction()

add_sql_script(${version} sql/install)
file(GLOB updates CONFIGURE_DEPENDS sql/updates/*/before.sql)
foreach(first_step ${updates})
    cmake_path(GET first_step PARENT_PATH directory)
    cmake_path(GET directory FILENAME old_version)
    add_sql_script(${old_version}--${version} ${directory})
endforeach()

file(GLOB released_updates CONFIGURE_DEPENDS sql/updates/*.sql)
install(TARGETS hevo_history LIBRARY DESTINATION ${pg_pkglibdir})
install(FILES hevo_history.control ${released_updates} DESTINATION ${pg_sharedir}/extension)

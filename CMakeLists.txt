cmake_minimum_required(VERSION 3.20...4.0)
project(widemargin LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could move code between instruction sets.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

option(WIDEMARGIN_MODULES "Build the Python extension modules" ON)
option(WIDEMARGIN_CHECK "Build the core's check program, tests/native" OFF)

find_package(Threads REQUIRED)

find_package(xsimd 14 QUIET)
if(NOT xsimd_FOUND)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('pythran').submodule_search_locations[0])"
    OUTPUT_VARIABLE xsimd_INCLUDE_DIRS OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND_ERROR_IS_FATAL ANY)
endif()

# Fusing a multiply and an add only where the source says so keeps results reproducible.
add_library(settings INTERFACE)
target_include_directories(settings INTERFACE csrc)
target_compile_options(settings INTERFACE -ffp-contract=off -fno-math-errno -fno-trapping-math
                                          -Wall -Wextra -Wno-missing-field-initializers)

file(GLOB core_sources CONFIGURE_DEPENDS csrc/base/*.cpp csrc/kernel/*.cpp csrc/solver/*.cpp
     csrc/svm/*.cpp)
add_library(core STATIC ${core_sources} csrc/simd/dispatch.cpp)
target_link_libraries(core PUBLIC settings Threads::Threads)

function(add_simd_variant name architecture registers has_fma)
  add_library(simd_${name} OBJECT csrc/simd/variant.cpp)
  target_link_libraries(simd_${name} PRIVATE settings)
  target_include_directories(simd_${name} SYSTEM PRIVATE ${xsimd_INCLUDE_DIRS})
  target_compile_options(simd_${name} PRIVATE ${ARGN})
  target_compile_definitions(
    simd_${name} PRIVATE WIDEMARGIN_VARIANT=${name} WIDEMARGIN_VARIANT_NAME="${name}"
    "WIDEMARGIN_ARCH=${architecture}" WIDEMARGIN_REGISTERS=${registers} WIDEMARGIN_HAS_FMA=${has_fma})
  if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
    # In unrolled loops these checks take minutes to compile. Bounds are still checked.
    target_compile_options(simd_${name} PRIVATE -fno-sanitize-address-use-after-scope
                           -fno-sanitize=null,alignment,pointer-overflow,object-size,vptr)
  endif()
  target_sources(core PRIVATE $<TARGET_OBJECTS:simd_${name}>)
  set(simd_levels ${simd_levels} ${name} PARENT_SCOPE)
endfunction()

# The oldest comes first: of an inline function that several emit, the linker keeps the first copy.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  add_simd_variant(sse2 xsimd::sse2 16 false)
  add_simd_variant(avx2 xsimd::fma3<xsimd::avx2> 16 true -mavx2 -mfma)
  add_simd_variant(avx512 xsimd::avx512bw 32 true -mavx512f -mavx512cd -mavx512dq -mavx512bw
                   -mavx512vl -mfma -mprefer-vector-width=512
                   # GCC 12 warns about its own intrinsics.
                   -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  add_simd_variant(neon xsimd::neon64 32 true)
else()
  message(FATAL_ERROR "widemargin supports x86-64 and aarch64, not ${CMAKE_SYSTEM_PROCESSOR}")
endif()

if(WIDEMARGIN_CHECK)
  enable_testing()
  add_subdirectory(tests/native)
endif()
if(NOT WIDEMARGIN_MODULES)
  return()
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS csrc/binding/*.cpp)
pybind11_add_module(_native ${binding_sources})
target_link_libraries(_native PRIVATE core)

set(text_source "${PROJECT_SOURCE_DIR}/python/widemargin/io/_text.pyx")
add_custom_command(
  OUTPUT _text.cpp
  COMMAND "${Python_EXECUTABLE}" -m cython --cplus -3 --module-name widemargin.io._text
          "${text_source}" -o _text.cpp
  DEPENDS "${text_source}" VERBATIM)
python_add_library(_text MODULE WITH_SOABI "${PROJECT_BINARY_DIR}/_text.cpp")

install(TARGETS _native DESTINATION widemargin)
install(TARGETS _text DESTINATION widemargin/io)
install(FILES bench/workloads.toml DESTINATION widemargin/bench)

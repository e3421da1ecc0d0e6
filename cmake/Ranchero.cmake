# Builds GPU kernels with clang and ranchero. docs/building-a-library.md has the manual.
#
#   ranchero_add_kernels(<target> SOURCES <.cl, .hip or .ll>... PROCESSORS <cpu>...
#                        [LINK] [BUNDLE] [CLANG_OPTIONS <option>...] [OPTIONS <option>...])
#   ranchero_add_hip_library(<target> SOURCES <.hip>... PROCESSORS <cpu>...
#                            [CLANG_OPTIONS <option>...] [OPTIONS <option>...])
include_guard()

find_program(RANCHERO ranchero REQUIRED)
find_program(RANCHERO_CLANG NAMES clang-22 amdclang clang REQUIRED)
set(RANCHERO_CACHE_DIR "${CMAKE_BINARY_DIR}/ranchero-cache" CACHE PATH "Where ranchero keeps compiled functions")

function(_ranchero_toml_string result text)
  string(REGEX REPLACE "([\\\"])" "\\\\\\1" text "${text}")
  set(${result} "\"${text}\"" PARENT_SCOPE)
endfunction()

# Writes <binary dir>/<target>/<cpu>/<name>.hsaco for each source, or for <target> with LINK.
function(ranchero_add_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "LINK;BUNDLE" "" "SOURCES;PROCESSORS;CLANG_OPTIONS;OPTIONS")
  set(out "${CMAKE_CURRENT_BINARY_DIR}/${target}")
  set(manifest "[inputs-for]\n")
  set(inputs)
  set(names)
  foreach(cpu IN LISTS ARG_PROCESSORS)
    string(APPEND manifest "\"${cpu}\" = [")
    file(MAKE_DIRECTORY "${out}/ir/${cpu}")
    foreach(source IN LISTS ARG_SOURCES)
      cmake_path(ABSOLUTE_PATH source)
      cmake_path(GET source STEM LAST_ONLY name)
      set(ir "${out}/ir/${cpu}/${name}.ll")
      if(source MATCHES "\\.ll$")
        set(ir "${source}")
      else()
        if(source MATCHES "\\.cl$")
          set(language -target amdgcn-amd-amdhsa -mcpu=${cpu})
        else()
          set(language -x hip --cuda-device-only --offload-arch=${cpu} -cuid=${target}.${name})
        endif()
        # The driver ignores -MD for device code, so the front end is asked directly.
        add_custom_command(OUTPUT "${ir}" DEPENDS "${source}" DEPFILE "${ir}.d" VERBATIM
          COMMAND "${RANCHERO_CLANG}" ${language} -O3 ${ARG_CLANG_OPTIONS} -S -emit-llvm
                  -Xclang -dependency-file -Xclang "${ir}.d" -Xclang -MT -Xclang "${ir}" "${source}" -o "${ir}")
      endif()
      _ranchero_toml_string(quoted "${ir}")
      string(APPEND manifest "${quoted}, ")
      list(APPEND inputs "${ir}")
      list(APPEND names "${name}")
    endforeach()
    string(APPEND manifest "]\n")
  endforeach()
  file(GENERATE OUTPUT "${out}/ranchero.toml" CONTENT "${manifest}")

  list(REMOVE_DUPLICATES names)
  if(ARG_LINK)
    set(names "${target}")
    list(APPEND ARG_OPTIONS "--link=${target}")
  endif()
  set(outputs)
  foreach(name IN LISTS names)
    foreach(cpu IN LISTS ARG_PROCESSORS)
      list(APPEND outputs "${out}/${cpu}/${name}.hsaco")
    endforeach()
    if(ARG_BUNDLE)
      list(APPEND outputs "${out}/${name}.hipfb")
    endif()
  endforeach()
  if(ARG_BUNDLE)
    list(APPEND ARG_OPTIONS --bundle)
  endif()
  list(JOIN ARG_PROCESSORS "," cpus)
  add_custom_command(OUTPUT ${outputs} DEPENDS ${inputs} "${out}/ranchero.toml" "${RANCHERO}" VERBATIM
    COMMAND "${RANCHERO}" build "${out}/ranchero.toml" "--mcpu=${cpus}" "--out-dir=${out}"
            "--cache-dir=${RANCHERO_CACHE_DIR}" ${ARG_OPTIONS})
  add_custom_target(${target} ALL DEPENDS ${outputs})
endfunction()

# A static library of the sources' host code, each with its kernels inside. Link it with the HIP runtime.
function(ranchero_add_hip_library target)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;PROCESSORS;CLANG_OPTIONS;OPTIONS")
  set(kernels "${target}_kernels")
  ranchero_add_kernels(${kernels} BUNDLE ${ARGN})
  set(objects)
  foreach(source IN LISTS ARG_SOURCES)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source STEM LAST_ONLY name)
    set(stem "${CMAKE_CURRENT_BINARY_DIR}/${kernels}/${name}")
    add_custom_command(OUTPUT "${stem}.host.o" DEPENDS "${source}" "${stem}.hipfb" DEPFILE "${stem}.host.d" VERBATIM
      COMMAND "${RANCHERO_CLANG}" -x hip --cuda-host-only -cuid=${kernels}.${name} -O3 -fPIC ${ARG_CLANG_OPTIONS}
              -Xclang -fcuda-include-gpubinary -Xclang "${stem}.hipfb"
              -MD -MF "${stem}.host.d" -c "${source}" -o "${stem}.host.o")
    list(APPEND objects "${stem}.host.o")
  endforeach()
  add_library(${target} STATIC ${objects})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
  add_dependencies(${target} ${kernels})
endfunction()

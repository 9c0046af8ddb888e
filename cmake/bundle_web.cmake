# usage: cmake -DWEB=FOLDER -DOUTPUT=FILE -P bundle_web.cmake
# Joins the page's sources into the two C strings that go before and after its data.
cmake_minimum_required(VERSION 3.22)

# Appends a module to `script`, after those that it imports. Each gets a scope of its own, and all
# share one for what they export, so an import needs no code and cannot rename.
function(add_module path)
  if(path IN_LIST added)
    return()
  endif()
  list(APPEND added ${path})
  file(READ ${path} text)

  string(REGEX MATCHALL "} from \"[^\"]+\"" imports "${text}")
  foreach(import IN LISTS imports)
    string(REGEX REPLACE ".*\"(.+)\"" "../\\1" import "${import}")
    cmake_path(ABSOLUTE_PATH import BASE_DIRECTORY ${path} NORMALIZE)
    add_module(${import})
  endforeach()

  string(REGEX MATCHALL "\nexport (async )?[a-z]+ [A-Za-z0-9_]+" exports "${text}")
  list(TRANSFORM exports REPLACE ".* " "")
  list(JOIN exports ", " exports)
  string(REGEX REPLACE "\nimport {[^}]*} from \"[^\"]+\";" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  set(script "${script}const { ${exports} } = (() => {\n${text}return { ${exports} };\n})();\n"
      PARENT_SCOPE)
  set(added ${added} PARENT_SCOPE)
endfunction()

function(append_c_string name text)
  string(HEX "${text}" bytes)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  file(APPEND ${OUTPUT} "const char ${name}[] = \"${bytes}\";\n")
endfunction()

add_module(${WEB}/main.js)
file(GLOB sheets ${WEB}/style/*.css)
foreach(sheet IN LISTS sheets)
  file(READ ${sheet} text)
  string(APPEND style "${text}")
endforeach()

file(READ ${WEB}/page.html page)
string(REGEX MATCH "(.*)<!-- DATA -->(.*)" page "${page}")
set(tail "${CMAKE_MATCH_2}")
string(REPLACE "/* STYLE */" "${style}" head "${CMAKE_MATCH_1}")
string(REPLACE "/* SCRIPT */" "${script}" head "${head}")

file(WRITE ${OUTPUT} "/* Made from web/ by cmake/bundle_web.cmake. */\n")
append_c_string(web_page_head "${head}")
append_c_string(web_page_tail "${tail}")

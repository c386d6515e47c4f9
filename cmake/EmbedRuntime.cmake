# cmake -DFOLDER=runtime -DOUTPUT=file.cpp -P EmbedRuntime.cmake: the text of every header there, as one C++ string.
file(GLOB_RECURSE headers ${FOLDER}/*.h)
list(SORT headers)
set(text "")
foreach(header IN LISTS headers)
  file(READ ${header} content)
  string(APPEND text "${content}\n")
endforeach()
file(WRITE ${OUTPUT} "namespace sprat {\nextern const char kRuntimeText[] = R\"sprat(${text})sprat\";\n}\n")

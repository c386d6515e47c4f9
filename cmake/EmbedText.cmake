# Run as a script by sprat_embed: writes the text of FILES to OUTPUT, as one C++ string called NAME.
set(text "")
foreach(path IN LISTS FILES)
  file(READ ${path} content)
  string(APPEND text "${content}\n")
endforeach()
file(WRITE ${OUTPUT} "namespace sprat {\nextern const char ${NAME}[] = R\"sprat(${text})sprat\";\n}\n")

#include "cli/program.h"

int main(int count, char** words) { return sprat::run_program(count, words); }

#include "cli/command_line.h"

int main(int argc, char** argv) { return shoal::cli::Main({argv + 1, argv + argc}); }

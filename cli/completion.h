#pragma once

#include <string>
#include <vector>

namespace shoal::cli {

// As much of a command's definition as a shell can use.
struct Outline {
  // An option, or a positional argument.
  struct Argument {
    std::string flag;  // Such as --output. Empty for a positional one.
    std::string summary;
    bool takes_value = false;
    std::vector<std::string> choices;  // Without any, the shell offers files.
  };

  std::string name;
  std::string summary;
  std::vector<Argument> arguments;
  std::vector<Outline> commands;
};

// The script that teaches `shell`, which is bash, zsh or fish, to complete `program`.
std::string CompletionScript(const std::string& shell, const Outline& program);

}  // namespace shoal::cli

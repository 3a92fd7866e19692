#include "cli/completion.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace shoal::cli {
namespace {

using Argument = Outline::Argument;

std::string Choices(const Argument& argument) { return absl::StrJoin(argument.choices, " "); }

std::vector<std::string> NamesIn(const Outline& program) {
  std::vector<std::string> names(program.commands.size());
  std::ranges::transform(program.commands, names.begin(), &Outline::name);
  return names;
}

// As all three shells read it.
std::string InQuotes(const std::string& text) {
  return "'" + absl::StrReplaceAll(text, {{"'", R"('\'')"}}) + "'";
}

// It finds the command, and what comes before the word. Bash makes three words of --format=onnx.
constexpr char kBash[] = R"(_shoal() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD-1]} command= words= each
  for each in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case $each in %s) command=$each; break ;; esac
  done
  if [[ $word == = ]]; then word=; elif [[ $before == = ]]; then before=${COMP_WORDS[COMP_CWORD-2]}; fi
  case $command:$before:$word in
%s  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _shoal shoal
)";

std::string BashCases(const std::string& name, const Outline& command) {
  std::string cases;
  std::vector<std::string> flags;
  std::vector<std::string> words = NamesIn(command);
  const auto add = [&](const std::string& pattern, const std::string& offered) {
    absl::StrAppendFormat(&cases, "    %s:%s) words=%s ;;\n", name, pattern, InQuotes(offered));
  };
  for (const Argument& argument : command.arguments) {
    if (argument.flag.empty()) {
      words.insert(words.end(), argument.choices.begin(), argument.choices.end());
      continue;
    }
    flags.push_back(argument.flag);
    if (argument.takes_value) add(argument.flag + ":*", Choices(argument));
  }
  add("*:-*", absl::StrJoin(flags, " "));
  if (!words.empty()) add("*", absl::StrJoin(words, " "));
  return cases;
}

std::string ForBash(const Outline& program) {
  std::string cases = BashCases("", program);
  for (const Outline& command : program.commands) cases += BashCases(command.name, command);
  return absl::StrFormat(kBash, absl::StrJoin(NamesIn(program), "|"), cases);
}

// The last lines let it be sourced, or loaded from a file in $fpath.
constexpr char kZsh[] = R"(#compdef shoal
_shoal() {
  local curcontext=$curcontext state line
  local -a commands=(
%s  )
  _arguments -C%s ': :->command' '*:: :->arguments' && return
  [[ $state == command ]] && { _describe command commands; return }
  case $line[1] in
%s  esac
}
if [[ $funcstack[1] == _shoal ]]; then _shoal "$@"; else compdef _shoal shoal; fi
)";

std::string ZshArguments(const Outline& command) {
  std::string all;
  for (const Argument& argument : command.arguments) {
    const std::string value =
        argument.choices.empty() ? ": :_files" : ": :(" + Choices(argument) + ")";
    const std::string summary = absl::StrReplaceAll(argument.summary, {{"]", "\\]"}});
    std::string described = absl::StrCat("*", argument.flag, argument.takes_value ? "=" : "", "[",
                                         summary, "]", argument.takes_value ? value : "");
    if (argument.flag.empty()) described = value;
    absl::StrAppend(&all, " \\\n      ", InQuotes(described));
  }
  return all;
}

std::string ForZsh(const Outline& program) {
  std::string names;
  std::string cases;
  for (const Outline& command : program.commands) {
    absl::StrAppend(&names, "    ", InQuotes(command.name + ":" + command.summary), "\n");
    absl::StrAppend(&cases, "    ", command.name, ") _arguments", ZshArguments(command),
                    " '*: :_files' ;;\n");
  }
  return absl::StrFormat(kZsh, names, ZshArguments(program), cases);
}

std::string FishLines(const std::string& condition, const Outline& command) {
  std::string lines;
  const std::string complete = "complete -c shoal -n " + InQuotes(condition);
  for (const Outline& sub : command.commands)
    absl::StrAppend(&lines, complete, " -f -a ", sub.name, " -d ", InQuotes(sub.summary), "\n");
  for (const Argument& argument : command.arguments) {
    if (argument.flag.empty() && argument.choices.empty()) continue;
    lines += complete;
    if (!argument.flag.empty())
      absl::StrAppend(&lines, " -l ", argument.flag.substr(2), argument.takes_value ? " -r" : "");
    if (!argument.choices.empty()) absl::StrAppend(&lines, " -f -a ", InQuotes(Choices(argument)));
    absl::StrAppend(&lines, " -d ", InQuotes(argument.summary), "\n");
  }
  return lines;
}

std::string ForFish(const Outline& program) {
  std::string names;
  std::string lines;
  for (const Outline& command : program.commands) {
    absl::StrAppend(&names, " ", command.name);
    lines += FishLines("__fish_seen_subcommand_from " + command.name, command);
  }
  return absl::StrCat("function __shoal_lacks_command\n  not __fish_seen_subcommand_from", names,
                      "\nend\n", FishLines("__shoal_lacks_command", program), lines);
}

}  // namespace

std::string CompletionScript(const std::string& shell, const Outline& program) {
  if (shell == "bash") return ForBash(program);
  return shell == "zsh" ? ForZsh(program) : ForFish(program);
}

}  // namespace shoal::cli
